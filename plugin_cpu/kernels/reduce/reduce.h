#ifndef PLUGIN_CPU_KERNELS_REDUCE_REDUCE_H
#define PLUGIN_CPU_KERNELS_REDUCE_REDUCE_H

#include "plugin_cpu/kernels/kernel.h"

/* ReduceSum and its kin, with the elementwise nodes that follow. */
offer_function offer_reduce;

/* ArgMax and ArgMin, with the elementwise nodes before them. */
offer_function offer_search;

#endif
