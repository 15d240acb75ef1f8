/* Folding runs of elements into totals. */
#ifndef PLUGIN_CPU_KERNELS_REDUCE_FOLD_H
#define PLUGIN_CPU_KERNELS_REDUCE_FOLD_H

#include "plugin_cpu/isa.h"

enum fold_kind { FOLD_SUM, FOLD_SQUARES, FOLD_PRODUCT, FOLD_MAX, FOLD_MIN, FOLD_KIND_COUNT };

/* totals[row][column] takes in from[row * row_stride + column * stride + k * run_stride] for k below `run`. */
struct fold {
    const float *from;
    float *totals;
    int64_t rows, width, run;
    int64_t row_stride, stride, run_stride;
    int64_t totals_stride; /* at least the width, in whole vectors */
    bool is_first;         /* the totals hold nothing yet */
};

typedef void fold_function(const struct fold *fold);

struct fold_kernels {
    fold_function *across[FOLD_KIND_COUNT]; /* a vector holds several totals; `stride` must be 1 */
    fold_function *along[FOLD_KIND_COUNT];  /* a vector holds a piece of one run */
};

DECLARE_PER_ISA(fold_kernels);

#endif
