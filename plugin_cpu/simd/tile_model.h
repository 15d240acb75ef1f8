/* AMX in C, for the tests. Where the processor would raise #GP or #UD, this traps. For tiles.h. */
#ifndef PLUGIN_CPU_SIMD_TILE_MODEL_H
#define PLUGIN_CPU_SIMD_TILE_MODEL_H

#include "plugin_cpu/simd/tiles.h"

#include <math.h>

static _Thread_local struct {
    struct tile_config config;
    uint8_t data[TILE_REGISTERS][TILE_HEIGHT][TILE_ROW_BYTES];
} tile_state;

static inline void tile_require(bool condition)
{
    if (!condition)
        __builtin_trap();
}

static inline void tiles_release(void)
{
    memset(&tile_state, 0, sizeof tile_state);
}

static inline void tiles_configure(const struct tile_config *config)
{
    static const uint8_t zeros[sizeof config->reserved];
    tile_require(config->palette == 1 && !config->start_row && memcmp(config->reserved, zeros, sizeof zeros) == 0);
    for (int tile = 0; tile < 2 * TILE_REGISTERS; tile++)
        tile_require(!config->rows[tile] == !config->row_bytes[tile] && config->row_bytes[tile] <= TILE_ROW_BYTES &&
                     config->rows[tile] <= (tile < TILE_REGISTERS ? TILE_HEIGHT : 0));
    tiles_release();
    tile_state.config = *config;
}

/* Of a tile that an instruction may name. */
static inline int tile_rows_of(int tile)
{
    tile_require(tile_state.config.rows[tile] && tile_state.config.row_bytes[tile] % 4 == 0);
    return tile_state.config.rows[tile];
}

static inline void tile_model_zero(int tile)
{
    tile_rows_of(tile);
    memset(tile_state.data[tile], 0, sizeof tile_state.data[tile]);
}

static inline void tile_model_load(int tile, const void *from, int64_t stride)
{
    tile_model_zero(tile);
    for (int row = 0; row < tile_rows_of(tile); row++)
        memcpy(tile_state.data[tile][row], (const char *)from + row * stride, tile_state.config.row_bytes[tile]);
}

static inline void tile_model_store(int tile, void *to, int64_t stride)
{
    for (int row = 0; row < tile_rows_of(tile); row++)
        memcpy((char *)to + row * stride, tile_state.data[tile][row], tile_state.config.row_bytes[tile]);
}

static inline void require_product(int sums, int a, int b)
{
    const uint16_t *row_bytes = tile_state.config.row_bytes;
    tile_require(sums != a && sums != b && a != b && tile_rows_of(sums) == tile_rows_of(a) &&
                 row_bytes[a] == 4 * tile_rows_of(b) && row_bytes[sums] == row_bytes[b]);
}

static inline void tile_model_dot_bytes(int sums, int a, int b)
{
    require_product(sums, a, b);
    for (int row = 0; row < tile_rows_of(sums); row++) {
        uint32_t totals[TILE_ROW_BYTES / 4];
        memcpy(totals, tile_state.data[sums][row], sizeof totals);
        for (int k = 0; k < tile_state.config.row_bytes[a]; k++)
            for (int column = 0; column < TILE_ROW_BYTES / 4; column++)
                totals[column] +=
                    (uint32_t)(tile_state.data[a][row][k] * (int8_t)tile_state.data[b][k / 4][4 * column + k % 4]);
        memcpy(tile_state.data[sums][row], totals, sizeof totals);
    }
}

static inline float without_subnormal(float number)
{
    return fabsf(number) < 0x1p-126F ? copysignf(0, number) : number;
}

static inline float tile_element(const uint8_t *row, int index)
{
    const uint32_t bits = (uint32_t)row[2 * index] << 16 | (uint32_t)row[2 * index + 1] << 24;
    float number;
    memcpy(&number, &bits, sizeof number);
    return without_subnormal(number);
}

/* The even and the odd products have sums of their own, which join the tile's at the end. Products are exact. */
static inline void tile_model_dot_bfloat16(int sums, int a, int b)
{
    require_product(sums, a, b);
    for (int row = 0; row < tile_rows_of(sums); row++) {
        float totals[TILE_ROW_BYTES / 4], parts[TILE_ROW_BYTES / 2] = {0};
        for (int k = 0; k < tile_rows_of(b); k++)
            for (int i = 0; i < TILE_ROW_BYTES / 2; i++)
                parts[i] =
                    without_subnormal((float)(parts[i] + (double)tile_element(tile_state.data[a][row], 2 * k + i % 2) *
                                                             tile_element(tile_state.data[b][k], i)));
        memcpy(totals, tile_state.data[sums][row], sizeof totals);
        for (int column = 0; column < TILE_ROW_BYTES / 4; column++)
            totals[column] = without_subnormal(without_subnormal(totals[column]) +
                                               without_subnormal(parts[2 * column] + parts[2 * column + 1]));
        memcpy(tile_state.data[sums][row], totals, sizeof totals);
    }
}

#define TILE_ZERO tile_model_zero
#define TILE_LOAD tile_model_load
#define TILE_STORE tile_model_store
#define TILE_DOT_BYTES tile_model_dot_bytes
#define TILE_DOT_BFLOAT16 tile_model_dot_bfloat16

#endif
