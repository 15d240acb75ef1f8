/* How far rounding alone can move a graph's outputs, for graphs in which terms may cancel or errors grow. */
#ifndef TESTS_SUPPORT_ROUNDING_H
#define TESTS_SUPPORT_ROUNDING_H

#include "ir/graph.h"

/* The largest finite magnitude among the elements. */
double largest_element(const struct tensor *tensor);

/* Runs the reference implementations again, with noise of some ulps on every float32 result that is rounded, and gives
 * the most that this moves output `index` from `expected`. It is infinite if a node gives an infinity or a NaN, since
 * the passes and the kernels need not carry those to the same elements. */
double rounding_reach(const struct graph *graph, const struct tensor *inputs, size_t index,
                      const struct tensor *expected);

#endif
