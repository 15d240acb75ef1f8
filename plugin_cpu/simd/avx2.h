/* AVX2 with FMA. Include simd.h, which describes these functions. */
#ifndef PLUGIN_CPU_SIMD_AVX2_H
#define PLUGIN_CPU_SIMD_AVX2_H

#include <immintrin.h>

#define VECTOR_REGISTERS 16
#define PER_ISA(name) name##_avx2

#define vec_splat(x) ((vec)_mm256_set1_ps(x))
#define vec_fma _mm256_fmadd_ps
#define vec_max _mm256_max_ps
#define vec_min _mm256_min_ps
#define vec_sqrt _mm256_sqrt_ps
#define vec_rsqrt_estimate _mm256_rsqrt_ps
#define vec_floor(v) _mm256_round_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)
#define vec_ceil(v) _mm256_round_ps(v, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC)
#define vec_round(v) _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)
#define vec_stream _mm256_stream_ps
#define vec_stream_fence _mm_sfence

ALWAYS_INLINE vec vec_load_first(const float *from, int count)
{
    return _mm256_maskload_ps(from, (__m256i)((ivec){0, 1, 2, 3, 4, 5, 6, 7} < count));
}

/* A masked store takes tens of cycles on AMD's cores. */
ALWAYS_INLINE void vec_store_first(float *to, vec v, int count)
{
    if (count == LANES) {
        _mm256_storeu_ps(to, v);
        return;
    }
    __m128 part = _mm256_castps256_ps128(v);
    if (count & 4) {
        _mm_storeu_ps(to, part);
        part = _mm256_extractf128_ps(v, 1);
        to += 4;
    }
    if (count & 2) {
        _mm_storeu_si64(to, _mm_castps_si128(part));
        part = _mm_movehl_ps(part, part);
        to += 2;
    }
    if (count & 1)
        _mm_store_ss(to, part);
}

ALWAYS_INLINE vec vec_select(ivec mask, vec yes, vec no)
{
    return _mm256_blendv_ps(no, yes, (vec)mask);
}

ALWAYS_INLINE bool vec_any(ivec mask)
{
    return _mm256_movemask_ps((vec)mask) != 0;
}

ALWAYS_INLINE vec vec_permute(vec v, ivec lanes)
{
    return _mm256_permutevar8x32_ps(v, (__m256i)lanes);
}

ALWAYS_INLINE vec vec_gather(const float *base, ivec offsets)
{
    return _mm256_i32gather_ps(base, (__m256i)offsets, 4);
}

#endif
