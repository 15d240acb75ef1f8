/* Moving lanes between vectors. */
#ifndef PLUGIN_CPU_SIMD_TRANSPOSE_H
#define PLUGIN_CPU_SIMD_TRANSPOSE_H

#include "plugin_cpu/simd/simd.h"

/* source(lane) says which lane of a, followed by b, goes to each lane of the result. */
#define FOUR_LANES(source, first) source(first), source((first) + 1), source((first) + 2), source((first) + 3)
#if LANES == 4
#define ALL_LANES(source) FOUR_LANES(source, 0)
#elif LANES == 8
#define ALL_LANES(source) FOUR_LANES(source, 0), FOUR_LANES(source, 4)
#else
#define ALL_LANES(source) FOUR_LANES(source, 0), FOUR_LANES(source, 4), FOUR_LANES(source, 8), FOUR_LANES(source, 12)
#endif

#ifdef __clang__
#define VEC_SHUFFLE(a, b, source) __builtin_shufflevector(a, b, ALL_LANES(source))
#else
#define VEC_SHUFFLE(a, b, source) __builtin_shuffle(a, b, (ivec){ALL_LANES(source)})
#endif

#define EVEN_SOURCE(lane) (2 * (lane))
#define ODD_SOURCE(lane) (2 * (lane) + 1)
#define LOW_SOURCE(lane) ((lane) / 2 + (lane) % 2 * LANES)
#define HIGH_SOURCE(lane) (LOW_SOURCE(lane) + LANES / 2)

/* a0 a2 ... b0 b2 ... */
ALWAYS_INLINE vec vec_even_lanes(vec a, vec b)
{
#ifdef SIMD_AVX2
    return (vec)_mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps(a, b, 0x88), 0xd8);
#else
    return VEC_SHUFFLE(a, b, EVEN_SOURCE);
#endif
}

/* a1 a3 ... b1 b3 ... */
ALWAYS_INLINE vec vec_odd_lanes(vec a, vec b)
{
#ifdef SIMD_AVX2
    return (vec)_mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps(a, b, 0xdd), 0xd8);
#else
    return VEC_SHUFFLE(a, b, ODD_SOURCE);
#endif
}

/* The first and the second half of a0 b0 a1 b1 ... */
ALWAYS_INLINE vec vec_interleave_low(vec a, vec b)
{
    return VEC_SHUFFLE(a, b, LOW_SOURCE);
}

ALWAYS_INLINE vec vec_interleave_high(vec a, vec b)
{
    return VEC_SHUFFLE(a, b, HIGH_SOURCE);
}

#ifdef SIMD_AVX2

/* Transposes the 4 by 4 matrix in each half of four vectors. */
ALWAYS_INLINE void vec_transpose_halves(vec rows[4])
{
    const vec low01 = _mm256_unpacklo_ps(rows[0], rows[1]), high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
    const vec low23 = _mm256_unpacklo_ps(rows[2], rows[3]), high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
    rows[0] = _mm256_shuffle_ps(low01, low23, 0x44);
    rows[1] = _mm256_shuffle_ps(low01, low23, 0xee);
    rows[2] = _mm256_shuffle_ps(high01, high23, 0x44);
    rows[3] = _mm256_shuffle_ps(high01, high23, 0xee);
}

ALWAYS_INLINE void vec_transpose(vec rows[LANES])
{
    vec_transpose_halves(rows);
    vec_transpose_halves(rows + 4);
    UNROLL
    for (int i = 0; i < 4; i++) {
        const vec upper = rows[i], lower = rows[i + 4];
        rows[i] = _mm256_insertf128_ps(upper, _mm256_castps256_ps128(lower), 1);
        rows[i + 4] = _mm256_permute2f128_ps(upper, lower, 0x31);
    }
}

/* Loading by halves leaves a third of the shuffles to the load ports. */
ALWAYS_INLINE void vec_load_transposed(vec columns[LANES], const float *from, int64_t row_stride)
{
    UNROLL
    for (int i = 0; i < LANES; i++) {
        const float *upper = from + i % 4 * row_stride + (i & 4);
        columns[i] =
            _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(upper)), _mm_loadu_ps(upper + 4 * row_stride), 1);
    }
    vec_transpose_halves(columns);
    vec_transpose_halves(columns + 4);
}

#else

/* Each round of interleaving moves one bit of the row's number into the lane's. */
ALWAYS_INLINE void vec_transpose(vec rows[LANES])
{
    UNROLL
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        vec mixed[LANES];
        UNROLL
        for (int i = 0; i < LANES; i += 2) {
            mixed[i] = vec_interleave_low(rows[i / 2], rows[(i + LANES) / 2]);
            mixed[i + 1] = vec_interleave_high(rows[i / 2], rows[(i + LANES) / 2]);
        }
        UNROLL
        for (int i = 0; i < LANES; i++)
            rows[i] = mixed[i];
    }
}

/* The columns of a square of LANES rows in memory. */
ALWAYS_INLINE void vec_load_transposed(vec columns[LANES], const float *from, int64_t row_stride)
{
    UNROLL
    for (int i = 0; i < LANES; i++)
        columns[i] = vec_load(from + i * row_stride);
    vec_transpose(columns);
}

#endif

#endif
