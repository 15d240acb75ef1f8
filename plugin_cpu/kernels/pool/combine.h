/* What tells a maximum from a sum, for bodies that are instantiated with a constant `is_max`. */
#ifndef PLUGIN_CPU_KERNELS_POOL_COMBINE_H
#define PLUGIN_CPU_KERNELS_POOL_COMBINE_H

#include "plugin_cpu/simd/simd.h"

#include <math.h>

/* A NaN wins a maximum. The instruction of x86 may drop one, and keeping it would take three. But it then raises the
 * flag of an invalid operation, so a kernel watches that, and calls pool_spread_nans() if it rose. */
#if defined(SIMD_AVX2) || defined(SIMD_AVX512)

#define pool_max vec_max

/* Returns what the flag was. */
ALWAYS_INLINE bool swap_invalid_flag(bool is_raised)
{
    unsigned state;
    __asm__ volatile("vstmxcsr %0" : "=m"(state) : : "memory");
    const bool was_raised = state & _MM_EXCEPT_INVALID;
    state ^= _MM_EXCEPT_INVALID;
    if (was_raised != is_raised)
        __asm__ volatile("vldmxcsr %0" : : "m"(state) : "memory");
    return was_raised;
}

#else

#ifdef SIMD_NEON
#define pool_max vec_max
#else
#define pool_max vec_max_or_nan
#endif

ALWAYS_INLINE bool swap_invalid_flag(bool is_raised)
{
    (void)is_raised;
    return false;
}

#endif

ALWAYS_INLINE vec pool_combine(bool is_max, vec a, vec b)
{
    if (is_max)
        return pool_max(a, b);
    return a + b;
}

ALWAYS_INLINE float pool_combine_lanes(bool is_max, vec v)
{
    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        v = pool_combine(is_max, v, vec_permute(v, ivec_iota() ^ distance));
    return v[0];
}

/* What padding counts as. */
ALWAYS_INLINE vec pool_neutral(bool is_max)
{
    return vec_splat(is_max ? -INFINITY : 0.0F);
}

#endif
