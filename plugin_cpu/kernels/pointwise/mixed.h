/* Elementwise operations that are not from float32 to float32, on contiguous spans. */
#ifndef PLUGIN_CPU_KERNELS_POINTWISE_MIXED_H
#define PLUGIN_CPU_KERNELS_POINTWISE_MIXED_H

#include "plugin_cpu/isa.h"

enum span_type {
    SPAN_FLOAT32,
    SPAN_INT32,
    SPAN_INT64,
    SPAN_BOOL,
    SPAN_UINT8,
    SPAN_INT8,
    SPAN_FLOAT16,
    SPAN_BFLOAT16,
    SPAN_TYPE_COUNT,
};

enum span_op {
    SPAN_EQUAL,
    SPAN_LESS,
    SPAN_LESS_OR_EQUAL,
    SPAN_GREATER,
    SPAN_GREATER_OR_EQUAL,
    SPAN_IS_NAN,
    SPAN_ADD,
    SPAN_SUB,
    SPAN_MUL,
    SPAN_MIN,
    SPAN_MAX,
    SPAN_CLIP,
    SPAN_NEG,
    SPAN_ABS,
    SPAN_AND,
    SPAN_OR,
    SPAN_XOR,
    SPAN_NOT,
    SPAN_SHIFT_LEFT,
    SPAN_SHIFT_RIGHT,
    /* The divisor must be above 0. */
    SPAN_DIV,
    SPAN_MOD,
    SPAN_TRUNCATED_MOD,
    SPAN_OP_COUNT,
};

/* The result overlaps no input. */
typedef void span_function(const void *const *inputs, void *result, int64_t count);

/* NULL where there is none. */
struct mixed_kernels {
    span_function *cast[SPAN_TYPE_COUNT][SPAN_TYPE_COUNT];  /* from, to */
    span_function *compute[SPAN_TYPE_COUNT][SPAN_OP_COUNT]; /* by the type of the inputs */
    span_function *where[sizeof(int64_t) + 1];              /* by the size of an element */
};

DECLARE_PER_ISA(mixed_kernels);

#endif
