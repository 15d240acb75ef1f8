/* Packs a matrix of floats with any strides into panels. For float_simd.c. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_PACK_H
#define PLUGIN_CPU_KERNELS_GEMM_PACK_H

#include "plugin_cpu/kernels/gemm/tile.h"
#include "plugin_cpu/simd/transpose.h"

#include <math.h>

/* Counts through the rows of a panel in the order of the source's depth. */
struct row_cursor {
    int64_t tap, channel;
    int64_t taps, channels;
};

ALWAYS_INLINE int64_t next_row(struct row_cursor *cursor)
{
    const int64_t row = cursor->tap * cursor->channels + cursor->channel;
    if (++cursor->tap == cursor->taps) {
        cursor->tap = 0;
        cursor->channel++;
    }
    return row * PANEL;
}

ALWAYS_INLINE void store_weights(const enum gemm_type type, void *panel, int64_t index, vec weights)
{
    if (type == GEMM_FLOAT32)
        vec_store((float *)panel + index, weights);
    else if (type == GEMM_FLOAT16)
        vec_store_float16((uint16_t *)panel + index, weights);
    else
        vec_store_bfloat16((uint16_t *)panel + index, weights);
}

/* One vector's width of a panel, from `count` columns (perhaps none) that start at `from`. */
ALWAYS_INLINE void pack_lanes(const enum gemm_type type, const struct pack_source *source, const float *from,
                              int64_t count, void *to)
{
    struct row_cursor cursor = {.taps = source->taps, .channels = source->depth / source->taps};
    int64_t k = 0;
    if (source->column_stride == 1 && count > 0)
        for (; k < source->depth; k++)
            store_weights(type, to, next_row(&cursor), vec_load_up_to(from + k * source->depth_stride, count));
    for (; source->depth_stride == 1 && count >= LANES && k + LANES <= source->depth; k += LANES) {
        vec rows[LANES];
        vec_load_transposed(rows, from + k, source->column_stride);
        UNROLL
        for (int i = 0; i < LANES; i++)
            store_weights(type, to, next_row(&cursor), rows[i]);
    }
    for (; k < source->depth; k++) {
        float row[LANES] = {0};
        for (int64_t lane = 0; lane < min_i64(LANES, count); lane++)
            row[lane] = from[k * source->depth_stride + lane * source->column_stride];
        store_weights(type, to, next_row(&cursor), vec_load(row));
    }
}

ALWAYS_INLINE void pack_panels(const enum gemm_type type, const struct pack_source *source, char *panels,
                               int64_t panel_bytes)
{
    const float *data = source->data;
    for (int64_t column = 0; column < round_up(source->columns, PANEL); column += LANES) {
        const int64_t count = source->columns - column;
        pack_lanes(type, source, count > 0 ? data + column * source->column_stride : data, count,
                   panels + column / PANEL * panel_bytes + column % PANEL * WEIGHT_BYTES(type));
    }
}

static inline bool flush_subnormals(float *data, int64_t count)
{
    const int32_t exponent_bits = 0x7f800000;
    ivec has_special = {0};
    for (int64_t i = 0; i < count; i += LANES) {
        const ivec bits = (ivec)vec_load_up_to(data + i, count - i);
        has_special |= (bits & exponent_bits) == exponent_bits;
        vec_store_up_to(data + i, (vec)(bits & ((bits & exponent_bits) != 0)), count - i);
    }
    return !vec_any(has_special);
}

static inline float largest_magnitude(enum gemm_type type, const void *data, int64_t count)
{
    vec largest = vec_zero();
    ivec has_nan = {0};
    for (int64_t i = 0; i < count; i += LANES) {
        const vec weights = load_weights(type, address_of(data, i, WEIGHT_BYTES(type)), 0);
        largest = vec_max(largest, vec_abs(weights));
        has_nan |= vec_is_nan(weights);
    }
    return vec_any(has_nan) ? INFINITY : vec_max_lanes(largest);
}

#endif
