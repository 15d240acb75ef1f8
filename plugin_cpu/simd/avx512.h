/* AVX-512 F, VL, DQ and BW. Include simd.h, which describes these functions. */
#ifndef PLUGIN_CPU_SIMD_AVX512_H
#define PLUGIN_CPU_SIMD_AVX512_H

#include <immintrin.h>

#define VECTOR_REGISTERS 32
#define PER_ISA(name) name##_avx512

#define vec_splat(x) ((vec)_mm512_set1_ps(x))
#define vec_fma _mm512_fmadd_ps
#define vec_max _mm512_max_ps
#define vec_min _mm512_min_ps
#define vec_sqrt _mm512_sqrt_ps
#define vec_rsqrt_estimate _mm512_rsqrt14_ps
#define vec_floor(v) _mm512_roundscale_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)
#define vec_ceil(v) _mm512_roundscale_ps(v, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC)
#define vec_round(v) _mm512_roundscale_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)
#define vec_stream _mm512_stream_ps
#define vec_stream_fence _mm_sfence

ALWAYS_INLINE vec vec_load_first(const float *from, int count)
{
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

ALWAYS_INLINE void vec_store_first(float *to, vec v, int count)
{
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), v);
}

ALWAYS_INLINE vec vec_select(ivec mask, vec yes, vec no)
{
    return _mm512_mask_blend_ps(_mm512_movepi32_mask((__m512i)mask), no, yes);
}

ALWAYS_INLINE bool vec_any(ivec mask)
{
    return _mm512_movepi32_mask((__m512i)mask) != 0;
}

ALWAYS_INLINE vec vec_permute(vec v, ivec lanes)
{
    return _mm512_permutexvar_ps((__m512i)lanes, v);
}

ALWAYS_INLINE vec vec_gather(const float *base, ivec offsets)
{
    return _mm512_i32gather_ps((__m512i)offsets, base, 4);
}

#endif
