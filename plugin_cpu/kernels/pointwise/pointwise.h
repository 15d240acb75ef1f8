#ifndef PLUGIN_CPU_KERNELS_POINTWISE_POINTWISE_H
#define PLUGIN_CPU_KERNELS_POINTWISE_POINTWISE_H

#include "plugin_cpu/kernels/kernel.h"

/* Chains of elementwise float32 nodes. */
offer_function offer_pointwise;

/* Cast, Where and the comparisons, whose operands differ in type. */
offer_function offer_mixed_types;

#endif
