/* Winograd's transforms mix all inputs of a tile, so each output gets the rounding error of the tile's largest input,
 * and any NaN or infinity in it. A tile is therefore *unbalanced*, and computed by direct sums, unless the window of
 * each of its outputs holds an input that is not negligible beside the whole tile.
 *
 * An input counts by its energy: its square, times that of its channel's largest weight. */
#ifndef PLUGIN_CPU_KERNELS_CONV_WINOGRAD_GUARD_H
#define PLUGIN_CPU_KERNELS_CONV_WINOGRAD_GUARD_H

#include "plugin_cpu/kernels/conv/conv.h"

/* Of the tile's energy. At this limit the error is about 1e-4 of the window's largest term. */
#define NEGLIGIBLE_SHARE 0x1p-20F

enum { MOST_TILE_OUTPUTS = 4 };

/* With fewer channels the transforms cost more than the GEMMs save. */
enum { FEWEST_WINOGRAD_CHANNELS = 8 };

struct winograd_guard {
    const struct microkernel *kernel; /* for the direct sums; the caller sets it */
    const void *panels;               /* the weights as they are, in panels of [channel][tap] */
    const float *energies;            /* of an input of 1 in each channel; whole vectors can be read */
};

restride_status bind_winograd_guard(restride_device *device, const restride_binder *binder, const restride_node *node,
                                    const struct conv_shape *shape, struct winograd_guard *guard);

/* Up to MOST_TILE_OUTPUTS outputs of one row, a dilation apart, in some output channels. */
struct direct_outputs {
    const struct window_axis *height, *width;
    int64_t inputs; /* channels */
    float slope;    /* of a LeakyRelu on the input, or 1 */
    const struct conv_maps *maps;
    const struct epilogue *epilogue;
    int output; /* among the operands */

    int64_t batch, y, x;
    int64_t count;
    int64_t channel, channels;
};

static inline int64_t direct_outputs_scratch_floats(const struct winograd_guard *guard, const struct conv_shape *shape)
{
    const int64_t depth = shape->inputs * shape->taps;
    return round_up(MOST_TILE_OUTPUTS * depth, PANEL) +
           gemm_scratch_bytes(guard->kernel, depth) / (int64_t)sizeof(float);
}

void compute_directly(const struct winograd_guard *guard, const struct direct_outputs *outputs, void *const *operands,
                      float *scratch);

#endif
