/* Kernels count their work, and the device's machine profile turns the counts into nanoseconds on one core. */
#ifndef PLUGIN_CPU_COST_H
#define PLUGIN_CPU_COST_H

#include "plugin_cpu/device.h"

#include <math.h>

static inline double cost_of(const restride_device *device, enum count kind, double count)
{
    return count * device->machine.nanoseconds[kind];
}

/* Of float32, at the core's peak. */
static inline double flops_cost(const restride_device *device, double flops)
{
    return cost_of(device, MULTIPLY_ADDS, flops / 2 / isa_lanes(device->isa));
}

/* Reading or writing activations once, in the nearest cache that holds them all. */
static inline double traffic_cost(const restride_device *device, double bytes)
{
    if (bytes <= (double)device->machine.l2_bytes)
        return cost_of(device, L2_BYTES, bytes);
    return cost_of(device, bytes <= (double)device->machine.l3_bytes ? L3_BYTES : MEMORY_BYTES, bytes);
}

#endif
