/* The copies that stand between a convolution's tensors and its GEMM, a block at a time and inside the cache. */
#ifndef PLUGIN_CPU_KERNELS_CONV_STAGING_H
#define PLUGIN_CPU_KERNELS_CONV_STAGING_H

#include "plugin_cpu/kernels/conv/conv.h"

/* clip(x * scale + shift) for each channel: a BatchNorm with its Relu, or a squeeze-and-excite gate. */
struct channel_affine {
    const float *scale, *shift; /* each may be NULL */
    float low, high;
};

/* A row of pixels, with zeros before and after it. A copy of floats is planar if the source is, and else channels-last.
 */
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

/* The micro-kernel reads whole groups of unsigned bytes. */
static inline bool bytes_need_staging(const struct microkernel *kernel, restride_type type, int64_t channels)
{
    return type == RESTRIDE_INT8 || (type == RESTRIDE_UINT8 && channels % kernel->depth_step);
}

/* So many planes of bytes can be staged. */
enum { MOST_BYTE_PLANES = 4 };

struct staging_kernels {
    void (*stage_row)(const struct staged_row *row);
    /* Makes bytes unsigned and channels-last, and pads with their zero point. The program may be NULL. */
    void (*stage_bytes)(const struct staged_row *row, struct quant_params params, const struct byte_program *program);
    void (*unstage_block)(const struct staged_block *block);
};

DECLARE_PER_ISA(staging_kernels);

#endif
