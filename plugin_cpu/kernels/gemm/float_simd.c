/* The micro-kernels for float32, float16 and bfloat16 weights. They sum in the same order, so results are the same. */
#include "plugin_cpu/kernels/gemm/tile.h"

#include "plugin_cpu/kernels/gemm/pack.h"

#define DEFINE_TILE(name, type, rows, vectors)                                                                         \
    DEFINE_TILE_FUNCTION(plain_##name, run_tile(type, rows, vectors, false, setup, tile))                              \
    DEFINE_TILE_FUNCTION(tabled_##name, run_tile(type, rows, vectors, true, setup, tile))

/* clang-format off */
#define DEFINE_FLOAT_TILE(rows, vectors) DEFINE_TILE(rows##_##vectors, GEMM_FLOAT32, rows, vectors)
#define LIST_TILE(rows, vectors) [((rows) - 1) * TILE_VECTORS + (vectors) - 1] = {plain_##rows##_##vectors, tabled_##rows##_##vectors},
#define FOR_EACH_HEIGHT(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#if VECTOR_REGISTERS == 32
#define FOR_EACH_TILE(X) FOR_EACH_HEIGHT(X, 1) FOR_EACH_HEIGHT(X, 2) FOR_EACH_HEIGHT(X, 3) FOR_EACH_HEIGHT(X, 4)
#else
#define FOR_EACH_TILE(X) FOR_EACH_HEIGHT(X, 1) FOR_EACH_HEIGHT(X, 2)
#endif

FOR_EACH_TILE(DEFINE_FLOAT_TILE)
DEFINE_TILE(row, GEMM_FLOAT32, 1, ROW_VECTORS)

const struct tile_functions PER_ISA(float_tiles)[TILE_ROWS * TILE_VECTORS] = {FOR_EACH_TILE(LIST_TILE)};
/* clang-format on */

ALWAYS_INLINE void widen_halves(const enum gemm_type type, const struct gemm *gemm, const struct tile *tile,
                                int64_t columns, int64_t depth, float *to)
{
    const uint16_t *panel = tile->b;
    const int width = (int)TILE_COLUMNS < (int)PANEL ? TILE_COLUMNS : PANEL;
    for (int64_t column = 0; column < columns; column += PANEL, panel += gemm->depth * PANEL)
        for (const uint16_t *from = panel; from < panel + depth * PANEL; from += PANEL, to += PANEL) {
            UNROLL
            for (int lane = 0; lane < width; lane += LANES)
                vec_store(to + lane, load_weights(type, from, lane));
        }
}

#define DEFINE_HALVES(name, type)                                                                                      \
    DEFINE_TILE_FUNCTION(row_##name, run_tile(type, 1, ROW_VECTORS, false, setup, tile))                               \
    static void widen_##name(const struct gemm *gemm, const struct tile *tile, int64_t columns, int64_t first,         \
                             int64_t depth, float *panels)                                                             \
    {                                                                                                                  \
        (void)first;                                                                                                   \
        widen_halves(type, gemm, tile, columns, depth, panels);                                                        \
    }                                                                                                                  \
    static void pack_##name(const struct pack_source *source, void *panels, int64_t panel_bytes)                       \
    {                                                                                                                  \
        pack_panels(type, source, panels, panel_bytes);                                                                \
    }

DEFINE_HALVES(float16, GEMM_FLOAT16)
DEFINE_HALVES(bfloat16, GEMM_BFLOAT16)

static void pack_float32(const struct pack_source *source, void *panels, int64_t panel_bytes)
{
    pack_panels(GEMM_FLOAT32, source, panels, panel_bytes);
}

static void add_mapped(float *data, const struct channel_map *map, const float *addend,
                       const struct channel_map *addend_map, int64_t pixels, int64_t channels)
{
    const int64_t stride = map->pixel_stride, addend_stride = addend_map->pixel_stride;
    for (int64_t channel = 0; channel < channels; channel += LANES) {
        float *to = data + channel_offset(map, channel);
        const float *from = addend + channel_offset(addend_map, channel);
        const int64_t lanes = channels - channel;
        for (int64_t pixel = 0; pixel < pixels; pixel++)
            vec_store_up_to(to + pixel * stride,
                            vec_load_up_to(to + pixel * stride, lanes) +
                                vec_load_up_to(from + pixel * addend_stride, lanes),
                            lanes);
    }
}

const struct float_microkernels PER_ISA(float_microkernels) = {
    {GEMM_FLOAT32, ON_FLOAT_TILES(32, 1), .pack = pack_float32, .wide_row = {plain_row, tabled_row},
     .row_columns = ROW_VECTORS * LANES},
    {GEMM_FLOAT16, ON_FLOAT_TILES(16, 1), .pack = pack_float16, .widen = widen_float16, .wide_row = {row_float16},
     .row_columns = ROW_VECTORS * LANES},
    {GEMM_BFLOAT16, ON_FLOAT_TILES(16, 1), .pack = pack_bfloat16, .widen = widen_bfloat16, .wide_row = {row_bfloat16},
     .row_columns = ROW_VECTORS * LANES},
    flush_subnormals,
    largest_magnitude,
    add_mapped,
};
