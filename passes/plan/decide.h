/* A decision: the kernels, layouts and views for a bucket of shapes, with no size or stride in it. Calls share it,
 * so its nodes and values are the prototype's. */
#ifndef PASSES_PLAN_DECIDE_H
#define PASSES_PLAN_DECIDE_H

#include "passes/plan/problem.h"

struct node_decision {
    enum step_kind kind;
    const struct kernel_offer *offer; /* on a chain's last node; NULL on its others, and on nodes that only move data */
    restride_layout reordered_input;  /* view, Split: the dense form that it reads; AUTO for the producer's own */
};

struct decision {
    struct lru_entry entry;
    struct arena arena;
    struct node_decision *nodes; /* by the planning's indices */
    struct placement *values;
};

/* For the planning's shapes. The caller gets the first reference, and the decision a copy of the key. */
restride_status decide(const struct planning *planning, const void *key, size_t key_bytes, struct decision **decision);

/* An empty one, likewise. */
restride_status decision_create(const struct planning *planning, const void *key, size_t key_bytes,
                                struct decision **decision);

/* Reading asks the plugins again for the offers that were chosen, so the planning needs its shapes. */
struct archive;
restride_status decision_archive(struct archive *archive, const struct planning *planning, struct decision *decision);

#endif
