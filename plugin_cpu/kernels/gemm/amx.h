/* The sums of up to 16 rows and 4 panels on AMX, for bytes or for bfloat16. A panel is already a column of AMX's tiles:
 * each of its rows has one group of 4 bytes for each of 16 columns. So depths count bytes here.
 *
 * Tiles 0 to 3 hold the sums, 4 the rows and 5 the weights. A last step of less than 64 bytes has 6 and 7, in its own
 * size, so that nothing is read past the operands. Without one, 7 takes turns with 5. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_AMX_H
#define PLUGIN_CPU_KERNELS_GEMM_AMX_H

#include "plugin_cpu/kernels/gemm/microkernel.h"
#include "plugin_cpu/simd/tiles.h"

enum { AMX_PANELS = 4, GROUP_OF_A_TILE = 4 };

struct amx_product {
    int rows, panels;
    int64_t depth; /* whole groups */
    const char *a;
    const int64_t *row_offsets;   /* in elements */
    const int32_t *depth_offsets; /* or NULL; only for bytes */
    const char *b;
    int64_t panel_bytes;
};

/* The host's own code may use the tiles between our calls, so each run of tiles configures and releases them. */
static inline void amx_begin(int rows, int64_t depth)
{
    const int rest = (int)(depth % TILE_ROW_BYTES);
    struct tile_config config = {.palette = 1};
    for (int tile = 0; tile < TILE_REGISTERS; tile++) {
        config.rows[tile] = (uint8_t)(tile == 5 || tile == 7 ? TILE_HEIGHT : rows);
        config.row_bytes[tile] = TILE_ROW_BYTES;
    }
    if (rest) {
        config.row_bytes[6] = (uint16_t)rest;
        config.rows[7] = (uint8_t)(rest / GROUP_OF_A_TILE);
    }
    tiles_configure(&config);
}

ALWAYS_INLINE bool are_evenly_spaced(const int64_t *offsets, int count)
{
    bool are_even = true;
    for (int r = 2; r < count; r++)
        are_even &= offsets[r] - offsets[r - 1] == offsets[1] - offsets[0];
    return are_even;
}

ALWAYS_INLINE bool follow_each_other(const int32_t *offsets, int64_t count)
{
    bool follow = true;
    for (int32_t k = 0; k < count; k += GROUP_OF_A_TILE)
        follow &= offsets[k] - offsets[0] == k;
    return follow;
}

struct tile_rows {
    const char *first;
    int64_t stride;
};

/* A step's rows where they lie, or else gathered. */
ALWAYS_INLINE struct tile_rows rows_of_step(const int element_bytes, const struct amx_product *product, bool are_even,
                                            int64_t k, int64_t bytes, char *gathered)
{
    const int64_t *rows = product->row_offsets;
    const int32_t *table = product->depth_offsets ? product->depth_offsets + k : NULL;
    const bool is_run = !table || follow_each_other(table, bytes);
    const char *start = product->a + (table ? table[0] : k);
    if (is_run && are_even)
        return (struct tile_rows){start + rows[0] * element_bytes,
                                  product->rows > 1 ? (rows[1] - rows[0]) * element_bytes : 0};
    for (int r = 0; r < product->rows; r++) {
        char *to = gathered + r * TILE_ROW_BYTES;
        if (is_run && bytes == TILE_ROW_BYTES)
            memcpy(to, start + rows[r] * element_bytes, TILE_ROW_BYTES);
        else
            for (int64_t i = 0; i < bytes; i += GROUP_OF_A_TILE)
                memcpy(to + i, start + rows[r] * element_bytes + (table ? table[i] - table[0] : i), GROUP_OF_A_TILE);
    }
    return (struct tile_rows){gathered, TILE_ROW_BYTES};
}

#define AMX_PANEL(sums, a, b)                                                                                          \
    if (product->panels > (sums)) {                                                                                    \
        TILE_LOAD(b, weights + (sums)*product->panel_bytes, TILE_ROW_BYTES);                                           \
        if (element_bytes == 1)                                                                                        \
            TILE_DOT_BYTES(sums, a, b);                                                                                \
        else                                                                                                           \
            TILE_DOT_BFLOAT16(sums, a, b);                                                                             \
    }

#define AMX_STEP(a, even_b, odd_b)                                                                                     \
    do {                                                                                                               \
        TILE_LOAD(a, rows.first, rows.stride);                                                                         \
        AMX_PANEL(0, a, even_b) AMX_PANEL(1, a, odd_b) AMX_PANEL(2, a, even_b) AMX_PANEL(3, a, odd_b)                  \
    } while (0)

/* Between amx_begin and tiles_release. A row of sums has `pitch` vectors. */
ALWAYS_INLINE void amx_multiply(const int element_bytes, const struct amx_product *product, ivec *sums, int64_t pitch)
{
    _Alignas(CACHE_LINE_BYTES) char gathered[TILE_HEIGHT * TILE_ROW_BYTES];
    const bool are_even = are_evenly_spaced(product->row_offsets, product->rows);
    TILE_ZERO(0);
    TILE_ZERO(1);
    TILE_ZERO(2);
    TILE_ZERO(3);
    for (int64_t k = 0; k < product->depth; k += TILE_ROW_BYTES) {
        const int64_t bytes = min_i64(TILE_ROW_BYTES, product->depth - k);
        const struct tile_rows rows = rows_of_step(element_bytes, product, are_even, k, bytes, gathered);
        const char *weights = product->b + k * PANEL;
        if (product->depth % TILE_ROW_BYTES == 0)
            AMX_STEP(4, 5, 7);
        else if (bytes == TILE_ROW_BYTES)
            AMX_STEP(4, 5, 5);
        else
            AMX_STEP(6, 7, 7);
    }
    const int64_t stride = pitch * (int64_t)sizeof *sums;
    TILE_STORE(0, sums, stride);
    if (product->panels > 1)
        TILE_STORE(1, sums + 1, stride);
    if (product->panels > 2)
        TILE_STORE(2, sums + 2, stride);
    if (product->panels > 3)
        TILE_STORE(3, sums + 3, stride);
}

/* One function serves every height, which its run tells it. */
/* clang-format off */
#define FOUR_TIMES(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
#define EVERY_AMX_TILE(function) {FOUR_TIMES(FOUR_TIMES(FOUR_TIMES({function, function})))}
/* clang-format on */

#endif
