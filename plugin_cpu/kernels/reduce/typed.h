/* Sums, products and extremes of elements of several types, for reductions, scans and scatters. Integers wrap, and a
 * NaN is both the least and the greatest. */
#ifndef PLUGIN_CPU_KERNELS_REDUCE_TYPED_H
#define PLUGIN_CPU_KERNELS_REDUCE_TYPED_H

#include "plugin_cpu/isa.h"

/* In the order of a scatter's reductions, after "none". */
enum typed_operation { TYPED_ADD, TYPED_MULTIPLY, TYPED_MIN, TYPED_MAX, TYPED_OPERATION_COUNT };

enum typed_kind { TYPED_FLOAT32, TYPED_INT32, TYPED_INT64, TYPED_UINT8, TYPED_KIND_COUNT };

/* totals[i] takes in from[i * stride + k * run_stride] for k below `run`. */
struct typed_fold {
    void *totals;
    const void *from;
    int64_t count, stride, run, run_stride;
    bool is_first;       /* the totals hold nothing yet */
    const float *shifts; /* one for each total, for sum_exponentials */
};

typedef void typed_fold_function(const struct typed_fold *fold);

struct typed_functions {
    /* `to` may be `a`. */
    void (*combine)(void *to, const void *a, const void *b, int64_t count);
    /* to[offsets[i]] takes in from[i], in order. */
    void (*combine_at)(void *to, const int64_t *offsets, const void *from, int64_t count);
    typed_fold_function *fold;
};

struct typed_kernels {
    struct typed_functions of[TYPED_KIND_COUNT][TYPED_OPERATION_COUNT];
    typed_fold_function *sum_widened;      /* int32 into int64 */
    typed_fold_function *sum_exponentials; /* of float32 minus the shift, which none exceeds */
};

DECLARE_PER_ISA(typed_kernels);

/* TYPED_KIND_COUNT if there is none. Bools count as bytes where that keeps them 0 or 1. */
static inline enum typed_kind typed_kind_of(restride_type type, enum typed_operation operation)
{
    switch (type) {
    case RESTRIDE_FLOAT32:
        return TYPED_FLOAT32;
    case RESTRIDE_INT32:
        return TYPED_INT32;
    case RESTRIDE_INT64:
        return TYPED_INT64;
    default:
        return type == RESTRIDE_UINT8 || (type == RESTRIDE_BOOL && operation != TYPED_ADD) ? TYPED_UINT8
                                                                                           : TYPED_KIND_COUNT;
    }
}

#endif
