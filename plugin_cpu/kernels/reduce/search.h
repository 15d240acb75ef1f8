/* Finding where along an axis the greatest element is. The first of equals wins, and a NaN beats every number. */
#ifndef PLUGIN_CPU_KERNELS_REDUCE_SEARCH_H
#define PLUGIN_CPU_KERNELS_REDUCE_SEARCH_H

#include "plugin_cpu/kernels/nest.h"
#include "plugin_cpu/kernels/pointwise/program.h"

enum { SEARCH_WIDTH = 1024, SEARCH_ROWS = 8 };

struct search {
    struct pointwise_program program; /* runs on the elements first */
    struct nest_set kept;             /* of the input and the output */
    int64_t count, stride;            /* of the axis */
    bool is_backward;                 /* for the last of equals */
    float sign;                       /* -1 for the least element */
    float low, high;                  /* a clip after the sign, which the search across gets almost free */
};

struct search_scratch {
    float best[SEARCH_WIDTH];
    float places[SEARCH_WIDTH]; /* the bits of integers */
    float rows[SEARCH_ROWS * SEARCH_WIDTH];
};

struct search_kernels {
    restride_item_function across; /* a vector holds several searches; tiles are at most SEARCH_WIDTH wide */
    restride_item_function along;  /* a vector holds a piece of the axis, which must be contiguous */
};

DECLARE_PER_ISA(search_kernels);

#endif
