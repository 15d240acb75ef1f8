/* Which nodes account for a change, from the profiles of many pairs of processes. */
#ifndef TOOLS_CLI_COMPARE_ATTRIBUTION_H
#define TOOLS_CLI_COMPARE_ATTRIBUTION_H

#include "comparison.h"

enum { MOST_PROFILED_PAIRS = 160 };

/* Start with zeros. */
struct attribution {
    const struct difference *difference;                 /* the comparison's */
    double (*match_ms)[SIDE_COUNT][MOST_PROFILED_PAIRS]; /* for each match */
    double total_ms[SIDE_COUNT][MOST_PROFILED_PAIRS];
    size_t pairs;
};

/* Once the comparison's plans are read: matches them, and gives it their difference. */
void attribution_start(struct attribution *attribution, struct comparison *comparison);

/* Profiles whose steps are not those of the plans are left out. */
void attribution_add(struct attribution *attribution, const struct profile *profiles);

/* The number of pairs below which no node can be named. */
size_t attribution_fewest_pairs(const struct attribution *attribution, const struct comparison *comparison);

/* Replaces the comparison's nodes, and returns the share of its change that they account for. */
double name_changed_nodes(const struct attribution *attribution, struct comparison *comparison);

void attribution_free(struct attribution *attribution);

#endif
