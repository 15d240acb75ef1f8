/* Winograd's transform of 4 or 6 inputs along one axis, and the measures of winograd_guard.h. For _simd.c files. */
#ifndef PLUGIN_CPU_KERNELS_CONV_WINOGRAD_INPUT_H
#define PLUGIN_CPU_KERNELS_CONV_WINOGRAD_INPUT_H

#include "plugin_cpu/kernels/conv/winograd_guard.h"
#include "plugin_cpu/simd/simd.h"

/* Whether some channel of a pixel has at least this energy. The first few channels nearly always settle it. */
ALWAYS_INLINE bool pixel_reaches(const float *pixel, const struct channel_map *map, int64_t channels,
                                 const float *energies, const float slope, float least)
{
    for (int64_t channel = 0; channel < channels; channel += LANES) {
        vec x = vec_load_up_to(pixel + channel_offset(map, channel), channels - channel);
        if (slope != 1)
            x = vec_select(x < 0, x * slope, x);
        if (vec_any(x * x * vec_load(energies + channel) >= least))
            return true;
    }
    return false;
}

ALWAYS_INLINE vec sum_of_squares(const int count, const vec *d)
{
    vec sum = d[0] * d[0];
    UNROLL
    for (int i = 1; i < count; i++)
        sum = vec_fma(d[i], d[i], sum);
    return sum;
}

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
