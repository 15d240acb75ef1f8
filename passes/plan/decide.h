/* A decision: the kernels, layouts and views for a range of shapes, with no size or stride in it. */
#ifndef PASSES_PLAN_DECIDE_H
#define PASSES_PLAN_DECIDE_H

#include "passes/plan/problem.h"

struct node_decision {
    enum step_kind kind;
    const struct kernel_offer *offer; /* on a chain's last node; NULL on its others, and on nodes that only move data */
    restride_layout reordered_input;  /* view, Split: the dense form that it reads; AUTO for the producer's own */
};

struct decision {
    struct arena arena;
    const void *key;
    size_t key_bytes;
    struct node_decision *nodes; /* by the planner's indices */
    struct placement *values;
};

/* For the planner's current shapes. */
restride_status decide(const struct planner *planner, struct decision **decision);
void decision_free(struct decision *decision);

#endif
