/* Copying one tile of a nest. */
#ifndef PLUGIN_CPU_KERNELS_COPY_TILES_H
#define PLUGIN_CPU_KERNELS_COPY_TILES_H

#include "plugin_cpu/isa.h"

enum copy_method {
    COPY_RUNS,       /* rows are contiguous on both sides */
    COPY_STREAMING,  /* the same, past the caches */
    COPY_TRANSPOSED, /* of 4-byte elements: rows are contiguous in the destination, and columns in the source */
    COPY_TRANSPOSED_BYTES,
    COPY_ELEMENTS,
    COPY_METHOD_COUNT,
};

/* Strides are in bytes. */
struct copy_tile {
    const char *from;
    char *to;
    int64_t rows, width, element_bytes;
    int64_t from_row_stride, to_row_stride;
    int64_t from_stride, to_stride;
};

typedef void copy_function(const struct copy_tile *tile);

struct copy_kernels {
    copy_function *copy[COPY_METHOD_COUNT];
    /* Makes what was streamed visible to other threads. */
    void (*end_streaming)(void);
};

DECLARE_PER_ISA(copy_kernels);

#endif
