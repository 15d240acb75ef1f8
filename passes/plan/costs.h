/* Prices a problem as a PBQP with a variable for each node and each value, and solves it. */
#ifndef PASSES_PLAN_COSTS_H
#define PASSES_PLAN_COSTS_H

#include "passes/plan/pbqp.h"
#include "passes/plan/problem.h"

enum demand_kind { DEMAND_NO_REORDER, DEMAND_NO_COPY, DEMAND_COPY };

/* A what-if, for explanations: that a value has no Reorder, or that its Split or Concat does or doesn't copy it. */
struct demand {
    enum demand_kind kind;
    const struct value_state *value;
    const struct node_state *node; /* the Split or Concat */
    bool lifts_options;            /* of the user, for the value's producer and consumers */
};

/* A value's state: the form that its producer gives it, and the Reorders that its consumers share. */
struct residence {
    int form;                         /* NO_FORM inside a chain */
    unsigned shared_reorders;         /* a bit for each dense form */
    const struct kernel_offer *chain; /* that keeps the value to itself */
};

struct value_variable {
    LIST(struct residence) states;
    size_t variable;
    const struct node_state *last_user; /* so that a node which uses the value twice gets one edge */
};

struct pricing {
    struct problem *problem;
    const struct demand *demand; /* or NULL */
    bool is_cautious;            /* only choices that can't lead the heuristic into a dead end */
    struct pbqp pbqp;
    struct value_variable *values;
    size_t *node_variables;
    uint64_t random;
};

/* Set the first three members. Freeing the PBQP's arena frees the rest, also after a failure. */
restride_status pricing_build(struct pricing *pricing);

/* Builds and solves, cautiously if need be. A total of INFINITY says that nothing meets the options and the demand. */
restride_status pricing_solve(struct pricing *pricing);

const struct choice *chosen_for_node(const struct pricing *pricing, const struct node_state *node);
const struct residence *chosen_for_value(const struct pricing *pricing, const struct value_state *value);

#endif
