/* Vectors from and to float16 and bfloat16 in memory. Narrowing rounds to the nearest, ties to even. */
#ifndef PLUGIN_CPU_SIMD_HALF_FLOATS_H
#define PLUGIN_CPU_SIMD_HALF_FLOATS_H

#include "plugin_cpu/simd/math.h"

typedef uint16_t halves __attribute__((vector_size(2 * LANES), aligned(2), may_alias));

ALWAYS_INLINE uvec load_halves(const uint16_t *from)
{
    return __builtin_convertvector(*(const halves *)from, uvec);
}

ALWAYS_INLINE void store_halves(uint16_t *to, uvec codes)
{
    *(halves *)to = __builtin_convertvector(codes, halves);
}

ALWAYS_INLINE uvec uvec_select(ivec mask, uvec yes, uvec no)
{
    return (yes & (uvec)mask) | (no & ~(uvec)mask);
}

ALWAYS_INLINE vec vec_load_bfloat16(const uint16_t *from)
{
    return (vec)(load_halves(from) << 16);
}

ALWAYS_INLINE void vec_store_bfloat16(uint16_t *to, vec v)
{
    const uvec bits = (uvec)v;
    store_halves(to, uvec_select(vec_is_nan(v), bits | 0x400000, bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

ALWAYS_INLINE vec vec_load_float16(const uint16_t *from)
{
#if defined(SIMD_AVX512)
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)from));
#elif defined(SIMD_AVX2)
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from));
#elif defined(SIMD_NEON)
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
#else
    const uint32_t bias_difference = (127 - 15) << 23;
    const uvec codes = load_halves(from);
    const ivec magnitude = (ivec)(codes & 0x7fff);
    const uvec normal = ((uvec)magnitude << 13) + bias_difference + ((uvec)(magnitude >= 0x7c00) & bias_difference);
    const vec denormal = __builtin_convertvector(magnitude, vec) * 0x1p-24F;
    return (vec)(uvec_select(magnitude < 0x400, (uvec)denormal, normal) | (codes & 0x8000) << 16);
#endif
}

ALWAYS_INLINE void vec_store_float16(uint16_t *to, vec v)
{
#if defined(SIMD_AVX512)
    _mm256_storeu_si256((__m256i *)to, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
#elif defined(SIMD_AVX2)
    _mm_storeu_si128((__m128i *)to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
#elif defined(SIMD_NEON)
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(v)));
#else
    const uint32_t bias_difference = (127 - 15) << 23;
    const vec size = vec_abs(v);
    const uvec bits = (uvec)size;
    const uvec normal = (bits - bias_difference + 0xfff + (bits >> 13 & 1)) >> 13;
    /* The last place of 0.5 is that of float16's denormals, so the sum does the rounding. */
    const uvec denormal = (uvec)(size + 0.5F) & 0x7ff;
    const uvec special = ((uvec)vec_is_nan(v) & 0x200) | 0x7c00;
    const uvec magnitude = uvec_select(size < 0x1p16F, uvec_select(size < 0x1p-14F, denormal, normal), special);
    store_halves(to, magnitude | ((uvec)v >> 16 & 0x8000));
#endif
}

#endif
