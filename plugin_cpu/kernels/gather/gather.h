#ifndef PLUGIN_CPU_KERNELS_GATHER_GATHER_H
#define PLUGIN_CPU_KERNELS_GATHER_GATHER_H

#include "plugin_cpu/kernels/kernel.h"

/* Gather of any type, on any axis. */
offer_function offer_gather;

/* Gather of constant channels, as in a channel shuffle, in the layouts that keep channels together. */
offer_function offer_pick_channels;

/* GatherElements and GatherND. */
offer_function offer_pick;

/* ScatterElements and ScatterND. */
offer_function offer_scatter;

/* Makes an index count from the start, or fails if it is out of range. */
restride_status resolve_index(int64_t *index, int axis, int64_t size);

#endif
