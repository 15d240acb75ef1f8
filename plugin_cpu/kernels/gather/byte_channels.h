/* Picking constant channels of channels-last bytes. Each piece of a pixel's result is shuffled together from the
 * windows of the input's pixel that hold any of it. */
#ifndef PLUGIN_CPU_KERNELS_GATHER_BYTE_CHANNELS_H
#define PLUGIN_CPU_KERNELS_GATHER_BYTE_CHANNELS_H

#include "plugin_cpu/kernels/kernel.h"

enum { PIECE_BYTES = 16, NOT_IN_WINDOW = 0x80 };

struct byte_window {
    uint8_t places[PIECE_BYTES]; /* of each byte of the piece in the window, or NOT_IN_WINDOW */
    int32_t offset;
    int32_t piece_offset; /* for the last window of a piece; otherwise -1 */
};

struct byte_picks {
    const struct byte_window *windows;
    int64_t window_count;
    struct channel_map from, to;
    struct parts pixels; /* of each image */
};

struct byte_pick_kernels {
    restride_item_function run;
};

DECLARE_PER_ISA(byte_pick_kernels);

#endif
