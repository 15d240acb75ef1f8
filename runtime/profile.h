/* The time that each step took, summed over runs. */
#ifndef RUNTIME_PROFILE_H
#define RUNTIME_PROFILE_H

#include "base/map.h"
#include "ir/plan.h"

/* A zeroed one is empty. */
struct profile {
    struct arena arena;
    struct map entries;
    size_t runs;
    double total_seconds;
};

/* A stage may run several plans. Their steps for the same node, or for the same Reorder, have one key. A node that the
 * interpreter runs is its own key. */
const void *profile_key_of(const struct plan_step *step);

restride_status profile_add(struct profile *profile, const void *key, double seconds);

/* For each run, of which there must be some: the time, and how often the step ran. */
double profile_mean(const struct profile *profile, const void *key);
double profile_repeats(const struct profile *profile, const void *key);

void profile_clear(struct profile *profile);

#endif
