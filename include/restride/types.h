/* Types that the host API, the plugin ABI and custom operators share. */
#ifndef RESTRIDE_TYPES_H
#define RESTRIDE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define RESTRIDE_API __attribute__((visibility("default")))
#else
#define RESTRIDE_API
#endif

#define RESTRIDE_MAX_RANK 12

typedef enum restride_status {
    RESTRIDE_OK = 0,
    RESTRIDE_INVALID_ARGUMENT = 1,
    RESTRIDE_INVALID_MODEL = 2,
    RESTRIDE_UNSUPPORTED = 3,
    RESTRIDE_IO_ERROR = 4,
    RESTRIDE_OUT_OF_MEMORY = 5,
    RESTRIDE_LIMIT_EXCEEDED = 6,
    RESTRIDE_INTERNAL_ERROR = 7,
    RESTRIDE_CANCELLED = 8,
} restride_status;

/* Numbered as in ONNX. */
typedef enum restride_type {
    RESTRIDE_UNDEFINED = 0,
    RESTRIDE_FLOAT32 = 1,
    RESTRIDE_UINT8 = 2,
    RESTRIDE_INT8 = 3,
    RESTRIDE_UINT16 = 4,
    RESTRIDE_INT16 = 5,
    RESTRIDE_INT32 = 6,
    RESTRIDE_INT64 = 7,
    RESTRIDE_STRING = 8, /* a `const char *` to UTF-8 that ends in a zero byte; NULL is the empty string */
    RESTRIDE_BOOL = 9,
    RESTRIDE_FLOAT16 = 10,
    RESTRIDE_FLOAT64 = 11,
    RESTRIDE_UINT32 = 12,
    RESTRIDE_UINT64 = 13,
    RESTRIDE_BFLOAT16 = 16,
    RESTRIDE_FLOAT8E4M3FN = 17,
    RESTRIDE_FLOAT8E4M3FNUZ = 18,
    RESTRIDE_FLOAT8E5M2 = 19,
    RESTRIDE_FLOAT8E5M2FNUZ = 20,
    RESTRIDE_FLOAT8E8M0 = 24,
    /* These are packed as in ONNX, with the first element in the lowest bits, and are always dense. */
    RESTRIDE_UINT4 = 21,
    RESTRIDE_INT4 = 22,
    RESTRIDE_FLOAT4E2M1 = 23,
    RESTRIDE_UINT2 = 25,
    RESTRIDE_INT2 = 26,
    RESTRIDE_FLOAT6E2M3 = 27,
    RESTRIDE_FLOAT6E3M2 = 28,
} restride_type;

/* Of one element; 0 for a number that is no type. It is inline so that plugins and extensions need not link. */
static inline size_t restride_type_bits(restride_type type)
{
    switch (type) {
    case RESTRIDE_INT64:
    case RESTRIDE_UINT64:
    case RESTRIDE_FLOAT64:
    case RESTRIDE_STRING:
        return 64;
    case RESTRIDE_FLOAT32:
    case RESTRIDE_INT32:
    case RESTRIDE_UINT32:
        return 32;
    case RESTRIDE_FLOAT16:
    case RESTRIDE_BFLOAT16:
    case RESTRIDE_INT16:
    case RESTRIDE_UINT16:
        return 16;
    case RESTRIDE_INT8:
    case RESTRIDE_UINT8:
    case RESTRIDE_BOOL:
    case RESTRIDE_FLOAT8E4M3FN:
    case RESTRIDE_FLOAT8E4M3FNUZ:
    case RESTRIDE_FLOAT8E5M2:
    case RESTRIDE_FLOAT8E5M2FNUZ:
    case RESTRIDE_FLOAT8E8M0:
        return 8;
    case RESTRIDE_FLOAT6E2M3:
    case RESTRIDE_FLOAT6E3M2:
        return 6;
    case RESTRIDE_INT4:
    case RESTRIDE_UINT4:
    case RESTRIDE_FLOAT4E2M1:
        return 4;
    case RESTRIDE_INT2:
    case RESTRIDE_UINT2:
        return 2;
    default:
        return 0;
    }
}

/* What a value holds. The two bits combine. */
typedef enum restride_container {
    RESTRIDE_TENSOR = 0,
    RESTRIDE_SEQUENCE = 1, /* any number of tensors of one type */
    RESTRIDE_OPTIONAL = 2, /* a tensor, or nothing */
    RESTRIDE_OPTIONAL_SEQUENCE = 3,
} restride_container;

/* Where the channels (axis 1) of a tensor lie in memory. Shapes stay logical (NCHW) in every layout. */
typedef enum restride_layout {
    RESTRIDE_LAYOUT_AUTO = 0,
    RESTRIDE_LAYOUT_PLANAR = 1,        /* NCHW: row-major, at any rank */
    RESTRIDE_LAYOUT_CHANNELS_LAST = 2, /* NHWC */
    RESTRIDE_LAYOUT_BLOCKED8 = 3,      /* nChw8c */
    RESTRIDE_LAYOUT_BLOCKED16 = 4,     /* nChw16c */
} restride_layout;

typedef struct restride_shape {
    int32_t rank;
    int64_t dims[RESTRIDE_MAX_RANK];
} restride_shape;

/* Where the elements of a tensor lie, relative to its first one. Strides count elements and may be zero or negative.
 *
 * With `block` at 0, element (i0, i1, ...) is at the sum of i[k] * strides[k]. Otherwise axis 1 is blocked: with
 * c = i1 + first_lane, it contributes (c / block) * strides[1] + c % block. The lanes that pad the last block hold
 * anything and may belong to another tensor, so they are neither read nor written. */
typedef struct restride_desc {
    restride_type type;
    restride_shape shape;
    int64_t strides[RESTRIDE_MAX_RANK];
    int32_t block;
    int32_t first_lane; /* other than 0 only in the operands of a copy */
} restride_desc;

/* Of the operands of a MatMul or a Conv. Sums are float32 in both. */
typedef enum restride_precision {
    RESTRIDE_PRECISION_F32 = 0,
    RESTRIDE_PRECISION_BF16 = 1,
} restride_precision;

typedef enum restride_attr_kind {
    RESTRIDE_ATTR_INT = 1,
    RESTRIDE_ATTR_FLOAT = 2,
    RESTRIDE_ATTR_TEXT = 3,
    RESTRIDE_ATTR_INTS = 4,
    RESTRIDE_ATTR_FLOATS = 5,
} restride_attr_kind;

typedef struct restride_attr {
    const char *name;
    restride_attr_kind kind;
    int64_t integer;     /* INT; for a TEXT from a fixed list of choices, its position in that list */
    float real;          /* FLOAT */
    const char *text;    /* TEXT */
    size_t count;        /* INTS, FLOATS */
    const int64_t *ints; /* INTS */
    const float *floats; /* FLOATS */
} restride_attr;

typedef struct restride_attrs {
    const restride_attr *items;
    size_t count;
} restride_attrs;

/* How the threads are dealt out among streams, where the number of streams is not given. */
typedef enum restride_hint {
    RESTRIDE_HINT_NONE = 0,       /* one stream has them all */
    RESTRIDE_HINT_LATENCY = 1,    /* one stream, within one NUMA node */
    RESTRIDE_HINT_THROUGHPUT = 2, /* as many streams as give the most inferences */
} restride_hint;

/* A host's own threads, in place of the library's. */
typedef struct restride_thread_pool {
    size_t struct_size;
    void *context;
    int32_t threads; /* how many calls of `work` it can have under way at once */
    /* Calls work(argument, index) once for each index below `count`, on any threads and in any order, and returns when
     * all have. The calls never wait for each other. Several threads may be in here at once. */
    void (*parallel_for)(void *context, size_t count, void (*work)(void *argument, size_t index), void *argument);
} restride_thread_pool;

#endif
