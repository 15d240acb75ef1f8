/* Small integers in the lanes of an ivec. A pair is a lane that holds two int16.
 *
 *   ivec_load_bytes(from)            LANES unsigned bytes
 *   ivec_store_bytes(to, v)          the low byte of each lane
 *   ivec_dot_pairs(sum, a, b)        adds both products of each lane's pairs, exactly; the sum wraps
 *   ivec_dot_bytes(sum, a, b)        adds a lane's four products of unsigned `a` and signed `b`; unspecified unless the
 *                                    first two together fit an int16, and so do the last two
 *   ivec_multiply_byte_pairs(a, b)   the first half of that: the sums of two products, as pairs
 *   ivec_add_byte_pairs(sum, a, b)   adds those to pairs
 *   ivec_add_pairs(v)                the sum of each lane's pair
 *   ivec_nearest(v)                  ties to even, for magnitudes below 2^22
 */
#ifndef PLUGIN_CPU_SIMD_INTEGERS_H
#define PLUGIN_CPU_SIMD_INTEGERS_H

#include "plugin_cpu/simd/simd.h"

typedef int16_t short_vec __attribute__((vector_size(4 * LANES)));
typedef uint16_t ushort_vec __attribute__((vector_size(4 * LANES)));

#if defined(SIMD_AVX512)

#define ivec_load_bytes(from) ((ivec)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)(from))))
#define ivec_store_bytes(to, v) _mm_storeu_si128((void *)(to), _mm512_cvtepi32_epi8((__m512i)(v)))
#define ivec_nearest(v) ((ivec)_mm512_cvtps_epi32(v))
#define SPARE_OPERAND "v"

#elif defined(SIMD_AVX2)

#define ivec_load_bytes(from) ((ivec)_mm256_cvtepu8_epi32(_mm_loadu_si64(from)))
#define ivec_nearest(v) ((ivec)_mm256_cvtps_epi32(v))
/* A full tile leaves no register to spare. */
#define SPARE_OPERAND "m"

ALWAYS_INLINE void ivec_store_bytes(uint8_t *to, ivec v)
{
    const __m256i pieces = _mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi32(0x0c080400));
    _mm_storeu_si64(to, _mm_unpacklo_epi32(_mm256_castsi256_si128(pieces), _mm256_extracti128_si256(pieces, 1)));
}

#else

typedef uint8_t lane_bytes __attribute__((vector_size(LANES)));

ALWAYS_INLINE ivec ivec_load_bytes(const uint8_t *from)
{
    lane_bytes bytes;
    memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, ivec);
}

ALWAYS_INLINE void ivec_store_bytes(uint8_t *to, ivec v)
{
    const lane_bytes bytes = __builtin_convertvector(v, lane_bytes);
    memcpy(to, &bytes, sizeof bytes);
}

/* Beside 1.5 * 2^23 a float's last digit is worth 1, so the addition does the rounding. */
ALWAYS_INLINE ivec ivec_nearest(vec v)
{
    const vec bias = vec_splat(0x1.8p23F);
    return (ivec)(v + bias) - (ivec)bias;
}

#endif

ALWAYS_INLINE ivec ivec_dot_pairs(ivec sum, ivec a, ivec b)
{
#if defined(SIMD_AVX2) || defined(SIMD_AVX512)
    /* As in vec_accumulate, this keeps gcc from spilling the sums of a full tile. */
    ivec products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(a), "vm"(b));
    return sum;
#elif defined(SIMD_NEON)
    return vmlal_s16(vmlal_s16(sum, vmovn_s32(a), vmovn_s32(b)), vshrn_n_s32(a, 16), vshrn_n_s32(b, 16));
#else
    const ivec low = ((ivec)((uvec)a << 16) >> 16) * ((ivec)((uvec)b << 16) >> 16);
    return (ivec)((uvec)sum + (uvec)low + (uvec)((a >> 16) * (b >> 16)));
#endif
}

/* The signed low and high byte of each int16. */
ALWAYS_INLINE short_vec low_bytes(ivec v)
{
    return (short_vec)((ushort_vec)v << 8) >> 8;
}

ALWAYS_INLINE short_vec high_bytes(ivec v)
{
    return (short_vec)v >> 8;
}

#if defined(SIMD_AVX2) || defined(SIMD_AVX512)

static const int16_t pairs_of_ones[32] __attribute__((aligned(64), unused)) = {
    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

ALWAYS_INLINE ivec ivec_multiply_byte_pairs(ivec a, ivec b)
{
    ivec products;
    __asm__("vpmaddubsw %2, %1, %0" : "=v"(products) : "v"(a), "v"(b));
    return products;
}

ALWAYS_INLINE ivec ivec_add_byte_pairs(ivec sum, ivec a, ivec b)
{
    ivec products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(a), "v"(b));
    return sum;
}

ALWAYS_INLINE ivec ivec_add_pairs(ivec v)
{
    __asm__("vpmaddwd %1, %0, %0" : "+v"(v) : SPARE_OPERAND(*(const short_vec *)pairs_of_ones));
    return v;
}

ALWAYS_INLINE ivec ivec_dot_bytes(ivec sum, ivec a, ivec b)
{
    ivec products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+v"(sum), "=&v"(products)
            : "v"(a), "v"(b), SPARE_OPERAND(*(const short_vec *)pairs_of_ones));
    return sum;
}

#else

ALWAYS_INLINE ivec ivec_multiply_byte_pairs(ivec a, ivec b)
{
    return (ivec)(((ushort_vec)a & UINT8_MAX) * (ushort_vec)low_bytes(b) +
                  ((ushort_vec)a >> 8) * (ushort_vec)high_bytes(b));
}

ALWAYS_INLINE ivec ivec_add_byte_pairs(ivec sum, ivec a, ivec b)
{
    return (ivec)((ushort_vec)sum + (ushort_vec)ivec_multiply_byte_pairs(a, b));
}

ALWAYS_INLINE ivec ivec_add_pairs(ivec v)
{
    return ((ivec)((uvec)v << 16) >> 16) + (v >> 16);
}

ALWAYS_INLINE ivec ivec_dot_bytes(ivec sum, ivec a, ivec b)
{
#if defined(SIMD_NEON)
    return vpadalq_s16(sum, (int16x8_t)ivec_multiply_byte_pairs(a, b));
#else
    return (ivec)((uvec)sum + (uvec)ivec_add_pairs(ivec_multiply_byte_pairs(a, b)));
#endif
}

#endif

ALWAYS_INLINE ivec ivec_splat(int32_t x)
{
    return x + (ivec){0};
}

ALWAYS_INLINE ivec ivec_load(const void *from)
{
    ivec v;
    memcpy(&v, from, sizeof v);
    return v;
}

ALWAYS_INLINE void ivec_store(void *to, ivec v)
{
    memcpy(to, &v, sizeof v);
}

ALWAYS_INLINE vec ivec_to_floats(ivec v)
{
    return __builtin_convertvector(v, vec);
}

/* NaN gives the bound on every instruction set. */
ALWAYS_INLINE vec at_least(vec x, vec bound)
{
#if defined(SIMD_NEON)
    return vmaxnmq_f32(x, bound);
#else
    return vec_max(x, bound);
#endif
}

/* Fewer than a vector's, in two moves that may overlap. A call to memcpy would spill every vector register. */
ALWAYS_INLINE void copy_few_bytes(void *to, const void *from, int64_t count)
{
    UNROLL
    for (int size = sizeof(ivec) / 2; size > 0; size /= 2)
        if (count >= size) {
            memcpy(to, from, (size_t)size);
            memcpy((char *)to + count - size, (const char *)from + count - size, (size_t)size);
            return;
        }
}

/* As vec_load_up_to. */
ALWAYS_INLINE ivec ivec_load_bytes_up_to(const uint8_t *from, int64_t count)
{
    if (count >= LANES)
        return ivec_load_bytes(from);
#if defined(SIMD_AVX512)
    return (ivec)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8((__mmask16)((1U << count) - 1), from));
#else
    uint8_t bytes[sizeof(ivec)] = {0};
    copy_few_bytes(bytes, from, count);
    return ivec_load_bytes(bytes);
#endif
}

#endif
