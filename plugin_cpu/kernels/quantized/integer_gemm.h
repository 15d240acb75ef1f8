/* The exact product of bytes. Rows of `a` are widened to int16 less their zero point, and the weights stay bytes until
 * they are in a register. Multiplying bytes directly (pmaddubsw) would saturate, and takes as many multiplications. */
#ifndef PLUGIN_CPU_KERNELS_QUANTIZED_INTEGER_GEMM_H
#define PLUGIN_CPU_KERNELS_QUANTIZED_INTEGER_GEMM_H

#include "plugin_cpu/kernels/gemm/gemm.h"
#include "plugin_cpu/kernels/quantized/steps.h"

/* Weights are packed as [column / PANEL][k / 2][column % PANEL][k % 2], with zeros past the ends. They are signed:
 * uint8 has its sign bit flipped. Sums are made for a strip of columns at a time, as [row][STRIP]. */
enum { STRIP = 64 };

static inline int64_t packed_bytes(int64_t depth, int64_t columns)
{
    return round_up(depth, 2) * round_up(columns, PANEL);
}

/* With several taps, k = channel * taps + tap is packed at tap * channels + channel. */
struct byte_matrix {
    const uint8_t *data;
    int64_t depth, columns;
    int64_t depth_stride, column_stride;
    int64_t taps;
    uint8_t flip; /* makes the bytes signed */
};

struct integer_gemm {
    int64_t rows, columns, pairs;
    const int16_t *a;
    int64_t a_stride;
    const int8_t *panels;
    int32_t *sums;
};

/* One input channel for each output channel. The weights are pairs of a weight less its zero point, and 0. */
struct integer_depthwise {
    int64_t rows, columns, taps;
    const uint8_t *const *inputs; /* [row][tap] */
    int64_t first_channel;
    const int32_t *weights; /* [tap][STRIP] */
    struct coding coding;
    int32_t *sums;
};

/* From sums to floats. Vectors have STRIP items. */
struct integer_finish {
    int64_t rows, columns;
    const int32_t *sums;
    const float *scales, *biases;
    const float *residual; /* or NULL */
    int64_t residual_stride;
    float low, high;
    float *to; /* may be the sums */
    int64_t to_stride;
};

struct integer_kernels {
    int64_t tile_columns;
    void (*widen)(const uint8_t *from, int16_t *to, int64_t count, struct coding coding);
    int32_t (*sum_row)(const int16_t *row, int64_t pairs);
    /* `panels` is where the matrix's first element goes. */
    void (*pack)(const struct byte_matrix *matrix, int8_t *panels, int64_t panel_stride);
    void (*multiply)(const struct integer_gemm *gemm);
    void (*multiply_depthwise)(const struct integer_depthwise *depthwise);
    /* sums[row][column] -= row_sums[row] * zeros[column] */
    void (*subtract_zeros)(int32_t *sums, const int32_t *row_sums, const int32_t *zeros, int64_t rows);
    void (*finish)(const struct integer_finish *finish);
};

DECLARE_PER_ISA(integer_kernels);

/* Packs a constant of [groups][columns][depth], or where the depth is outer of [depth][columns]. */
struct weight_matrix;
restride_status bind_packed_bytes(restride_device *device, const restride_binder *binder,
                                  const struct weight_matrix *matrix, const int8_t **panels);

#endif
