/* The matrix product under every convolution, Winograd's too, MatMul and attention:
 *
 *   c[row][column] = activation(bias[column] + sum over k of a[row][k] * b[k][column] + residual[row][column])
 *
 * Elements of `a` are broadcast one at a time, so they can lie anywhere: at a[row_offsets[row] + depth_offsets[k]]. The
 * second table is what reduces over a batch of taps, channel blocks or shuffled channels without an im2col copy. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_GEMM_H
#define PLUGIN_CPU_KERNELS_GEMM_GEMM_H

#include "ir/base/activation.h"
#include "plugin_cpu/kernels/kernel.h"

/* `b` is packed as [column / PANEL][k][column % PANEL], with zeros past the last column, for every instruction set. */
enum { PANEL = 16, TILE_ROWS = 6 };

struct gemm {
    int64_t rows, columns, depth;

    const float *a;
    const int64_t *row_offsets; /* NULL: row * a_row_stride */
    int64_t a_row_stride;
    const int32_t *depth_offsets; /* NULL: k */

    const float *panels;
    int64_t packed_depth;     /* of the panels, if the product covers only a part of it; else 0 */
    const float *next_panels; /* what the thread is likely to read next, which is fetched meanwhile; or NULL */

    /* Rows are the maps' pixels, and columns their channels. The residual may be `c` itself. */
    float *c;
    struct channel_map c_map;
    const float *residual; /* or NULL */
    struct channel_map residual_map;
    const float *bias; /* or NULL */
    struct activation activation;
};

/* Where a matrix to pack lies. With several taps, k = channel * taps + tap goes to row tap * channels + channel. */
struct pack_source {
    const float *data;
    int64_t depth, columns;
    int64_t depth_stride, column_stride;
    int64_t taps;
};

struct gemm_kernels {
    int64_t lanes, tile_columns;
    void (*multiply)(const struct gemm *gemm);
    void (*pack)(const struct pack_source *source, float *panels, int64_t panel_stride);
    void (*flush_subnormals)(float *data, int64_t count);
    /* Of whole panel rows. A NaN counts as infinite. */
    float (*largest_magnitude)(const float *data, int64_t count);
};

DECLARE_PER_ISA(gemm_kernels);

static inline struct channel_map row_major_map(int64_t row_stride)
{
    return (struct channel_map){.block_stride = PANEL, .pixel_stride = row_stride, .block_shift = 4};
}

static inline int64_t packed_floats(int64_t depth, int64_t columns)
{
    return depth * round_up(columns, PANEL);
}

/* Weights of up to this many floats stay in the L2 cache from one block of rows to the next. */
enum { SMALL_WEIGHT_FLOATS = 16 << 10 };

/* The next_panels of a product over a part of some weights: those that follow, or the first again. */
static inline const float *panels_after(const struct gemm *gemm, const float *weights, int64_t floats)
{
    if (floats <= SMALL_WEIGHT_FLOATS)
        return NULL;
    const float *end = gemm->panels + packed_floats(gemm->depth, gemm->columns);
    return end < weights + floats ? end : weights;
}

/* The arithmetic of a product alone, and of one whose weights stream from memory meanwhile. */
double gemm_cost(enum isa isa, int64_t rows, int64_t columns, int64_t depth);
double overlapped_cost(double compute_cost, double memory_cost);

#endif
