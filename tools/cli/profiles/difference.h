/* Two profiles side by side: which steps stand for the same source nodes, and what changed in their time and plan. */
#ifndef TOOLS_CLI_PROFILES_DIFFERENCE_H
#define TOOLS_CLI_PROFILES_DIFFERENCE_H

#include "profile.h"

#include <jansson.h>

enum side_index { OLD, NEW, SIDE_COUNT };

static inline const char *side_name(int side)
{
    return side == OLD ? "old" : "new";
}

/* One side's steps of a match; there may be none. */
struct matched_steps {
    size_t *steps; /* indices into that side's profile */
    size_t count, executed_count;
    double microseconds, copied_bytes;
    char *kernel, *layout; /* the distinct ones, joined by "+"; or "" */
};

/* The smallest group of steps that stands for the same source nodes on both sides, however each side fused them. The
 * steps that were inserted for one tensor or node are a group of their own, so that a new Reorder stands out. */
struct match {
    struct matched_steps sides[SIDE_COUNT];
    struct string_list nodes; /* the source nodes, at least one; or what the inserted steps serve */
    const char *op;           /* of the slowest step */
    bool is_inserted;
    bool is_by_order; /* no name joins the sides: they are the same operator at the same place in the order */
    double change;    /* new less old, in microseconds; 0 unless both profiles have times */
};

struct plan_change {
    const struct match *match;
    /* "new_reorder", "lost_reorder", "new_step", "lost_step", "now_view", "now_copy", "copied_bytes", "fusion",
     * "kernel" or "layout", and the list is in that order. */
    const char *kind;
    char *text; /* "kernel winograd_4x3 -> direct" */
};

/* It points into the profiles, which must outlive it. */
struct difference {
    const struct profile *profiles[SIDE_COUNT];
    bool has_times; /* both sides do */
    double microseconds[SIDE_COUNT];
    struct match *matches; /* the largest change first, in either direction */
    size_t match_count;
    size_t matched_by_name, matched_by_order, unmatched; /* of the matches that are not inserted */
    struct plan_change *plan_changes;
    size_t plan_change_count;
};

void difference_find(const struct profile *old_profile, const struct profile *new_profile,
                     struct difference *difference);
void difference_free(struct difference *difference);

/* `Conv "a" +2` or `Reorder for "x"`, for free(). It may hold any bytes. */
char *match_label(const struct match *match);

/* A table of the matches that changed most, and a list of the plan's changes; each of at most `most_rows`. */
void print_ranking(FILE *stream, const struct difference *difference, size_t most_rows);
void print_plan_changes(FILE *stream, const struct difference *difference, size_t most_rows);

/* An object with the members that name the match. */
json_t *match_as_json(const struct match *match);

/* Arrays of such objects, with what changed. */
json_t *matches_as_json(const struct difference *difference);
json_t *plan_changes_as_json(const struct difference *difference);

#endif
