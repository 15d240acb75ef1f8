/* Runs a graph on the reference implementations alone: the oracle of the tests. */
#ifndef IR_EVALUATE_H
#define IR_EVALUATE_H

#include "ir/symbols.h"

/* The inputs and outputs are tensors. The data of each output is allocated in `arena`. */
restride_status graph_evaluate(struct graph *graph, const struct tensor *inputs, struct arena *arena,
                               struct tensor *outputs);

#endif
