/* Which inputs each output of a Resize blends along one axis, and with what weights. */
#ifndef PLUGIN_CPU_KERNELS_RESIZE_TAPS_H
#define PLUGIN_CPU_KERNELS_RESIZE_TAPS_H

#include "ir/semantics/resize_coordinates.h"
#include "plugin_cpu/kernels/kernel.h"

#define RESIZE_MAX_TAPS 4

struct resize_taps {
    int64_t inputs, outputs;
    int count;        /* for each output: 1, 2 or 4. A single tap is copied bit for bit. */
    int32_t *indices; /* [output][tap], rising or equal within an output */
    float *weights;
};

enum lane_access { LANES_FROM_SHORT_ROW, LANES_FROM_ONE_LOAD, LANES_FROM_TWO_LOADS, LANES_GATHERED };

/* The same taps, for vectors of outputs. */
struct lane_taps {
    enum lane_access access;
    int32_t *starts;  /* [vector][tap]: where the loads begin */
    int32_t *offsets; /* [vector][tap][lane], from there */
    float *weights;
};

/* False if the operands that give the node's scales are not known. */
bool resize_axes_of_node(const restride_node *node, struct resize_axis *axes);

int resize_tap_count(const restride_node *node, const struct resize_axis *axis);

/* The taps of the node along one of its axes. */
restride_status resize_taps_bind(const restride_node *node, const struct resize_axis *axis,
                                 const restride_binder *binder, struct resize_taps *taps);

/* Makes the taps read the input of the nearest-neighbour Resize whose output they read so far. */
void resize_taps_read_through(struct resize_taps *taps, const struct resize_axis *nearest);

restride_status lane_taps_bind(const struct resize_taps *taps, int lanes, const restride_binder *binder,
                               struct lane_taps *lane_taps);

/* Gives each tap one of `taps->count` slots, so that an input keeps its slot for as long as outputs use it. */
void resize_taps_assign_slots(const struct resize_taps *taps, uint8_t *slots);

#endif
