/* Runs a graph on the reference implementations alone: the oracle of the tests. */
#ifndef IR_EVALUATE_H
#define IR_EVALUATE_H

#include "ir/graph.h"

/* Checks static input tensors against the graph's inputs, and gives the size of each input symbol. A failure names the
 * input and what was expected. */
restride_status graph_bind_symbols(const struct graph *graph, const struct tensor *inputs, int64_t *symbol_values);

/* The data of each output is allocated in `arena`. */
restride_status graph_evaluate(struct graph *graph, const struct tensor *inputs, struct arena *arena,
                               struct tensor *outputs);

#endif
