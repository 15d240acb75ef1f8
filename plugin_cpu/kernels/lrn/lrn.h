/* Local response normalisation: x * (bias + scale * the sum of the squares of nearby channels) ^ -beta. */
#ifndef PLUGIN_CPU_KERNELS_LRN_LRN_H
#define PLUGIN_CPU_KERNELS_LRN_LRN_H

#include "plugin_cpu/kernels/kernel.h"
#include "plugin_cpu/kernels/parts.h"

offer_function offer_lrn;

/* The most pixels of planar data that go at once. The scratch has room for so many zeros. */
#define LRN_PLANAR_TILE 4096

enum lrn_power { LRN_THREE_QUARTERS, LRN_HALF, LRN_ONE, LRN_ANY_POWER };

struct lrn {
    enum lrn_power power;
    float bias, scale, beta;
    float huge_sum;        /* of squares, past which floats may overflow */
    int64_t before, after; /* the channels on each side that count */
    struct parts images, channels, pixels;
    struct channel_map input, output;
    /* Other layouts pass through a buffer in which zeros lie between the pixels. */
    int64_t buffer_pitch, buffer_pixels;
};

/* The floats before the buffer's first pixel, and after its last. */
static inline int64_t lrn_buffer_margin(const struct lrn *lrn)
{
    return round_up(lrn->after, 16);
}

struct lrn_kernels {
    restride_item_function run_planar, run_channels;
};

DECLARE_PER_ISA(lrn_kernels);

#endif
