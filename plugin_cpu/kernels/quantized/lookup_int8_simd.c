/* Passes bytes through a table of 256. */
#include "plugin_cpu/kernels/quantized/byte_chain.h"

#include "plugin_cpu/simd/dot.h"

#define FOR_EACH_VECTOR(rows, look_up)                                                                                 \
    for (int64_t row = 0; row < (rows).rows; row++)                                                                    \
        for (int64_t i = 0; i < (rows).width; i += BYTE_LANES) {                                                       \
            const bvec x = bvec_load_up_to((rows).from + row * (rows).from_stride + i, (rows).width - i);              \
            bvec_store_up_to((rows).to + row * (rows).to_stride + i, (bvec)(look_up), (rows).width - i);               \
        }

#if defined(SIMD_AVX2) || defined(SIMD_AVX512)

enum { PIECE = 16, PIECES_IN_HALF = TABLE_BYTES / 2 / PIECE };

/* A shuffle reads 16 entries, and gives 0 for a negative index. So each piece holds its XOR with the one before, and an
 * index that drops by 16 from piece to piece collects them up to its own. */
ALWAYS_INLINE bvec through_pieces(const ivec pieces[2][PIECES_IN_HALF], bvec x)
{
    ivec halves[2] = {0};
    bvec index = x & INT8_MAX;
    UNROLL
    for (int piece = 0; piece < PIECES_IN_HALF; piece++, index -= PIECE) {
        halves[0] ^= X86(shuffle_epi8, pieces[0][piece], index);
        halves[1] ^= X86(shuffle_epi8, pieces[1][piece], index);
    }
    const ivec is_low = (ivec)(x <= INT8_MAX);
    return (bvec)((halves[0] & is_low) | (halves[1] & ~is_low));
}

static void look_up_by_shuffles(const uint8_t *table, const struct byte_rows rows)
{
    ivec pieces[2][PIECES_IN_HALF];
    for (int half = 0; half < 2; half++) {
        ivec previous = {0};
        for (int piece = 0; piece < PIECES_IN_HALF; piece++, table += PIECE) {
            const __m128i entries = _mm_load_si128((const void *)table);
#if defined(SIMD_AVX512)
            const ivec repeated = (ivec)_mm512_broadcast_i32x4(entries);
#else
            const ivec repeated = (ivec)_mm256_broadcastsi128_si256(entries);
#endif
            pieces[half][piece] = repeated ^ previous;
            previous = repeated;
        }
    }
    FOR_EACH_VECTOR(rows, through_pieces((const ivec(*)[PIECES_IN_HALF])pieces, x))
}

#endif

#if defined(SIMD_AVX512_VNNI)

/* All processors with VNNI but the first generation have VBMI too. */
__attribute__((target("avx512vbmi"))) static void look_up_by_permutes(const uint8_t *table, const struct byte_rows rows)
{
    const __m512i *from = (const void *)table, quarters[] = {from[0], from[1], from[2], from[3]};
    FOR_EACH_VECTOR(rows, _mm512_mask_blend_epi8(_mm512_movepi8_mask((__m512i)x),
                                                 _mm512_permutex2var_epi8(quarters[0], (__m512i)x, quarters[1]),
                                                 _mm512_permutex2var_epi8(quarters[2], (__m512i)x, quarters[3])))
}

#endif

static void look_up(const uint8_t *table, const struct byte_rows *given)
{
    const struct byte_rows rows = *given;
#if defined(SIMD_AVX512_VNNI)
    (__builtin_cpu_supports("avx512vbmi") ? look_up_by_permutes : look_up_by_shuffles)(table, rows);
#elif defined(SIMD_AVX2) || defined(SIMD_AVX512)
    look_up_by_shuffles(table, rows);
#elif defined(SIMD_NEON)
    const uint8x16x4_t a = vld1q_u8_x4(table), b = vld1q_u8_x4(table + 64), c = vld1q_u8_x4(table + 128);
    const uint8x16x4_t d = vld1q_u8_x4(table + 192);
    FOR_EACH_VECTOR(rows, vqtbx4q_u8(vqtbx4q_u8(vqtbx4q_u8(vqtbl4q_u8(a, x), b, x - 64), c, x - 128), d, x - 192))
#else
    for (int64_t row = 0; row < rows.rows; row++)
        for (int64_t i = 0; i < rows.width; i++)
            rows.to[row * rows.to_stride + i] = table[rows.from[row * rows.from_stride + i]];
#endif
}

const struct lookup_kernels PER_EXTENSION(lookup_kernels) = {look_up};
