/* Callers often give a scalar input the shape [1], which ONNX Runtime accepts. The model runs on it as on a scalar, and
 * the outputs that it is broadcast into get the leading axes that broadcasting would have given them. */
#ifndef RUNTIME_SCALAR_INPUTS_H
#define RUNTIME_SCALAR_INPUTS_H

#include "ir/graph.h"

/* Gives each output a mask, in which bit k says that the graph's k-th scalar input reaches it through elementwise
 * nodes. The passes would remove some of those, so it comes before them. */
restride_status find_scalar_sources(struct graph *graph, uint64_t **masks);

/* Whether the shape has axes, but only one element. */
bool stands_for_scalar(const restride_shape *shape);

/* `given_ranks` has the rank that the caller gave to each input. */
void add_broadcast_axes(const struct graph *graph, uint64_t mask, const int32_t *given_ranks, restride_shape *shape);

#endif
