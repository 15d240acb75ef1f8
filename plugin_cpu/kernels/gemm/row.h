/* GEMMs with a single row. They use each element of the other operand once, so they read it where it lies. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_ROW_H
#define PLUGIN_CPU_KERNELS_GEMM_ROW_H

#include "plugin_cpu/kernels/gemm/gemm.h"

struct dot_term {
    const float *many, *one;
};

/* to[i * to_stride] = bias + the sum over the terms of the dot product of `one` and `many + i * stride`. */
struct dots {
    const struct dot_term *terms;
    int64_t term_count, length;
    int64_t count, stride;
    float bias;
    float *to;
    int64_t to_stride;
};

/* Some rows of a matrix of floats or half floats, each with a factor. Whole panels of them can be read. */
struct chosen_rows {
    enum gemm_type type;
    const void *matrix;
    int64_t columns, stride;
    const int32_t *indices;
    int64_t count;
    const float *factors; /* by the rows' indices */
};

struct row_kernels {
    void (*dots)(const struct dots *dots);
    /* The same without the sum along the length: each result is `length` floats, which start as `biases` or zeros. */
    void (*products)(const struct dots *dots, const float *biases);
    /* For a matrix with a stride of 1 along either axis. Its taps are ignored. */
    void (*multiply)(const float *row, const struct pack_source *matrix, float *to);
    /* Their sum, in whole panels. */
    void (*sum_chosen)(const struct chosen_rows *rows, float *to);
    /* to = sums + bias + residual. The last two may be NULL, and the residual may be `to` itself. */
    void (*finish)(const float *sums, const float *bias, const float *residual, float *to, int64_t count);
};

DECLARE_PER_ISA(row_kernels);

#endif
