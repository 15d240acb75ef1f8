#ifndef PLUGIN_CPU_KERNELS_POINTWISE_POINTWISE_H
#define PLUGIN_CPU_KERNELS_POINTWISE_POINTWISE_H

#include "plugin_cpu/kernels/kernel.h"

/* Chains of elementwise float32 nodes. */
offer_function offer_pointwise;

/* Cast, Where, the comparisons, and arithmetic on integers and bools. */
offer_function offer_mixed_types;

/* Adds an input that broadcasts to `result`: in the result's layout if it has its shape, and else with any strides.
 * Returns whether it has. */
bool candidate_reads_broadcast(struct candidate *candidate, const restride_value *value, const restride_value *result,
                               restride_layout layout);

#endif
