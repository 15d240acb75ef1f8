/* Picking constant channels. A vector of results is permuted and blended from a few vectors of the input's pixel. */
#ifndef PLUGIN_CPU_KERNELS_GATHER_CHANNELS_H
#define PLUGIN_CPU_KERNELS_GATHER_CHANNELS_H

#include "plugin_cpu/kernels/kernel.h"

/* Permuting more windows than this takes longer than moving the lanes one by one. */
enum { MOST_WINDOWS = 2, MOST_LANES = 16 };

/* Offsets count from the pixel's first channel. */
struct pick {
    int64_t to_offset;
    int32_t lanes;
    int32_t window_count; /* 0 if there would be too many, and the lanes are copied one by one */
    int64_t window_offsets[MOST_WINDOWS];
    int32_t window_lanes[MOST_WINDOWS];
    int32_t window_of_lane[MOST_LANES], lane_in_window[MOST_LANES];
    int64_t from_offsets[MOST_LANES];
};

struct channel_picks {
    const struct pick *picks;
    int64_t pick_count;
    struct channel_map from, to;
    struct parts pixels; /* of each image */
};

struct pick_kernels {
    restride_item_function run;
};

DECLARE_PER_ISA(pick_kernels);

#endif
