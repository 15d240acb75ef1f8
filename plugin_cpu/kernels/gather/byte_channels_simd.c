#include "plugin_cpu/kernels/gather/byte_channels.h"

#include "plugin_cpu/simd/simd.h"

enum { PIXELS_AT_ONCE = 8 };

typedef uint8_t piece __attribute__((vector_size(PIECE_BYTES), aligned(1)));

ALWAYS_INLINE piece shuffled(const uint8_t *window, piece places)
{
#if defined(SIMD_AVX2) || defined(SIMD_AVX512)
    return (piece)_mm_shuffle_epi8(_mm_loadu_si128((const void *)window), (__m128i)places);
#elif defined(SIMD_NEON)
    return vqtbl1q_u8(vld1q_u8(window), places);
#else
    piece bytes;
    for (int i = 0; i < PIECE_BYTES; i++)
        bytes[i] = places[i] == NOT_IN_WINDOW ? 0 : window[places[i]];
    return bytes;
#endif
}

ALWAYS_INLINE void pick_pixels(const int pixels, const struct byte_picks picks, const uint8_t *from, uint8_t *to)
{
    piece results[PIXELS_AT_ONCE] = {0};
    for (const struct byte_window *window = picks.windows; window < picks.windows + picks.window_count; window++) {
        const piece places = *(const piece *)window->places;
        const int64_t piece_offset = window->piece_offset;
        UNROLL
        for (int p = 0; p < pixels; p++)
            results[p] |= shuffled(from + p * picks.from.pixel_stride + window->offset, places);
        if (piece_offset < 0)
            continue;
        UNROLL
        for (int p = 0; p < pixels; p++) {
            *(piece *)(to + p * picks.to.pixel_stride + piece_offset) = results[p];
            results[p] = (piece){0};
        }
    }
}

static restride_status run_pixels(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct byte_picks *picks = state;
    const struct part span = parts_take(&picks->pixels, &item);
    const uint8_t *from = (const uint8_t *)operands[0] + (int64_t)item * picks->from.batch_stride;
    uint8_t *to = (uint8_t *)operands[1] + (int64_t)item * picks->to.batch_stride;
    int64_t pixel = span.first;
    for (; pixel + PIXELS_AT_ONCE <= span.end; pixel += PIXELS_AT_ONCE)
        pick_pixels(PIXELS_AT_ONCE, *picks, from + pixel * picks->from.pixel_stride,
                    to + pixel * picks->to.pixel_stride);
    for (; pixel < span.end; pixel++)
        pick_pixels(1, *picks, from + pixel * picks->from.pixel_stride, to + pixel * picks->to.pixel_stride);
    return RESTRIDE_OK;
}

const struct byte_pick_kernels PER_ISA(byte_pick_kernels) = {run_pixels};
