/* The GEMM under every convolution, Winograd's too, MatMul and attention, in every type:
 *
 *   c[row][column] = activation(bias[column] + sum over k of a[row][k] * b[k][column] + residual[row][column])
 *
 * Elements of `a` are broadcast, `depth_step` of them at a time, so they can lie anywhere: at
 * a[row_offsets[row] + depth_offsets[k]]. The second table is what reduces over a batch of taps, channel blocks or
 * shuffled channels without an im2col copy. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_GEMM_H
#define PLUGIN_CPU_KERNELS_GEMM_GEMM_H

#include "ir/semantics/activation.h"
#include "plugin_cpu/kernels/gemm/microkernel.h"

/* Of a weight-only GEMM: a weight is (its quantised value - zero) * scale. */
struct weight_blocks {
    int64_t size, count;         /* along the depth; several blocks are whole words */
    const float *scales, *zeros; /* in float32 panels of [block]; NULL if all are alike */
    float scale, zero;           /* the scale if all are alike; what is added to every zero point */
};

/* Up to so many rows read narrow weights where they lie. */
enum { MOST_THIN_ROWS = 2 };

struct gemm {
    int64_t rows, columns, depth;

    const void *a;
    const int64_t *row_offsets; /* NULL: row * a_row_stride */
    int64_t a_row_stride;
    const int32_t *depth_offsets; /* NULL: k */

    const void *panels;
    int64_t packed_depth;    /* of the panels, if the GEMM covers only a part of it; else 0 */
    const void *next_panels; /* what the thread is likely to read next, which is fetched meanwhile; or NULL */

    /* Rows are the maps' pixels, and columns their channels. The residual may be `c` itself. */
    void *c;
    struct channel_map c_map;
    const void *residual; /* or NULL; floats, unless it is late and `c` has bytes */
    struct channel_map residual_map;
    const float *bias; /* or NULL */
    struct activation activation;
    bool residual_is_late; /* it is added after the activation, and is not `c` */

    /* The rest is for types other than GEMM_FLOAT32. */
    bool is_thin;  /* the whole node has at most MOST_THIN_ROWS rows, so that the cut of the work decides nothing */
    void *scratch; /* of gemm_scratch_bytes; GEMM_INT8 can do without */
    int64_t first_column; /* in the node, for what belongs to each column */
    const struct weight_blocks *blocks;
    const struct requantization *requantization;
    void *const *operands; /* in which that finds its parameters */
    /* For GEMM_ROUNDED: these hold bfloat16 and not floats. Such an `a` has no tables, and whole steps of the depth. */
    bool a_is_rounded, c_is_rounded;
};

void gemm_multiply(const struct microkernel *kernel, const struct gemm *gemm);
int64_t gemm_scratch_bytes(const struct microkernel *kernel, int64_t depth);

static inline struct channel_map row_major_map(int64_t row_stride)
{
    return (struct channel_map){.block_stride = PANEL, .pixel_stride = row_stride, .block_shift = 4};
}

/* Weights of up to this size stay in the L2 cache from one block of rows to the next. */
enum { SMALL_WEIGHT_BYTES = 64 << 10 };

/* The next_panels of a GEMM over a part of some weights: those that follow, or the first again. */
static inline const void *panels_after(const struct microkernel *kernel, const struct gemm *gemm, const void *weights,
                                       int64_t bytes)
{
    if (bytes <= SMALL_WEIGHT_BYTES)
        return NULL;
    const char *end = (const char *)gemm->panels + packed_bytes(kernel, gemm->depth, gemm->columns);
    return end < (const char *)weights + bytes ? end : weights;
}

/* So many operations, at the peak of the instructions that the micro-kernel multiplies with. */
double peak_cost(const restride_device *device, const struct microkernel *kernel, double flops);

/* The arithmetic of a GEMM alone. */
double tiles_cost(const restride_device *device, const struct microkernel *kernel, int64_t rows, int64_t columns,
                  int64_t depth);

/* Of putting so many floats through a micro-kernel's round_row. */
double rounding_cost(const restride_device *device, double count);

/* Of arithmetic whose operands are fetched meanwhile. */
double overlapped_cost(double compute_cost, double memory_cost);

static inline double gemm_cost(const restride_device *device, int64_t rows, int64_t columns, int64_t depth)
{
    return tiles_cost(device, microkernel_for(device->isa, GEMM_FLOAT32), rows, columns, depth);
}

#endif
