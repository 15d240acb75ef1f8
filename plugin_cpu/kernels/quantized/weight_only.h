/* Float rows times weights of 2, 4 or 8 bits, which stay that small in memory. */
#ifndef PLUGIN_CPU_KERNELS_QUANTIZED_WEIGHT_ONLY_H
#define PLUGIN_CPU_KERNELS_QUANTIZED_WEIGHT_ONLY_H

#include "plugin_cpu/kernels/gemm/gemm.h"

enum { WORD_BITS = 32, HALF_WORD_BITS = 16 };

/* A single row takes a block in runs of at most so many steps, so that the zero point's share of a sum stays small. */
enum { RUN_STEPS = 128 };

/* A word holds consecutive steps of one column, unsigned and with the first in its lowest bits. */
struct block_weights {
    int bits;
    int64_t depth, words, block_words, blocks; /* of a column */
    const uint32_t *steps;                     /* [column / PANEL][word][column % PANEL] */
    const float *floors;                       /* [column]: what was subtracted from each of its steps */
    const float *scales, *zeros;               /* [column / PANEL][block][column % PANEL]; NULL if all are alike */
    float scale, zero;                         /* the scale if all are alike; what is added to every zero point */
};

/* Columns start at a panel. */
struct weight_only_kernels {
    /* To the panels of a float product. */
    void (*dequantize)(const struct block_weights *weights, int64_t column, int64_t columns, float *panels);
    /* Makes of a row of `a` the row_floats(weights) floats that multiply_row reads. It returns false if the row holds
     * an outlier, which would swamp the other terms before the zero points are taken off, or overflow. */
    bool (*prepare_row)(const struct block_weights *weights, const float *a, float *row);
    /* It writes whole panels of sums. */
    void (*multiply_row)(const struct block_weights *weights, const float *row, int64_t column, int64_t columns,
                         float *sums);
    /* The same from the row of `a` itself. It is slower, and right for any row. */
    void (*multiply_plain_row)(const struct block_weights *weights, const float *a, int64_t column, int64_t columns,
                               float *sums);
};

DECLARE_PER_ISA(weight_only_kernels);

static inline int64_t row_floats(const struct block_weights *weights)
{
    const int64_t per_word = WORD_BITS / weights->bits;
    return weights->words * per_word + weights->blocks * ceil_div(weights->block_words * per_word, RUN_STEPS);
}

/* Sets all but the sizes, for a WeightOnlyMatMul whose weights, scales and zero points are constant. */
restride_status bind_block_weights(restride_device *device, const restride_binder *binder, const restride_node *node,
                                   struct block_weights *weights);

#endif
