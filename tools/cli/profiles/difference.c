#include "difference.h"

#include "grouping.h"
#include "name_table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void gather_matches(struct difference *difference)
{
    struct step_link *links = group_steps(difference->profiles[OLD], difference->profiles[NEW]);
    const size_t old_count = difference->profiles[OLD]->step_count;
    const size_t count = old_count + difference->profiles[NEW]->step_count;
    size_t *match_of = allocate(count, sizeof *match_of);
    difference->matches = allocate(count, sizeof *difference->matches);
    for (size_t i = 0; i < count; i++) {
        if (links[i].group == i)
            difference->matches[match_of[i] = difference->match_count++].is_by_order = links[i].is_by_order;
        struct matched_steps *side = &difference->matches[match_of[links[i].group]].sides[i >= old_count];
        side->steps = make_room(side->steps, side->count, sizeof *side->steps);
        side->steps[side->count++] = i < old_count ? i : i - old_count;
    }
    free(match_of);
    free(links);
}

static char *join_distinct(const struct profile *profile, const struct matched_steps *side, size_t field_offset)
{
    struct memory_file file;
    FILE *stream = memory_file_open(&file);
    struct name_table seen = {0};
    for (size_t i = 0; i < side->count; i++) {
        const struct profile_step *step = &profile->steps[side->steps[i]];
        const char *word = *(const char *const *)((const char *)step + field_offset);
        if (*word && (step->executed || !side->executed_count) && name_table_add(&seen, word, i) == i)
            fprintf(stream, "%s%s", json_object_size(seen.numbers) > 1 ? "+" : "", word);
    }
    name_table_free(&seen);
    return memory_file_close(&file);
}

static void sum_side(const struct profile *profile, struct matched_steps *side)
{
    for (size_t i = 0; i < side->count; i++) {
        const struct profile_step *step = &profile->steps[side->steps[i]];
        side->executed_count += step->executed;
        side->microseconds += step->microseconds;
        side->copied_bytes += step->copied_bytes;
    }
    side->kernel = join_distinct(profile, side, offsetof(struct profile_step, kernel));
    side->layout = join_distinct(profile, side, offsetof(struct profile_step, layout));
}

/* Restride's names are the model's own, so its side speaks first. A second engine would only repeat them. */
static void name_match(const struct difference *difference, struct match *match)
{
    const size_t first = difference->profiles[NEW]->dialect == DIALECT_RESTRIDE ? NEW : OLD;
    const struct profile_step *slowest = NULL;
    struct name_table seen = {0};
    for (size_t turn = 0; turn < SIDE_COUNT; turn++) {
        const struct matched_steps *side = &match->sides[first ^ turn];
        const bool names_op = !slowest;
        if (slowest && difference->profiles[OLD]->dialect != difference->profiles[NEW]->dialect)
            break;
        for (size_t i = 0; i < side->count; i++) {
            const struct profile_step *step = &difference->profiles[first ^ turn]->steps[side->steps[i]];
            if (names_op && (!slowest || step->microseconds > slowest->microseconds))
                slowest = step;
            for (size_t k = 0; k < step->sources.count; k++)
                if (name_table_add(&seen, step->sources.items[k], match->nodes.count) == match->nodes.count)
                    string_list_add(&match->nodes, step->sources.items[k]);
        }
    }
    name_table_free(&seen);
    match->op = slowest->op;
    match->is_inserted = slowest->is_inserted;
}

static int largest_change_first(const void *a, const void *b)
{
    const struct match *left = a, *right = b;
    const int order = (fabs(left->change) < fabs(right->change)) - (fabs(left->change) > fabs(right->change));
    return order ? order : strcmp(left->nodes.items[0], right->nodes.items[0]);
}

/* Each of these returns the words for its kind of change, or NULL if the match has none. */
typedef char *change_finder(const struct match *match, const struct matched_steps *from,
                            const struct matched_steps *to);

static char *inserted_step_text(const char *word, const struct matched_steps *side)
{
    return format_string("%s%s%s", word, *side->layout ? ", to " : "", side->layout);
}

static char *new_reorder(const struct match *match, const struct matched_steps *from, const struct matched_steps *to)
{
    return match->is_inserted && to->executed_count > from->executed_count ? inserted_step_text("NEW", to) : NULL;
}

static char *lost_reorder(const struct match *match, const struct matched_steps *from, const struct matched_steps *to)
{
    return match->is_inserted && to->executed_count < from->executed_count ? inserted_step_text("gone", from) : NULL;
}

static char *new_step(const struct match *match, const struct matched_steps *from, const struct matched_steps *to)
{
    return !match->is_inserted && !from->count && to->executed_count ? format_string("only on the new side") : NULL;
}

static char *lost_step(const struct match *match, const struct matched_steps *from, const struct matched_steps *to)
{
    return !match->is_inserted && !to->count && from->executed_count ? format_string("only on the old side") : NULL;
}

static char *now_view(const struct match *match, const struct matched_steps *from, const struct matched_steps *to)
{
    if (match->is_inserted || !from->executed_count || !to->count || to->executed_count)
        return NULL;
    return format_string("%s -> view (not run)", from->copied_bytes > 0 ? "copy" : "run");
}

static char *now_copy(const struct match *match, const struct matched_steps *from, const struct matched_steps *to)
{
    if (match->is_inserted || !to->executed_count || !from->count || from->executed_count)
        return NULL;
    return format_string("view (not run) -> %s", to->copied_bytes > 0 ? "copy" : "run");
}

static char *copied_bytes(const struct match *match, const struct matched_steps *from, const struct matched_steps *to)
{
    if (match->is_inserted || !from->copied_bytes || !to->copied_bytes || from->copied_bytes == to->copied_bytes)
        return NULL;
    return format_string("copies %.15g -> %.15g bytes", from->copied_bytes, to->copied_bytes);
}

static char *fusion(const struct match *match, const struct matched_steps *from, const struct matched_steps *to)
{
    if (match->is_inserted || !from->executed_count || !to->executed_count ||
        from->executed_count == to->executed_count)
        return NULL;
    return format_string("steps %zu -> %zu", from->executed_count, to->executed_count);
}

static char *changed_word(const struct match *match, const char *what, const char *from, const char *to)
{
    const bool both_run = match->sides[OLD].executed_count && match->sides[NEW].executed_count;
    return both_run && *from && *to && strcmp(from, to) != 0 ? format_string("%s %s -> %s", what, from, to) : NULL;
}

static char *kernel(const struct match *match, const struct matched_steps *from, const struct matched_steps *to)
{
    return changed_word(match, "kernel", from->kernel, to->kernel);
}

static char *layout(const struct match *match, const struct matched_steps *from, const struct matched_steps *to)
{
    return changed_word(match, "layout", from->layout, to->layout);
}

static void find_plan_changes(struct difference *difference)
{
    static const struct {
        const char *kind;
        change_finder *find;
    } finders[] = {
        {"new_reorder", new_reorder},
        {"lost_reorder", lost_reorder},
        {"new_step", new_step},
        {"lost_step", lost_step},
        {"now_view", now_view},
        {"now_copy", now_copy},
        {"copied_bytes", copied_bytes},
        {"fusion", fusion},
        {"kernel", kernel},
        {"layout", layout},
    };
    for (size_t f = 0; f < COUNT_OF(finders); f++) {
        if (finders[f].find == kernel && difference->profiles[OLD]->dialect != difference->profiles[NEW]->dialect)
            continue;
        for (size_t i = 0; i < difference->match_count; i++) {
            const struct match *match = &difference->matches[i];
            const struct plan_change change = {match, finders[f].kind,
                                               finders[f].find(match, &match->sides[OLD], &match->sides[NEW])};
            if (!change.text)
                continue;
            difference->plan_changes =
                make_room(difference->plan_changes, difference->plan_change_count, sizeof change);
            difference->plan_changes[difference->plan_change_count++] = change;
        }
    }
}

void difference_find(const struct profile *old_profile, const struct profile *new_profile,
                     struct difference *difference)
{
    *difference = (struct difference){{old_profile, new_profile}, old_profile->has_times && new_profile->has_times};
    gather_matches(difference);
    for (size_t i = 0; i < difference->match_count; i++) {
        struct match *match = &difference->matches[i];
        for (size_t side = OLD; side < SIDE_COUNT; side++) {
            sum_side(difference->profiles[side], &match->sides[side]);
            difference->microseconds[side] += match->sides[side].microseconds;
        }
        name_match(difference, match);
        match->change = difference->has_times ? match->sides[NEW].microseconds - match->sides[OLD].microseconds : 0;
        size_t *tally = !match->sides[OLD].count || !match->sides[NEW].count ? &difference->unmatched
                        : match->is_by_order                                 ? &difference->matched_by_order
                                                                             : &difference->matched_by_name;
        *tally += !match->is_inserted;
    }
    qsort(difference->matches, difference->match_count, sizeof *difference->matches, largest_change_first);
    find_plan_changes(difference);
}

void difference_free(struct difference *difference)
{
    for (size_t i = 0; i < difference->match_count; i++) {
        struct match *match = &difference->matches[i];
        for (size_t side = OLD; side < SIDE_COUNT; side++) {
            free(match->sides[side].steps);
            free(match->sides[side].kernel);
            free(match->sides[side].layout);
        }
        free(match->nodes.items);
    }
    for (size_t i = 0; i < difference->plan_change_count; i++)
        free(difference->plan_changes[i].text);
    free(difference->matches);
    free(difference->plan_changes);
    *difference = (struct difference){0};
}
