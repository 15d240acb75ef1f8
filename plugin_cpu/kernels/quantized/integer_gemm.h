/* The exact product of unsigned and signed bytes.
 *
 * The fastest instruction (pmaddubsw) adds two neighbouring products in 16 bits, which overflows only if the two
 * weights add up to more than 128 in magnitude. So each panel lists its quads, of four rows each: first the safe ones,
 * and then the few that have such a pair. Those are widened to 16 bits, the even bytes and then the odd ones. */
#ifndef PLUGIN_CPU_KERNELS_QUANTIZED_INTEGER_GEMM_H
#define PLUGIN_CPU_KERNELS_QUANTIZED_INTEGER_GEMM_H

#include "plugin_cpu/kernels/gemm/gemm.h"
#include "plugin_cpu/kernels/quantized/quant_params.h"

/* Sums are made for a strip of columns at a time, as [row][STRIP]. */
enum { STRIP = 64, QUAD = 4, QUAD_BYTES = QUAD * PANEL };

/* A panel has its weights as [k / QUAD][column][k % QUAD], with zeros past the ends, and then these notes. The weights
 * are signed: uint8 has its sign bit flipped. */
struct panel_notes {
    int32_t column_sums[PANEL];
    uint32_t safe_quads;
    uint32_t order[]; /* the first k of each quad */
};

static inline int64_t notes_offset(int64_t depth)
{
    return ceil_div(depth, QUAD) * QUAD_BYTES;
}

static inline int64_t packed_bytes(int64_t depth, int64_t columns)
{
    const int64_t notes = (int64_t)sizeof(struct panel_notes) + ceil_div(depth, QUAD) * (int64_t)sizeof(uint32_t);
    return (notes_offset(depth) + round_up(notes, QUAD_BYTES)) * ceil_div(columns, PANEL);
}

/* With several taps, k = channel * taps + tap is packed at tap * channels + channel. */
struct byte_matrix {
    const uint8_t *data;
    int64_t depth, columns;
    int64_t depth_stride, column_stride;
    int64_t taps;
    uint8_t flip; /* makes the bytes signed */
};

/* Rows of `a` can be read up to a whole quad. */
struct integer_gemm {
    int64_t rows, columns, depth;
    const uint8_t *a;
    int32_t a_zero;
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
    struct quant_params params;
    int32_t *sums;
};

/* From sums to results. Vectors have STRIP items. */
struct integer_finish {
    int64_t rows, columns;
    const int32_t *sums;
    const float *scales, *biases;
    const float *residual; /* or NULL */
    int64_t residual_stride;
    float low, high;
    void *to; /* may be the sums */
    int64_t to_stride;
    const struct quant_params *params; /* of the bytes to write; NULL for floats */
};

struct integer_kernels {
    void (*copy_flipped)(const uint8_t *from, uint8_t *to, int64_t count);
    uint32_t (*sum_row)(const uint8_t *row, int64_t count);
    /* `panels` is where the matrix's first element goes. */
    void (*pack)(const struct byte_matrix *matrix, int8_t *panels, int64_t panel_stride);
    void (*annotate)(int8_t *panel, int64_t depth);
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
