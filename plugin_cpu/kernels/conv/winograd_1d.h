/* Winograd convolution along one axis, at stride 1. A tile of 6, 7 or 8 inputs gives 4 results of a window of 3, 4 or 5
 * taps, from one multiplication for each input. A longer window is cut into parts that start 4 taps apart, so that each
 * part reads the transform of the next tile and needs none of its own.
 *
 * The points are 0, 1, -1, 2 and -2; then 1/2 and -1/2 unless there are 6; and infinity unless there are 7. */
#ifndef PLUGIN_CPU_KERNELS_CONV_WINOGRAD_1D_H
#define PLUGIN_CPU_KERNELS_CONV_WINOGRAD_1D_H

#include "plugin_cpu/kernels/conv/winograd_guard.h"

enum { LINE_TILE_OUTPUTS = 4, MOST_LINE_POINTS = 8 };

/* Neighbouring tiles of a channels-last line, and their transforms as [point][tile][channel]. Under a dilation of d,
 * every d-th pixel makes a line of its own, and the tiles of those lines take turns. */
struct line_tiles {
    int points;
    const struct window_axis *axis;
    int64_t first, count;
    int64_t channels;
    float *transformed;
    int64_t pitch, point_stride;

    float *line;
    int64_t pixel_stride;
    float slope; /* of a LeakyRelu on the input, or 1 */
    const float *channel_energies;
    float *energies;   /* of each tile of the input */
    bool *is_balanced; /* of each tile of the output; the others are not written */

    const float *bias, *residual; /* each may be NULL */
    int64_t residual_stride;
    float low, high;
};

struct winograd_1d_kernels {
    void (*transform_inputs)(const struct line_tiles *tiles);
    /* For the tiles of the output among those of the input. Returns whether all are balanced. */
    bool (*find_balanced)(const struct line_tiles *inputs, int64_t count, int64_t parts);
    void (*transform_outputs)(const struct line_tiles *tiles);
};

DECLARE_PER_ISA(winograd_1d_kernels);

#endif
