/* Each step's time, and the least that the machine's arithmetic and memory would allow. All in nanoseconds, on the
 * threads of one stream. */
#ifndef SERIALIZE_REPORT_ROOFLINE_H
#define SERIALIZE_REPORT_ROOFLINE_H

#include "ir/plan.h"

struct step_bounds {
    double flops; /* as many operations of float32 as take the time of its own */
    double bytes; /* of activations and weights */
    double arithmetic, memory;
};

/* Measured if there is a profile, and estimated otherwise. */
double step_time(const struct plan_report *report, size_t step);
double total_time(const struct plan_report *report);

/* The node that does most of the step's work. The step must have nodes. */
const struct node *principal_node(const struct plan_step *step);

/* One for each step. They are zeros for one whose work is neither arithmetic nor streaming, as a tree's. */
restride_status find_step_bounds(const struct plan_report *report, struct arena *arena, struct step_bounds **bounds);

#endif
