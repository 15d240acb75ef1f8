/* A machine profile: what one core takes for each kind of work that kernels count, and the sizes of its caches. */
#ifndef PLUGIN_CPU_MACHINE_H
#define PLUGIN_CPU_MACHINE_H

#include "base/text.h"

/* Vectors have the width of the instruction set in use. */
enum count {
    MULTIPLY_ADDS,          /* of float32 vectors, in a micro-kernel */
    INTEGER_MULTIPLY_ADDS,  /* of bytes, each giving a vector of int32 sums */
    BFLOAT16_MULTIPLY_ADDS, /* instructions that add products of bfloat16 to a vector of sums */
    TILE_MULTIPLIES,        /* of AMX: 16 rows of 64 bytes, times 16 columns */
    VECTOR_OPERATIONS,      /* any other simple one: an add, a load, a shuffle */
    DIVISIONS,              /* or square roots, of vectors */
    SCALAR_OPERATIONS,
    STRIDED_ACCESSES,    /* single elements moved to or from a place of their own */
    TRANSFORMED_WEIGHTS, /* vectors that Winograd's transform passes to a micro-kernel through the cache */
    CALLS,               /* of a GEMM, with its setting up */
    L2_BYTES,            /* of activations, read or written, by the level that holds them all */
    L3_BYTES,
    MEMORY_BYTES,
    STREAMED_BYTES, /* of weights, which are rarely still in a cache from the last run */
    BARRIERS,       /* handing a task to the threads and waiting for its end */
    COUNT_KINDS,
};

struct machine {
    char name[256];            /* of a built-in profile, or the path of a file */
    size_t l2_bytes, l3_bytes; /* a core's own, and all that it can reach */
    double nanoseconds[COUNT_KINDS];
};

/* `choice` is a built-in profile's name or a file's path. NULL or "auto" takes the one for this processor. */
restride_status machine_load(const char *choice, struct machine *machine);

/* Appends the lines of a file that machine_load reads. */
void machine_write(const struct machine *machine, struct text *text);

#endif
