/* A difference as a table and as JSON. */
#include "difference.h"

#include "../json_writer.h"

#include <math.h>
#include <stdlib.h>

char *match_label(const struct match *match)
{
    const char *format = match->nodes.count > 1 && !match->is_inserted ? "%s %s\"%s\" +%zu" : "%s %s\"%s\"";
    return format_string(format, match->op, match->is_inserted ? "for " : "", match->nodes.items[0],
                         match->nodes.count - 1);
}

static void print_label(FILE *stream, const struct match *match)
{
    char *label = match_label(match);
    print_visible(stream, label);
    free(label);
}

static double share_of_change(const struct difference *difference, const struct match *match)
{
    const double total = difference->microseconds[NEW] - difference->microseconds[OLD];
    return difference->has_times && total != 0 ? match->change / total : NAN;
}

static void print_time(FILE *stream, const struct matched_steps *side)
{
    if (side->executed_count)
        fprintf(stream, " %10.1f", side->microseconds);
    else
        fprintf(stream, " %10s", side->count ? "not run" : "-");
}

static void print_percentage(FILE *stream, const char *format, double fraction)
{
    if (fabs(fraction) < 1e3)
        fprintf(stream, format, 100 * fraction);
    else
        fprintf(stream, " %8s", "");
}

static void print_row(FILE *stream, const struct difference *difference, const struct match *match)
{
    const struct matched_steps *from = &match->sides[OLD], *to = &match->sides[NEW];
    print_time(stream, from);
    print_time(stream, to);
    fprintf(stream, " %+10.1f", match->change);
    print_percentage(stream, " %+7.0f%%", from->microseconds > 0 ? match->change / from->microseconds : NAN);
    print_percentage(stream, " %7.0f%%", share_of_change(difference, match));
    fputs(match->is_inserted && to->executed_count > from->executed_count ? "  NEW " : "  ", stream);
    print_label(stream, match);
    fputs(match->is_by_order ? " (matched by order)\n" : "\n", stream);
}

void print_ranking(FILE *stream, const struct difference *difference, size_t most_rows)
{
    if (!difference->has_times)
        return;
    if (!difference->match_count || difference->matches[0].change == 0) {
        fputs("No node's time differs.\n", stream);
        return;
    }
    fprintf(stream, " %10s %10s %10s %8s %8s  node\n", "old us", "new us", "change us", "change", "share");
    double rest = 0;
    size_t rest_count = 0;
    for (size_t i = 0; i < difference->match_count && difference->matches[i].change != 0; i++) {
        if (i < most_rows) {
            print_row(stream, difference, &difference->matches[i]);
        } else {
            rest += difference->matches[i].change;
            rest_count++;
        }
    }
    if (rest_count)
        fprintf(stream, "%22s %+10.1f %17s  %zu more\n", "", rest, "", rest_count);
}

void print_plan_changes(FILE *stream, const struct difference *difference, size_t most_rows)
{
    const size_t count = difference->plan_change_count;
    fputs(count ? "What changed in the plan:\n" : "The plan is the same.\n", stream);
    for (size_t i = 0; i < count && i < most_rows; i++) {
        fputs("  ", stream);
        print_label(stream, difference->plan_changes[i].match);
        fputs(": ", stream);
        print_visible(stream, difference->plan_changes[i].text);
        fputc('\n', stream);
    }
    if (count > most_rows)
        fprintf(stream, "  and %zu more, which the JSON lists\n", count - most_rows);
}

void open_match_object(FILE *stream, size_t index, const struct match *match)
{
    fputs(index ? ",\n    {\"name\": " : "\n    {\"name\": ", stream);
    print_json_string(stream, match->nodes.items[0]);
    print_string_member(stream, "op", match->op);
    print_strings_member(stream, "source_nodes", match->nodes.items, match->nodes.count);
    print_boolean_member(stream, "inserted", match->is_inserted);
}

static void print_side(FILE *stream, const char *key, const struct profile *profile, const struct matched_steps *side)
{
    if (!side->count) {
        fprintf(stream, ", \"%s\": null", key);
        return;
    }
    fprintf(stream, ", \"%s\": {\"steps\": %zu", key, side->count);
    print_boolean_member(stream, "executed", side->executed_count > 0);
    print_number_member(stream, "time_us", profile->has_times ? side->microseconds : NAN);
    print_known_member(stream, "kernel", side->kernel);
    print_known_member(stream, "layout", side->layout);
    fputc('}', stream);
}

void print_plan_changes_as_json(FILE *stream, const struct difference *difference)
{
    fputc('[', stream);
    for (size_t i = 0; i < difference->plan_change_count; i++) {
        open_match_object(stream, i, difference->plan_changes[i].match);
        print_string_member(stream, "kind", difference->plan_changes[i].kind);
        print_string_member(stream, "text", difference->plan_changes[i].text);
        fputc('}', stream);
    }
    fputc(']', stream);
}

void print_difference_members(FILE *stream, const struct difference *difference)
{
    fputs("\"nodes\": [", stream);
    for (size_t i = 0; i < difference->match_count; i++) {
        const struct match *match = &difference->matches[i];
        open_match_object(stream, i, match);
        print_boolean_member(stream, "matched_by_order", match->is_by_order);
        print_number_member(stream, "change_us", difference->has_times ? match->change : NAN);
        print_number_member(stream, "share", share_of_change(difference, match));
        print_side(stream, "old", difference->profiles[OLD], &match->sides[OLD]);
        print_side(stream, "new", difference->profiles[NEW], &match->sides[NEW]);
        fputc('}', stream);
    }
    fputs("],\n  \"plan_changes\": ", stream);
    print_plan_changes_as_json(stream, difference);
}
