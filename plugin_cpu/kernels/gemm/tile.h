/* One tile of a GEMM of floats, kept in registers. For _simd.c files. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_TILE_H
#define PLUGIN_CPU_KERNELS_GEMM_TILE_H

#include "plugin_cpu/kernels/gemm/gemm.h"
#include "plugin_cpu/simd/half_floats.h"

enum {
    TILE_VECTORS = VECTOR_REGISTERS / 8,
    TILE_COLUMNS = TILE_VECTORS * LANES,
    /* A single row has registers to spare, and only several panels at once keep the memory busy. */
    ROW_VECTORS = LANES == 16 ? 4 : 8,
    DEPTH_UNROLL = 4,
    /* With AVX-512 a partial vector costs no more than a whole one, and many more tiles end in one. */
    MASKS_ARE_FREE = LANES == 16,
};

extern const struct tile_functions PER_ISA(float_tiles)[TILE_ROWS * TILE_VECTORS];

/* The fields after a descriptor's type. */
#define ON_FLOAT_TILES(bits, step)                                                                                     \
    BUILD_FEATURES, .input_bytes = sizeof(float), .weight_bits = (bits), .lanes = LANES, .tile_rows = TILE_ROWS,       \
                    .tile_columns = TILE_COLUMNS, .depth_step = (step), .tiles = PER_ISA(float_tiles),                 \
                    .final_operations = 5

#define WEIGHT_BYTES(type) ((type) == GEMM_FLOAT32 ? 4 : 2)

ALWAYS_INLINE vec load_weights(const enum gemm_type type, const void *row, int column)
{
    if (type == GEMM_FLOAT32)
        return vec_load((const float *)row + column);
    const uint16_t *from = (const uint16_t *)row + column;
    return type == GEMM_FLOAT16 ? vec_load_float16(from) : vec_load_bfloat16(from);
}

ALWAYS_INLINE void tile_step(const enum gemm_type type, const int rows, const int vectors, vec sums[][ROW_VECTORS],
                             const float *const *a, int64_t offset, const char *b, int64_t panel_bytes)
{
    vec weights[ROW_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++)
        weights[v] = load_weights(type, b + v * LANES / PANEL * panel_bytes, v * LANES % PANEL);
    UNROLL
    for (int r = 0; r < rows; r++) {
        const vec x = vec_splat(a[r][offset]);
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = vec_accumulate(sums[r][v], x, weights[v]);
    }
}

/* Out of line, since few tiles end in a partial vector and there are many instances of the tile. */
static __attribute__((noinline, unused)) void finish_partial_tile(const struct tile_setup *setup, float *c,
                                                                  const float *residual, int last_lanes, int rows,
                                                                  int vectors, const vec *sums)
{
    for (int r = 0; r < rows; r++)
        for (int v = 0; v < vectors; v++) {
            const int lanes = v == vectors - 1 ? last_lanes : LANES;
            vec sum = *sums++;
            if (residual)
                sum += vec_load_up_to(residual + r * setup->residual_row_stride + setup->residual_offsets[v], lanes);
            if (setup->has_low)
                sum = vec_max(vec_splat(setup->low), sum);
            if (setup->has_high)
                sum = vec_min(vec_splat(setup->high), sum);
            vec_store_up_to(c + r * setup->c_row_stride + setup->c_offsets[v], sum, lanes);
        }
}

ALWAYS_INLINE vec load_lanes(const bool is_masked, const float *from, int lanes)
{
    return is_masked ? vec_load_first(from, lanes) : vec_load(from);
}

ALWAYS_INLINE void store_lanes(const bool is_masked, float *to, vec v, int lanes)
{
    if (is_masked)
        vec_store_first(to, v, lanes);
    else
        vec_store(to, v);
}

/* clang-format off */
#define FOR_EACH_SUM UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < vectors; v++)
/* clang-format on */

ALWAYS_INLINE void finish_tile(const int rows, const int vectors, const struct tile_setup *setup,
                               const struct tile *tile, vec sums[][ROW_VECTORS])
{
    const int last_lanes = tile->last_lanes;
    if (!MASKS_ARE_FREE && last_lanes != LANES) {
        vec spilled[TILE_ROWS * TILE_VECTORS];
        FOR_EACH_SUM
        spilled[r * vectors + v] = sums[r][v];
        finish_partial_tile(setup, tile->c, tile->residual, last_lanes, rows, vectors, spilled);
        return;
    }
    if (tile->residual) {
        FOR_EACH_SUM
        sums[r][v] +=
            load_lanes(MASKS_ARE_FREE && v == vectors - 1,
                       tile->residual + r * setup->residual_row_stride + setup->residual_offsets[v], last_lanes);
    }
    if (setup->has_low) {
        FOR_EACH_SUM
        sums[r][v] = vec_max(vec_splat(setup->low), sums[r][v]);
    }
    if (setup->has_high) {
        FOR_EACH_SUM
        sums[r][v] = vec_min(vec_splat(setup->high), sums[r][v]);
    }
    float *c = tile->c;
    const int64_t row_stride = setup->c_row_stride;
    FOR_EACH_SUM
    store_lanes(MASKS_ARE_FREE && v == vectors - 1, c + r * row_stride + setup->c_offsets[v], sums[r][v], last_lanes);
}

ALWAYS_INLINE void start_tile(const int rows, const int vectors, const struct tile *tile, vec sums[][ROW_VECTORS])
{
    UNROLL
    for (int v = 0; v < vectors; v++) {
        vec bias = vec_zero();
        if (tile->bias)
            bias = vec_load_up_to(tile->bias + v * LANES, v == vectors - 1 ? tile->last_lanes : LANES);
        UNROLL
        for (int r = 0; r < rows; r++)
            sums[r][v] = bias;
    }
}

ALWAYS_INLINE void run_tile(const enum gemm_type type, const int rows, const int vectors, const bool has_table,
                            const struct tile_setup *setup, const struct tile *tile)
{
    const int row_bytes = PANEL * WEIGHT_BYTES(type);
    vec sums[TILE_ROWS][ROW_VECTORS];
    start_tile(rows, vectors, tile, sums);
    const float *a[TILE_ROWS];
    UNROLL
    for (int r = 0; r < rows; r++)
        a[r] = (const float *)tile->a + tile->row_offsets[r];

    const char *b = tile->b;
    const int32_t *table = setup->depth_offsets;
    const int64_t depth = setup->depth;
    const int64_t panel_bytes = setup->panel_bytes;
    uintptr_t prefetch = tile->prefetch;
    int64_t k = 0;
    for (; k <= depth - DEPTH_UNROLL; k += DEPTH_UNROLL, b += DEPTH_UNROLL * row_bytes) {
        UNROLL
        for (int v = 0; v < vectors; v += PANEL / LANES)
            __builtin_prefetch((const void *)(prefetch + (uintptr_t)(v * LANES / PANEL * panel_bytes)), 0, 2);
        prefetch += (uintptr_t)setup->prefetch_step;
        UNROLL
        for (int u = 0; u < DEPTH_UNROLL; u++)
            tile_step(type, rows, vectors, sums, a, has_table ? table[k + u] : k + u, b + u * row_bytes, panel_bytes);
    }
    for (; k < depth; k++, b += row_bytes)
        tile_step(type, rows, vectors, sums, a, has_table ? table[k] : k, b, panel_bytes);
    finish_tile(rows, vectors, setup, tile, sums);
}

#endif
