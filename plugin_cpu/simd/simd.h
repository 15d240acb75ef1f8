/* The vector layer, for files that are compiled once for each instruction set.
 *
 * `vec` and `ivec` are the compiler's vector types, so + - * / and comparisons work on them; a comparison gives an ivec
 * of 0 and -1. Each instruction set's header adds only what the compiler cannot be trusted to find:
 *
 *   LANES, VECTOR_REGISTERS, PER_ISA(name)
 *   vec_splat(x)                     vec_fma(a, b, c) = a * b + c
 *   vec_max(a, b), vec_min(a, b)     b where that is NaN; unspecified where only a is
 *   vec_sqrt, vec_floor, vec_ceil, vec_round (ties to even)
 *   vec_rsqrt_estimate(v)            1 / sqrt(v) to 11 bits or better, for normal numbers
 *   vec_load_first(from, n)          zeros in the other lanes, whose memory is not touched; 0 < n <= LANES
 *   vec_store_first(to, v, n)
 *   vec_select(mask, yes, no)        vec_any(mask)
 *   vec_permute(v, lanes)            vec_gather(base, offsets)
 *   vec_stream(to, v)                past the caches, to an address aligned to the vector; end with vec_stream_fence()
 */
#ifndef PLUGIN_CPU_SIMD_SIMD_H
#define PLUGIN_CPU_SIMD_SIMD_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* gcc keeps a tile in registers only if the loops over it have constant bounds and are unrolled. */
#define UNROLL _Pragma("GCC unroll 32")

#if defined(SIMD_AVX512) || defined(SIMD_PORTABLE16)
#define LANES 16
#elif defined(SIMD_AVX2)
#define LANES 8
#else
#define LANES 4
#endif

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t ivec __attribute__((vector_size(4 * LANES)));
typedef uint32_t uvec __attribute__((vector_size(4 * LANES)));

#if defined(SIMD_AVX512)
#include "plugin_cpu/simd/avx512.h"
#elif defined(SIMD_AVX2)
#include "plugin_cpu/simd/avx2.h"
#elif defined(SIMD_NEON)
#include "plugin_cpu/simd/neon.h"
#else
#include "plugin_cpu/simd/portable.h"
#endif

typedef float unaligned_vec __attribute__((vector_size(4 * LANES), aligned(4)));

ALWAYS_INLINE vec vec_zero(void)
{
    return (vec){0};
}

ALWAYS_INLINE vec vec_load(const float *from)
{
    return *(const unaligned_vec *)from;
}

ALWAYS_INLINE void vec_store(float *to, vec v)
{
    *(unaligned_vec *)to = v;
}

/* A whole vector if `count` reaches that far, and else its first lanes. */
ALWAYS_INLINE vec vec_load_up_to(const float *from, int64_t count)
{
    return count >= LANES ? vec_load(from) : vec_load_first(from, (int)count);
}

ALWAYS_INLINE void vec_store_up_to(float *to, vec v, int64_t count)
{
    if (count >= LANES)
        vec_store(to, v);
    else
        vec_store_first(to, v, (int)count);
}

/* vec_fma for a sum that must stay in its register. Left to itself, gcc moves the sums of a full tile around, spills
 * some, and loads a factor again for each of its uses. */
ALWAYS_INLINE vec vec_accumulate(vec sum, vec a, vec b)
{
#if defined(SIMD_AVX2) || defined(SIMD_AVX512)
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return vec_fma(a, b, sum);
#endif
}

ALWAYS_INLINE vec vec_scaled_sum(float factor, vec scaled, vec added)
{
    return vec_fma(vec_splat(factor), scaled, added);
}

ALWAYS_INLINE vec vec_abs(vec v)
{
    return (vec)((ivec)v & INT32_MAX);
}

ALWAYS_INLINE ivec vec_is_nan(vec v)
{
    return v != v; /* NOLINT(misc-redundant-expression) */
}

/* NaN where either is. */
ALWAYS_INLINE vec vec_max_or_nan(vec a, vec b)
{
    return vec_select(vec_is_nan(a), a, vec_max(a, b));
}

ALWAYS_INLINE vec vec_min_or_nan(vec a, vec b)
{
    return vec_select(vec_is_nan(a), a, vec_min(a, b));
}

/* 0, 1, 2, ... */
ALWAYS_INLINE ivec ivec_iota(void)
{
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    ivec lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    return lanes;
}

ALWAYS_INLINE float vec_sum_lanes(vec v)
{
    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        v += vec_permute(v, ivec_iota() ^ distance);
    return v[0];
}

/* Unspecified if a lane is NaN. */
ALWAYS_INLINE float vec_max_lanes(vec v)
{
    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        v = vec_max(v, vec_permute(v, ivec_iota() ^ distance));
    return v[0];
}

#endif
