/* The copies that stand between a convolution's tensors and its GEMM, a block at a time and inside the cache. */
#ifndef PLUGIN_CPU_KERNELS_CONV_STAGING_H
#define PLUGIN_CPU_KERNELS_CONV_STAGING_H

#include "plugin_cpu/kernels/conv/conv.h"

/* clip(x * scale + shift) for each channel: a BatchNorm with its Relu, or a squeeze-and-excite gate. */
struct channel_affine {
    const float *scale, *shift; /* each may be NULL */
    float low, high;
};

/* A row of pixels, with zeros before and after it. The copy is planar if the source is, and else channels-last. */
struct staged_row {
    const void *from;
    const struct channel_map *from_map;
    void *to;
    const struct channel_map *to_map;
    int64_t zeros_before, pixels, zeros_after;
    int64_t channels;
    const struct channel_affine *affine; /* NULL for planar data, or for a plain copy */
};

/* A row-major block of results, which goes to channels of a tensor that the GEMM could not write itself. */
struct staged_block {
    const float *from;
    int64_t pitch, pixels, channels;
    float *to; /* at channel 0 */
    const struct channel_map *to_map;
    const float *residual; /* or NULL */
    const struct channel_map *residual_map;
    int64_t first_channel;
    const struct activation *activation;
};

/* The micro-kernel reads whole groups of four unsigned bytes. */
static inline bool bytes_need_staging(restride_type type, int64_t channels)
{
    return type == RESTRIDE_INT8 || (type == RESTRIDE_UINT8 && channels % 4);
}

struct staging_kernels {
    void (*stage_row)(const struct staged_row *row);
    /* Makes channels-last bytes unsigned, and pads with their zero point. */
    void (*stage_bytes)(const struct staged_row *row, struct quant_params params);
    void (*unstage_block)(const struct staged_block *block);
};

DECLARE_PER_ISA(staging_kernels);

#endif
