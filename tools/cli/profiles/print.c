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

json_t *match_as_json(const struct match *match)
{
    json_t *object = json_object();
    json_object_set_new(object, "name", new_string(match->nodes.items[0]));
    json_object_set_new(object, "op", new_string(match->op));
    json_object_set_new(object, "source_nodes", new_strings(match->nodes.items, match->nodes.count));
    json_object_set_new(object, "inserted", json_boolean(match->is_inserted));
    return object;
}

static json_t *steps_as_json(const struct profile *profile, const struct matched_steps *side)
{
    if (!side->count)
        return json_null();
    json_t *object = json_object();
    json_object_set_new(object, "steps", json_integer((json_int_t)side->count));
    json_object_set_new(object, "executed", json_boolean(side->executed_count > 0));
    json_object_set_new(object, "time_us", new_number(profile->has_times ? side->microseconds : NAN));
    json_object_set_new(object, "kernel", new_known_string(side->kernel));
    json_object_set_new(object, "layout", new_known_string(side->layout));
    return object;
}

json_t *matches_as_json(const struct difference *difference)
{
    json_t *array = json_array();
    for (size_t i = 0; i < difference->match_count; i++) {
        const struct match *match = &difference->matches[i];
        json_t *object = match_as_json(match);
        json_object_set_new(object, "matched_by_order", json_boolean(match->is_by_order));
        json_object_set_new(object, "change_us", new_number(difference->has_times ? match->change : NAN));
        json_object_set_new(object, "share", new_number(share_of_change(difference, match)));
        for (int side = OLD; side < SIDE_COUNT; side++)
            json_object_set_new(object, side_name(side),
                                steps_as_json(difference->profiles[side], &match->sides[side]));
        json_array_append_new(array, object);
    }
    return array;
}

json_t *plan_changes_as_json(const struct difference *difference)
{
    json_t *array = json_array();
    for (size_t i = 0; i < difference->plan_change_count; i++) {
        json_t *object = match_as_json(difference->plan_changes[i].match);
        json_object_set_new(object, "kind", new_string(difference->plan_changes[i].kind));
        json_object_set_new(object, "text", new_string(difference->plan_changes[i].text));
        json_array_append_new(array, object);
    }
    return array;
}
