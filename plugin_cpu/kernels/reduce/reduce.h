#ifndef PLUGIN_CPU_KERNELS_REDUCE_REDUCE_H
#define PLUGIN_CPU_KERNELS_REDUCE_REDUCE_H

#include "plugin_cpu/kernels/kernel.h"

/* ReduceSum and its kin, with the elementwise nodes that follow. */
offer_function offer_reduce;

/* ArgMax and ArgMin, with the elementwise nodes before them. */
offer_function offer_search;

/* The reductions of integers and bools, and ReduceLogSumExp. */
offer_function offer_dense_reduce;

/* CumSum and CumProd. */
offer_function offer_scan;

/* One bit for each axis that a reduction takes away. False if they are not known. */
bool folded_axes(const restride_node *node, unsigned *mask);

#endif
