/* Any processor, through the compiler's vector types. Include simd.h, which describes these functions. */
#ifndef PLUGIN_CPU_SIMD_PORTABLE_H
#define PLUGIN_CPU_SIMD_PORTABLE_H

#include <math.h>

#ifdef SIMD_PORTABLE16
#define VECTOR_REGISTERS 32
#define PER_ISA(name) name##_portable16
/* This build only checks tiles and tails, and inlining its wide vectors everywhere takes minutes to compile. */
#undef UNROLL
#define UNROLL
#undef ALWAYS_INLINE
#define ALWAYS_INLINE static inline
#else
#define VECTOR_REGISTERS 16
#define PER_ISA(name) name##_portable
#endif

#include "plugin_cpu/simd/by_lane.h"

ALWAYS_INLINE vec vec_splat(float x)
{
    return x - (vec){0};
}

ALWAYS_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return a * b + c;
}

ALWAYS_INLINE vec vec_select(ivec mask, vec yes, vec no)
{
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}

ALWAYS_INLINE bool vec_any(ivec mask)
{
    int32_t any = 0;
    for (int lane = 0; lane < LANES; lane++)
        any |= mask[lane];
    return any != 0;
}

ALWAYS_INLINE vec vec_max(vec a, vec b)
{
    return vec_select(a > b, a, b);
}

ALWAYS_INLINE vec vec_min(vec a, vec b)
{
    return vec_select(a < b, a, b);
}

ALWAYS_INLINE vec vec_map(vec v, float (*function)(float))
{
    for (int lane = 0; lane < LANES; lane++)
        v[lane] = function(v[lane]);
    return v;
}

#define vec_sqrt(v) vec_map(v, sqrtf)
#define vec_rsqrt_estimate(v) (1 / vec_sqrt(v))
#define vec_floor(v) vec_map(v, floorf)
#define vec_ceil(v) vec_map(v, ceilf)
#define vec_round(v) vec_map(v, nearbyintf)

#endif
