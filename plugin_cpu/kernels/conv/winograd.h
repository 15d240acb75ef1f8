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

#include "plugin_cpu/kernels/conv/winograd_guard.h"

enum { MOST_POINTS = 6 };

/* The input channels whose weights are transformed at a time, where they are not stored. */
enum { CHUNK = 32 };

struct winograd_form {
    int outputs, window, points;
};

/* One tile of an image, and its transform: a row of channels for each of its positions. */
struct winograd_tile {
    struct winograd_form form;
    int64_t channels;
    float *transformed;
    int64_t position_stride;
    int64_t chunk_stride; /* of the input: CHUNK, unless each chunk of all the tiles lies together */

    /* The tile's corner may lie outside the image, so it is an offset and no address. */
    float *image;
    const struct channel_map *map;
    int64_t corner, row_stride;
    unsigned rows_inside, columns_inside; /* a bit for each */

    /* For the input. */
    const float *energies;
    int output_rows, output_columns; /* inside the image */

    /* For the output, whose residual is addressed like the image. */
    const float *bias, *residual;
    const struct channel_map *residual_map;
    int64_t residual_corner, residual_row_stride;
    float low, high;
};

struct winograd_kernels {
    bool (*transform_input)(const struct winograd_tile *tile); /* true if the tile is balanced */
    void (*transform_output)(const struct winograd_tile *tile);
};

DECLARE_PER_ISA(winograd_kernels);

/* The GEMMs of F(4,3) for one strip of output channels, from panels of [channel][tap]. */
struct unstored_gemm {
    const float *panels, *next_panels;
    int64_t channels, columns;
    int64_t tiles;
    const float *inputs; /* [chunk][position][tile][CHUNK] */
    int64_t input_position_stride, chunk_stride;
    float *products; /* [position][tile][strip_columns] */
    int64_t product_position_stride;
};

struct winograd_weight_kernels {
    int64_t strip_columns;

    /* From a panel of [channel][tap] to one of [channel] for each position. */
    void (*transform)(struct winograd_form form, const float *panel, int64_t channels, float *to,
                      int64_t position_stride);

    void (*multiply_unstored)(const struct unstored_gemm *gemm);
};

DECLARE_PER_ISA(winograd_weight_kernels);

#endif
