/* Elements become int32 keys, of which the greatest is the best. A bar that at least k keys reach is found among the
 * maxima of a few groups, and only the keys that reach it are sorted. */
#ifndef PLUGIN_CPU_KERNELS_TOP_K_TOP_K_H
#define PLUGIN_CPU_KERNELS_TOP_K_TOP_K_H

#include "plugin_cpu/kernels/kernel.h"

/* TopK, and ArgMax and ArgMin of integers. */
offer_function offer_top_k;

/* Each array has room for the whole row, rounded up to this. */
enum { RANKING_GRAIN = 16 };

struct ranking {
    int32_t *keys, *places;
    int32_t *spare_keys, *spare_places;
};

struct ranking_kernels {
    /* From float32 or int32, which may lie in `keys`. A NaN is the best in either direction. */
    void (*make_keys)(const void *from, int64_t count, bool is_float, bool largest, int32_t *keys);
    /* Leaves the places of the best k keys, in order. Of equal keys the earlier is the better. */
    void (*select)(struct ranking *ranking, int64_t count, int64_t k);
    /* Sorts the keys and their places from the best down, and keeps the order of equals. It may swap the arrays. */
    void (*sort)(struct ranking *ranking, int64_t count);
};

DECLARE_PER_ISA(ranking_kernels);

#endif
