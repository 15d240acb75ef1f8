/* Where the time goes: the executed steps in groups, by block of the model and by kind. */
#ifndef SERIALIZE_REPORT_BREAKDOWN_H
#define SERIALIZE_REPORT_BREAKDOWN_H

#include "base/map.h"
#include "serialize/report/roofline.h"

struct step_group {
    const char *name;
    LIST(size_t) steps;
    double time;
    double bounded_time;                   /* of the steps that have a limit */
    double arithmetic_limit, memory_limit; /* of the steps that are limited by each */
};

/* Start with zeros. */
struct step_groups {
    LIST(struct step_group *) list;
    struct map by_name;
};

struct breakdown {
    const struct plan_report *report;
    struct arena *arena;
    struct step_bounds *bounds;
    struct step_group whole;
    struct step_groups blocks, kinds; /* the slowest first */
};

restride_status break_down(const struct plan_report *report, struct arena *arena, struct breakdown *breakdown);

/* The time that the group would take at the machine's limit, and what sets that: NAN and NULL if most of its steps have
 * no known limit. */
double group_limit(const struct step_group *group);
const char *group_bound(const struct step_group *group);

restride_status group_add_step(const struct breakdown *breakdown, struct step_group *group, size_t step);
restride_status groups_add_step(const struct breakdown *breakdown, struct step_groups *groups, const char *name,
                                size_t step);

/* blocks.c: fills `blocks` from `whole`. */
restride_status find_blocks(struct breakdown *breakdown);

#endif
