/* Gives the products of optimised graphs the precision that the user chose. A lowered node has its weights rounded to
 * bfloat16 here. Whether its input is rounded too is the planner's choice, by cost. */
#ifndef PASSES_PRECISION_H
#define PASSES_PRECISION_H

#include "ir/graph.h"

struct precision_choice {
    restride_precision usual;
    const restride_node_precision *nodes; /* of several with one name, the last counts */
    size_t node_count;
    size_t first_required; /* from this one on, each must name a node of the first graph */
};

/* Weights that the graphs share stay shared. */
restride_status apply_precision(struct graph *const *graphs, size_t count, const struct precision_choice *choice);

#endif
