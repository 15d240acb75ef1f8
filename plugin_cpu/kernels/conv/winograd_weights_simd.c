/* Winograd's transform of the weights: the window as a polynomial, evaluated at each point. */
#include "plugin_cpu/kernels/conv/winograd.h"

#include "plugin_cpu/kernels/gemm/tile.h"

enum { STRIP_VECTORS = LANES == 16 ? 2 : TILE_VECTORS, STRIP_COLUMNS = STRIP_VECTORS * LANES, WIDEST_WINDOW = 5 };

/* With a constant point the compiler shares the work between each point and its negative. */
ALWAYS_INLINE vec value_at(const int points, const int window, const int point, const vec *g)
{
    if (point == 0 || point == points - 1)
        return g[point ? window - 1 : 0];
    if (point <= 2) {
        const vec even = window == 3 ? g[0] + g[2] : g[0] + g[2] + g[4];
        const vec odd = window == 3 ? g[1] : g[1] + g[3];
        return point == 1 ? even + odd : even - odd;
    }
    const vec even = vec_scaled_sum(4, window == 3 ? g[2] : vec_scaled_sum(4, g[4], g[2]), g[0]);
    return vec_scaled_sum(point == 3 ? 2 : -2, window == 3 ? g[1] : vec_scaled_sum(4, g[3], g[1]), even);
}

/* Row `y` of the positions, for the first `width` columns of a panel. */
ALWAYS_INLINE void transform_row(const int points, const int window, const int y, const int width, const float *from,
                                 int64_t channels, float *to, int64_t position_stride)
{
    for (; channels > 0; channels--, from += window * window * PANEL, to += PANEL) {
        UNROLL
        for (int column = 0; column < width; column += LANES) {
            vec row[WIDEST_WINDOW];
            UNROLL
            for (int x = 0; x < window; x++) {
                vec taps[WIDEST_WINDOW];
                UNROLL
                for (int tap = 0; tap < window; tap++)
                    taps[tap] = vec_load(from + (tap * window + x) * PANEL + column);
                row[x] = value_at(points, window, y, taps);
            }
            UNROLL
            for (int x = 0; x < points; x++)
                vec_store(to + x * position_stride + column, value_at(points, window, x, row));
        }
    }
}

ALWAYS_INLINE void transform_panel(const int points, const int window, const float *panel, int64_t channels, float *to,
                                   int64_t position_stride)
{
    for (int y = 0; y < points; y++)
        transform_row(points, window, y, PANEL, panel, channels, to + y * points * position_stride, position_stride);
}

static void transform(struct winograd_form form, const float *panel, int64_t channels, float *to,
                      int64_t position_stride)
{
    if (form.points == 4)
        transform_panel(4, 3, panel, channels, to, position_stride);
    else if (form.window == 3)
        transform_panel(6, 3, panel, channels, to, position_stride);
    else
        transform_panel(6, 5, panel, channels, to, position_stride);
}

/* One row of positions for one chunk, which stays in the L1 cache between its transform and its GEMMs. */
enum { STRIP_PANELS = (STRIP_COLUMNS + PANEL - 1) / PANEL, CHUNK_PANEL_FLOATS = CHUNK * PANEL };
enum { POSITION_FLOATS = STRIP_PANELS * CHUNK_PANEL_FLOATS + PANEL };

/* Each position's GEMM fetches its share of the next chunk. */
enum { TAPS = 9, PREFETCH_BYTES = sizeof(float) * TAPS * CHUNK_PANEL_FLOATS / MOST_POINTS / MOST_POINTS };

static void transform_chunk_row(int y, const float *from, int64_t channels, float *to)
{
    enum { WIDTH_USED = (int)STRIP_COLUMNS < (int)PANEL ? STRIP_COLUMNS : PANEL };
    UNROLL
    for (int row = 0; row < MOST_POINTS; row++)
        if (y == row)
            transform_row(MOST_POINTS, 3, row, WIDTH_USED, from, channels, to, POSITION_FLOATS);
}

struct chunk_row {
    const float *weights, *inputs;
    float *products;
    int64_t depth;
    bool adds;
    uintptr_t prefetch;
};

ALWAYS_INLINE void multiply_tiles(const int rows, const struct unstored_gemm *gemm, const struct chunk_row *row,
                                  int64_t first, int64_t end)
{
    static const int64_t row_offsets[TILE_ROWS] = {0, CHUNK, 2 * CHUNK, 3 * CHUNK, 4 * CHUNK, 5 * CHUNK};
    const struct tile_setup setup = {.depth = row->depth,
                                     .panel_bytes = CHUNK_PANEL_FLOATS * sizeof(float),
                                     .c_row_stride = STRIP_COLUMNS,
                                     .residual_row_stride = STRIP_COLUMNS,
                                     .c_offsets = {0, LANES, 2 * LANES, 3 * LANES},
                                     .residual_offsets = {0, LANES, 2 * LANES, 3 * LANES},
                                     .prefetch_step = PANEL * sizeof(float)};
    for (int x = 0; x < MOST_POINTS; x++)
        for (int64_t tile = first; tile < end; tile += rows) {
            float *sums = row->products + x * gemm->product_position_stride + tile * STRIP_COLUMNS;
            run_tile(GEMM_FLOAT32, rows, STRIP_VECTORS, false, &setup,
                     &(struct tile){.a = row->inputs + x * gemm->input_position_stride + tile * CHUNK,
                                    .row_offsets = row_offsets,
                                    .b = row->weights + x * POSITION_FLOATS,
                                    .residual = row->adds ? sums : NULL,
                                    .c = sums,
                                    .last_lanes = LANES,
                                    .prefetch = row->prefetch + (uintptr_t)x * PREFETCH_BYTES});
        }
}

static void multiply_tiles_of(int64_t rows, const struct unstored_gemm *gemm, const struct chunk_row *row,
                              int64_t first, int64_t end)
{
    UNROLL
    for (int height = 1; height <= TILE_ROWS; height++)
        if (rows == height && first < end)
            multiply_tiles(height, gemm, row, first, end);
}

static void multiply_unstored(const struct unstored_gemm *gemm)
{
    _Alignas(64) float weights[MOST_POINTS * POSITION_FLOATS];
    const int64_t panel_stride = gemm->channels * TAPS * PANEL;
    const int64_t groups = ceil_div(gemm->tiles, TILE_ROWS);
    const int64_t short_rows = gemm->tiles / groups;
    const int64_t tall_end = gemm->tiles % groups * (short_rows + 1);
    for (int64_t first = 0; first < gemm->channels; first += CHUNK) {
        const float *chunk = gemm->panels + first * TAPS * PANEL;
        const float *upcoming = first + CHUNK < gemm->channels ? chunk + TAPS * CHUNK_PANEL_FLOATS : gemm->next_panels;
        for (int y = 0; y < MOST_POINTS; y++) {
            struct chunk_row row = {weights,
                                    gemm->inputs + first / CHUNK * gemm->chunk_stride +
                                        y * MOST_POINTS * gemm->input_position_stride,
                                    gemm->products + y * MOST_POINTS * gemm->product_position_stride,
                                    min_i64(CHUNK, gemm->channels - first),
                                    first > 0,
                                    (uintptr_t)upcoming + (uintptr_t)y * MOST_POINTS * PREFETCH_BYTES};
            for (int panel = 0; panel < STRIP_PANELS; panel++)
                transform_chunk_row(y, chunk + (panel * PANEL < gemm->columns ? panel : 0) * panel_stride, row.depth,
                                    weights + panel * CHUNK_PANEL_FLOATS);
            multiply_tiles_of(short_rows + 1, gemm, &row, 0, tall_end);
            multiply_tiles_of(short_rows, gemm, &row, tall_end, gemm->tiles);
        }
    }
}

const struct winograd_weight_kernels PER_ISA(winograd_weight_kernels) = {STRIP_COLUMNS, transform, multiply_unstored};
