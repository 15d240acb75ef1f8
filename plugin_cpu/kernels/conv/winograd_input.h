/* Winograd's transform of 4 or 6 inputs along one axis. For _simd.c files. */
#ifndef PLUGIN_CPU_KERNELS_CONV_WINOGRAD_INPUT_H
#define PLUGIN_CPU_KERNELS_CONV_WINOGRAD_INPUT_H

#include "plugin_cpu/simd/simd.h"

ALWAYS_INLINE void input_step(const int points, const vec *d, vec *to)
{
    if (points == 4) {
        to[0] = d[0] - d[2];
        to[1] = d[1] + d[2];
        to[2] = d[2] - d[1];
        to[3] = d[3] - d[1];
        return;
    }
    const vec even_1 = vec_scaled_sum(-4, d[2], d[4]);
    const vec odd_1 = vec_scaled_sum(-4, d[1], d[3]);
    const vec even_2 = d[4] - d[2];
    const vec odd_2 = d[3] - d[1];
    to[0] = vec_scaled_sum(4, d[0] - d[2], even_2);
    to[1] = even_1 + odd_1;
    to[2] = even_1 - odd_1;
    to[3] = vec_scaled_sum(2, odd_2, even_2);
    to[4] = vec_scaled_sum(-2, odd_2, even_2);
    to[5] = vec_scaled_sum(-4, odd_2, d[5] - d[3]);
}

#endif
