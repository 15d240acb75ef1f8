/* Vectors of unsigned bytes. One has as many as four vectors of floats or of int32.
 *
 *   bvec_load_up_to, bvec_store_up_to       as for floats
 *   bvec_store_part(to, v, part, parts, n)  the first n bytes of one of 1, 2 or 4 equal parts
 *   bvec_max(a, b)
 *   bvec_interleave(rows, lanes)            lane i, counted through four vectors, gets byte i of each of four rows
 *   bvec_round(x, rounding)                 four vectors to the nearest bytes; a NaN gives the lowest
 */
#ifndef PLUGIN_CPU_SIMD_BYTES_H
#define PLUGIN_CPU_SIMD_BYTES_H

#include "plugin_cpu/simd/integers.h"

enum { BYTE_LANES = 4 * LANES };

typedef uint8_t bvec __attribute__((vector_size(BYTE_LANES)));

ALWAYS_INLINE bvec bvec_splat(uint8_t x)
{
    return x + (bvec){0};
}

ALWAYS_INLINE bvec bvec_load_up_to(const uint8_t *from, int64_t count)
{
    if (count >= BYTE_LANES)
        return (bvec)ivec_load(from);
#if defined(SIMD_AVX512)
    /* A masked load waits for any store under its whole width, such as that of a narrow row before it. */
    if (count <= 16)
        return (bvec)_mm512_zextsi128_si512(_mm_maskz_loadu_epi8((__mmask16)((1U << count) - 1), from));
    if (count <= 32)
        return (bvec)_mm512_zextsi256_si512(_mm256_maskz_loadu_epi8((__mmask32)((1ULL << count) - 1), from));
    return (bvec)_mm512_maskz_loadu_epi8((1ULL << count) - 1, from);
#else
#if defined(SIMD_AVX2)
    /* Whole words need no trip through the stack, where a wide load would wait for the narrow stores. */
    if (count == 16)
        return (bvec)_mm256_zextsi128_si256(_mm_loadu_si128((const void *)from));
    if (count % 4 == 0)
        return (bvec)_mm256_maskload_epi32((const void *)from, (__m256i)(ivec_iota() < (int32_t)(count / 4)));
#endif
    bvec v = {0};
    copy_few_bytes(&v, from, count);
    return v;
#endif
}

/* Half a vector of bytes, as int16. */
ALWAYS_INLINE short_vec words_load_bytes_up_to(const uint8_t *from, int64_t count)
{
    typedef uint8_t half_bvec __attribute__((vector_size(BYTE_LANES / 2)));
    half_bvec bytes;
    if (count >= BYTE_LANES / 2) {
        memcpy(&bytes, from, sizeof bytes);
    } else {
        const bvec few = bvec_load_up_to(from, count);
        memcpy(&bytes, &few, sizeof bytes);
    }
#if defined(SIMD_AVX512)
    return (short_vec)_mm512_cvtepu8_epi16((__m256i)bytes);
#elif defined(SIMD_AVX2)
    return (short_vec)_mm256_cvtepu8_epi16((__m128i)bytes);
#else
    return __builtin_convertvector(bytes, short_vec);
#endif
}

ALWAYS_INLINE void bvec_store_part(uint8_t *to, bvec v, const int part, const int parts, int64_t count)
{
    const int size = BYTE_LANES / parts;
    if (count >= size) {
        memcpy(to, (const uint8_t *)&v + part * size, (size_t)size);
        return;
    }
#if defined(SIMD_AVX512)
    if (part == 0 && count <= 16)
        _mm_mask_storeu_epi8(to, (__mmask16)((1U << count) - 1), _mm512_castsi512_si128((__m512i)v));
    else if (part == 0 && count <= 32)
        _mm256_mask_storeu_epi8(to, (__mmask32)((1ULL << count) - 1), _mm512_castsi512_si256((__m512i)v));
    else
        _mm512_mask_storeu_epi8((void *)((uintptr_t)to - (uintptr_t)(part * size)),
                                ((1ULL << count) - 1) << part * size, (__m512i)v);
#else
    if (count == size / 2) {
        memcpy(to, (const uint8_t *)&v + part * size, (size_t)size / 2);
        return;
    }
    const bvec spilled = v;
    copy_few_bytes(to, (const uint8_t *)&spilled + part * size, count);
#endif
}

ALWAYS_INLINE void bvec_store_up_to(uint8_t *to, bvec v, int64_t count)
{
    bvec_store_part(to, v, 0, 1, count);
}

#if defined(SIMD_AVX2) || defined(SIMD_AVX512)

/* These instructions work inside each 128 bits, so words change places before or after them. */
enum { SEGMENTS = LANES / 4 };

#if defined(SIMD_AVX512)
#define X86(name, a, b) ((ivec)_mm512_##name((__m512i)(a), (__m512i)(b)))
#else
#define X86(name, a, b) ((ivec)_mm256_##name((__m256i)(a), (__m256i)(b)))
#endif

#define bvec_max(a, b) ((bvec)X86(max_epu8, a, b))

ALWAYS_INLINE void bvec_interleave(const bvec rows[4], ivec lanes[4])
{
    const ivec order = (ivec_iota() & 3) * (int32_t)SEGMENTS + (ivec_iota() >> 2);
    ivec words[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        words[i] = __builtin_constant_p(rows[i][0]) ? (ivec)rows[i] : (ivec)vec_permute((vec)rows[i], order);
    const ivec low[] = {X86(unpacklo_epi8, words[0], words[1]), X86(unpacklo_epi8, words[2], words[3])};
    const ivec high[] = {X86(unpackhi_epi8, words[0], words[1]), X86(unpackhi_epi8, words[2], words[3])};
    lanes[0] = X86(unpacklo_epi16, low[0], low[1]);
    lanes[1] = X86(unpackhi_epi16, low[0], low[1]);
    lanes[2] = X86(unpacklo_epi16, high[0], high[1]);
    lanes[3] = X86(unpackhi_epi16, high[0], high[1]);
}

struct byte_rounding {
    vec high;
    short_vec zero;
    bvec low, flip;
};

/* For the bytes from `low` to `high`, of which `zero` stands for 0. The result is XORed with `flip`. */
ALWAYS_INLINE struct byte_rounding byte_rounding_of(int32_t zero, int32_t low, int32_t high, uint8_t flip)
{
    return (struct byte_rounding){vec_splat((float)(high - zero)), (int16_t)zero + (short_vec){0},
                                  bvec_splat((uint8_t)low), bvec_splat(flip)};
}

ALWAYS_INLINE bvec bvec_round(const vec x[4], const struct byte_rounding *rounding)
{
    const ivec order = (ivec_iota() & (SEGMENTS - 1)) * 4 + (ivec_iota() >> (SEGMENTS / 2));
    ivec sides[2];
    UNROLL
    for (int i = 0; i < 2; i++)
        sides[i] = X86(adds_epi16,
                       X86(packs_epi32, ivec_nearest(vec_min(rounding->high, x[2 * i])),
                           ivec_nearest(vec_min(rounding->high, x[2 * i + 1]))),
                       rounding->zero);
    const bvec bytes = (bvec)vec_permute((vec)X86(packus_epi16, sides[0], sides[1]), order);
    return bvec_max(bytes, rounding->low) ^ rounding->flip;
}

#else

ALWAYS_INLINE bvec bvec_max(bvec a, bvec b)
{
#if defined(SIMD_NEON)
    return vmaxq_u8(a, b);
#else
    const bvec is_larger = (bvec)(a > b);
    return (a & is_larger) | (b & ~is_larger);
#endif
}

ALWAYS_INLINE void bvec_interleave(const bvec rows[4], ivec lanes[4])
{
#if defined(SIMD_NEON)
    const uint8x16x2_t first = vzipq_u8(rows[0], rows[1]), second = vzipq_u8(rows[2], rows[3]);
    UNROLL
    for (int i = 0; i < 2; i++) {
        lanes[2 * i] = (ivec)vzip1q_u16((uint16x8_t)first.val[i], (uint16x8_t)second.val[i]);
        lanes[2 * i + 1] = (ivec)vzip2q_u16((uint16x8_t)first.val[i], (uint16x8_t)second.val[i]);
    }
#else
    for (int v = 0; v < 4; v++) {
        uvec words = {0};
        for (int i = 0; i < 4; i++)
            words |= (uvec)ivec_load_bytes((const uint8_t *)&rows[i] + v * LANES) << 8 * i;
        lanes[v] = (ivec)words;
    }
#endif
}

struct byte_rounding {
    vec low, high;
    ivec zero;
};

ALWAYS_INLINE struct byte_rounding byte_rounding_of(int32_t zero, int32_t low, int32_t high, uint8_t flip)
{
    return (struct byte_rounding){vec_splat((float)(low - zero)), vec_splat((float)(high - zero)),
                                  ivec_splat(zero + flip)};
}

ALWAYS_INLINE bvec bvec_round(const vec x[4], const struct byte_rounding *rounding)
{
    ivec whole[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        whole[i] = ivec_nearest(vec_min(at_least(x[i], rounding->low), rounding->high)) + rounding->zero;
#if defined(SIMD_NEON)
    return vuzp1q_u8((uint8x16_t)vuzp1q_s16((int16x8_t)whole[0], (int16x8_t)whole[1]),
                     (uint8x16_t)vuzp1q_s16((int16x8_t)whole[2], (int16x8_t)whole[3]));
#else
    bvec bytes = {0};
    for (int i = 0; i < 4; i++)
        ivec_store_bytes((uint8_t *)&bytes + i * LANES, whole[i]);
    return bytes;
#endif
}

#endif

#endif
