/* Elementwise operations whose operands differ in type, on contiguous spans. */
#ifndef PLUGIN_CPU_KERNELS_POINTWISE_MIXED_H
#define PLUGIN_CPU_KERNELS_POINTWISE_MIXED_H

#include "plugin_cpu/isa.h"

enum cast_type { CAST_FLOAT32, CAST_INT32, CAST_INT64, CAST_BOOL, CAST_TYPE_COUNT };
enum relation { IS_EQUAL, IS_LESS, IS_LESS_OR_EQUAL, IS_GREATER, IS_GREATER_OR_EQUAL, RELATION_COUNT };

/* The result overlaps no input. */
typedef void span_function(const void *const *inputs, void *result, int64_t count);

struct mixed_kernels {
    span_function *cast[CAST_TYPE_COUNT][CAST_TYPE_COUNT]; /* from, to */
    span_function *compare[RELATION_COUNT];                /* float32 */
    span_function *where4, *where8;                        /* by the size of an element */
};

DECLARE_PER_ISA(mixed_kernels);

#endif
