/* Finds the steps of two profiles that stand for the same source nodes. */
#ifndef TOOLS_CLI_PROFILES_GROUPING_H
#define TOOLS_CLI_PROFILES_GROUPING_H

#include "profile.h"

/* The old steps are numbered first, and the new ones after them. */
struct step_link {
    size_t group;     /* the lowest number in the step's group */
    bool is_by_order; /* in that step: the group was joined by operator and order, and not by name */
};

/* One for each step, for free(). */
struct step_link *group_steps(const struct profile *old_profile, const struct profile *new_profile);

#endif
