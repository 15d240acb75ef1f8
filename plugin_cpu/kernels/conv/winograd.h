/* Winograd convolution, for 2-D windows of stride 1. A square tile of `points` inputs gives `outputs` squared results
 * from points squared multiplications for each pair of channels:
 *
 *   F(4,3)  6 points, 3x3 window, 4 times fewer multiplications
 *   F(2,3)  4 points, 3x3 window, 2.25 times fewer, with smaller weights
 *   F(2,5)  6 points, 5x5 window, 2.8 times fewer
 *
 * The points are 0, 1, -1, (2, -2) and infinity. */
#ifndef PLUGIN_CPU_KERNELS_CONV_WINOGRAD_H
#define PLUGIN_CPU_KERNELS_CONV_WINOGRAD_H

#include "plugin_cpu/kernels/conv/conv.h"

enum { MOST_POINTS = 6 };

struct winograd_form {
    int outputs, window, points;
};

/* One tile of an image, and its transform: a row of channels for each of its positions. */
struct winograd_tile {
    struct winograd_form form;
    int64_t channels;
    float *transformed;
    int64_t position_stride;

    /* The tile's corner may lie outside the image, so it is an offset and no address. */
    float *image;
    const struct channel_map *map;
    int64_t corner, row_stride;
    unsigned rows_inside, columns_inside; /* a bit for each */

    /* For the output, whose residual is addressed like the image. */
    const float *bias, *residual;
    const struct channel_map *residual_map;
    int64_t residual_corner, residual_row_stride;
    float low, high;
};

struct winograd_kernels {
    void (*transform_input)(const struct winograd_tile *tile);
    void (*transform_output)(const struct winograd_tile *tile);

    /* From a panel of [tap][channel] to one of [channel] for each position. */
    void (*transform_weights)(struct winograd_form form, const float *panel, int64_t channels, float *to,
                              int64_t position_stride);
};

DECLARE_PER_ISA(winograd_kernels);

#endif
