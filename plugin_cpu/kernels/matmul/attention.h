#ifndef PLUGIN_CPU_KERNELS_MATMUL_ATTENTION_H
#define PLUGIN_CPU_KERNELS_MATMUL_ATTENTION_H

#include "plugin_cpu/kernels/matmul/operands.h"

/* Rows of scores, with room for whole vectors. */
struct score_rows {
    float *scores;
    int64_t rows, width, pitch;
    float scale;
    const float *mask; /* or NULL */
    int64_t mask_row_stride;
};

struct attention_kernels {
    /* Softmax of scores * scale + mask, in place but for its division: that is left to each row's `factors`. */
    void (*exponentiate)(const struct score_rows *rows, float *factors);
    void (*scale_rows)(float *data, int64_t row_stride, int64_t rows, int64_t width, const float *factors);
};

DECLARE_PER_ISA(attention_kernels);

#endif
