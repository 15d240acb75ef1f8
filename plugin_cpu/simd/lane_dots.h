/* The dot products of one vector with a row for each lane. For _simd.c files. */
#ifndef PLUGIN_CPU_SIMD_LANE_DOTS_H
#define PLUGIN_CPU_SIMD_LANE_DOTS_H

#include "base/sizes.h"
#include "plugin_cpu/simd/transpose.h"

/* Adds each row's products to its own vector of sums. The rows past `count` repeat the last. */
ALWAYS_INLINE void add_lane_dots(vec sums[LANES], const float *one, const float *rows, int64_t stride,
                                 const int64_t count, int64_t length)
{
    int64_t k = 0;
    for (; k + LANES <= length; k += LANES) {
        const vec x = vec_load(one + k);
        UNROLL
        for (int i = 0; i < LANES; i++)
            sums[i] = vec_fma(vec_load(rows + min_i64(i, count - 1) * stride + k), x, sums[i]);
    }
    if (k < length) {
        const int rest = (int)(length - k);
        const vec x = vec_load_first(one + k, rest);
        UNROLL
        for (int i = 0; i < LANES; i++)
            sums[i] = vec_fma(vec_load_first(rows + min_i64(i, count - 1) * stride + k, rest), x, sums[i]);
    }
}

/* Lane i gets the total of sums[i]. It overwrites the sums. */
ALWAYS_INLINE vec total_lane_dots(vec sums[LANES])
{
    vec_transpose(sums);
    UNROLL
    for (int half = LANES / 2; half > 0; half /= 2) {
        UNROLL
        for (int i = 0; i < half; i++)
            sums[i] += sums[i + half];
    }
    return sums[0];
}

#endif
