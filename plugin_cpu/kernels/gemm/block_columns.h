/* Finds the words, scales and zero points of packed blocks. For _simd.c files. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_BLOCK_COLUMNS_H
#define PLUGIN_CPU_KERNELS_GEMM_BLOCK_COLUMNS_H

#include "plugin_cpu/kernels/gemm/blocks.h"
#include "plugin_cpu/kernels/gemm/tile.h"
#include "plugin_cpu/simd/integers.h"

/* One vector of columns. */
struct columns {
    const uint32_t *words;
    const float *scales, *zeros; /* of the first block */
    vec common_zeros;
};

ALWAYS_INLINE struct columns columns_at(const int bits, const struct gemm *gemm, int64_t column)
{
    const struct weight_blocks *blocks = gemm->blocks;
    const int64_t words = ceil_div(gemm->depth * bits, WORD_BITS), lane = column & (PANEL - 1);
    const int64_t parameter = ((gemm->first_column + column) >> 4) * blocks->count * PANEL + lane;
    const uint32_t *first = (const uint32_t *)gemm->panels + (column >> 4) * (words + 1) * PANEL + lane;
    return (struct columns){first, blocks->scales ? blocks->scales + parameter : NULL,
                            blocks->zeros ? blocks->zeros + parameter : NULL,
                            blocks->zero - (vec)ivec_load(first + words * PANEL)};
}

ALWAYS_INLINE vec scales_at(const struct weight_blocks *blocks, const struct columns *columns, int64_t block)
{
    return columns->scales ? vec_load(columns->scales + block * PANEL) : vec_splat(blocks->scale);
}

ALWAYS_INLINE vec zeros_at(const struct columns *columns, int64_t block)
{
    return columns->zeros ? vec_load(columns->zeros + block * PANEL) + columns->common_zeros : columns->common_zeros;
}

/* Panels follow each other, and under few rows they come from memory. */
ALWAYS_INLINE void fetch_panels_ahead(const int vectors, const struct tile_setup *setup, const struct columns *columns,
                                      int64_t word)
{
    const uintptr_t within_panel_bytes = 2048;
    const uintptr_t ahead =
        vectors * LANES > PANEL ? (uintptr_t)(vectors * LANES / PANEL * setup->panel_bytes) : within_panel_bytes;
    UNROLL
    for (int v = 0; v < vectors; v += PANEL / LANES)
        __builtin_prefetch((const void *)((uintptr_t)(columns[v].words + word * PANEL) + ahead));
}

#endif
