/* The cost model, in nanoseconds on one core. It only has to rank candidates, and it is the same on every run. */
#ifndef PLUGIN_CPU_COST_H
#define PLUGIN_CPU_COST_H

#include "plugin_cpu/device.h"

/* Simple operations on whole vectors (an add, a multiply-add, a load), of which a core does two in a cycle. */
static inline double vector_cost(double operations)
{
    return operations * 0.17;
}

/* Reading or writing activations once. */
double traffic_cost(const restride_device *device, double bytes);

/* Streaming weights, which are rarely still in a cache from the last run. */
double weight_cost(double bytes);

#endif
