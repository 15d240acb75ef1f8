/* Checks static tensors against a graph's inputs, and gives the size of each input symbol. A failure names the input
 * and what was expected. */
#ifndef IR_SYMBOLS_H
#define IR_SYMBOLS_H

#include "ir/graph.h"

restride_status graph_bind_symbols(const struct graph *graph, const struct tensor *inputs, int64_t *symbol_values);

/* The same, one input at a time. */
void graph_clear_symbols(const struct graph *graph, int64_t *symbol_values);
restride_status graph_bind_input(const struct graph *graph, size_t index, const struct tensor *given,
                                 int64_t *symbol_values);

/* Whether the graph or one of its bodies rests on an assumption (see dim.h). */
bool graph_has_assumed(const struct graph *graph);

/* False if the shapes of these inputs, whose ranks must be right, break one. Those about the dims of a body, or about
 * dims that data decides, show only in a run, which then fails. */
bool graph_assumptions_hold(const struct graph *graph, const struct tensor *inputs, int64_t *symbol_values);

/* The passes relied on the shape that a node's output had while loading. So any other is an error, where it could else
 * be a wrong result. It comes of inputs that a removed node would have refused, or of a custom operator's rule. */
restride_status check_shape_was_foreseen(const struct graph *graph, const int64_t *symbol_values,
                                         const struct value *output, const restride_shape *shape);

#endif
