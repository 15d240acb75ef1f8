#include "plugin_cpu/kernels/quantized/integer_gemm.h"

#include "plugin_cpu/simd/integers.h"

enum {
    TILE_VECTORS = VECTOR_REGISTERS / 8,
    TILE_COLUMNS = TILE_VECTORS * LANES,
    PANEL_VECTORS = PANEL / LANES,
    PAIR_BYTES = 2 * PANEL, /* of a panel */
    PAIR_UNROLL = 2,
};

static void widen(const uint8_t *from, int16_t *to, int64_t count, struct coding coding)
{
    /* A byte is loaded as signed, which for uint8 leaves only the high byte to clear. */
    const int16_t mask = coding.flip ? -1 : UINT8_MAX;
    const int16_t zero = (int16_t)(coding.zero - coding.flip);
    if (count < 2 * LANES) {
        for (int64_t i = 0; i < count; i++)
            to[i] = (int16_t)((from[i] ^ coding.flip) - coding.zero);
        return;
    }
    for (int64_t next = 0; next < count; next += 2 * LANES) {
        const int64_t i = min_i64(next, count - 2 * LANES);
        ivec_store(to + i, (ivec)(((short_vec)ivec_load_pairs(from + i) & mask) - zero));
    }
}

static int32_t sum_row(const int16_t *row, int64_t pairs)
{
    ivec sums = {0};
    int64_t i = 0;
    for (; i + LANES <= pairs; i += LANES)
        sums = ivec_dot_pairs(sums, ivec_load(row + 2 * i), ivec_splat(0x10001));
    uint32_t sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += (uint32_t)sums[lane];
    for (i *= 2; i < 2 * pairs; i++)
        sum += (uint32_t)row[i];
    return (int32_t)sum;
}

/* Two whole rows of a panel. The compiler vectorises this. */
static inline void interleave(const uint8_t *restrict even, const uint8_t *restrict odd, uint8_t flip,
                              uint8_t *restrict to)
{
    for (int column = 0; column < PANEL; column++) {
        to[2 * column] = even[column] ^ flip;
        to[2 * column + 1] = odd[column] ^ flip;
    }
}

static void pack_panel(const struct byte_matrix *matrix, const uint8_t *from, int64_t columns, uint8_t *to)
{
    const int64_t taps = matrix->taps, channels = matrix->depth / taps;
    const int64_t depth_stride = matrix->depth_stride, column_stride = matrix->column_stride;
    const uint8_t flip = matrix->flip;
    int64_t done = 0;
    if (columns == PANEL && column_stride == 1 && taps == 1)
        for (; done + 2 <= channels; done += 2)
            interleave(from + done * depth_stride, from + (done + 1) * depth_stride, flip, to + done * PANEL);
    memset(to + done * PANEL, 0, (size_t)packed_bytes(matrix->depth - done, PANEL));
    for (int64_t channel = done; channel < channels; channel++)
        for (int64_t tap = 0; tap < taps; tap++) {
            const int64_t k = tap * channels + channel;
            const uint8_t *source = from + (channel * taps + tap) * depth_stride;
            uint8_t *row = to + (k >> 1) * PAIR_BYTES + (k & 1);
            for (int64_t column = 0; column < columns; column++)
                row[2 * column] = source[column * column_stride] ^ flip;
        }
}

static void pack(const struct byte_matrix *matrix, int8_t *panels, int64_t panel_stride)
{
    for (int64_t column = 0; column < matrix->columns; column += PANEL)
        pack_panel(matrix, matrix->data + column * matrix->column_stride, min_i64(PANEL, matrix->columns - column),
                   (uint8_t *)panels + column / PANEL * panel_stride);
}

struct tile {
    const int16_t *a;
    const int8_t *b;
    int32_t *sums;
    uintptr_t prefetch, prefetch_step;
};

ALWAYS_INLINE void tile_step(const int rows, const int vectors, ivec sums[][TILE_VECTORS], const int16_t *const *a,
                             int64_t pair, const int8_t *b, int64_t panel_stride)
{
    ivec weights[TILE_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++)
        weights[v] = ivec_load_pairs(b + v / PANEL_VECTORS * panel_stride + v % PANEL_VECTORS * 2 * LANES);
    UNROLL
    for (int r = 0; r < rows; r++) {
        int32_t both;
        memcpy(&both, a[r] + 2 * pair, sizeof both);
        const ivec x = ivec_splat(both);
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = ivec_dot_pairs(sums[r][v], x, weights[v]);
    }
}

ALWAYS_INLINE void run_tile(const int rows, const int vectors, const struct integer_gemm *gemm, const struct tile *tile)
{
    ivec sums[TILE_ROWS][TILE_VECTORS];
    const int16_t *a[TILE_ROWS];
    UNROLL
    for (int r = 0; r < rows; r++) {
        a[r] = tile->a + r * gemm->a_stride;
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = (ivec){0};
    }
    const int64_t pairs = gemm->pairs, panel_stride = pairs * PAIR_BYTES;
    const int8_t *b = tile->b;
    uintptr_t prefetch = tile->prefetch;
    int64_t pair = 0;
    for (; pair <= pairs - PAIR_UNROLL; pair += PAIR_UNROLL, b += PAIR_UNROLL * PAIR_BYTES) {
        __builtin_prefetch((const void *)prefetch, 0, 2);
        prefetch += tile->prefetch_step;
        UNROLL
        for (int u = 0; u < PAIR_UNROLL; u++)
            tile_step(rows, vectors, sums, a, pair + u, b + u * PAIR_BYTES, panel_stride);
    }
    if (pair < pairs)
        tile_step(rows, vectors, sums, a, pair, b, panel_stride);
    int32_t *to = tile->sums;
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            ivec_store(to + r * STRIP + v * LANES, sums[r][v]);
    }
}

typedef void tile_function(const struct integer_gemm *gemm, const struct tile *tile);

/* A narrow tile is one panel, where a whole one is more. */
#define DEFINE_TILES(rows)                                                                                             \
    static void whole_##rows(const struct integer_gemm *gemm, const struct tile *tile)                                 \
    {                                                                                                                  \
        run_tile(rows, TILE_VECTORS, gemm, tile);                                                                      \
    }                                                                                                                  \
    static void narrow_##rows(const struct integer_gemm *gemm, const struct tile *tile)                                \
    {                                                                                                                  \
        run_tile(rows, 1, gemm, tile);                                                                                 \
    }
DEFINE_TILES(1)
DEFINE_TILES(2)
DEFINE_TILES(3)
DEFINE_TILES(4)
DEFINE_TILES(5)
DEFINE_TILES(6)

static void multiply(const struct integer_gemm *gemm)
{
    static tile_function *const whole[] = {NULL, whole_1, whole_2, whole_3, whole_4, whole_5, whole_6};
    static tile_function *const narrow[] = {NULL, narrow_1, narrow_2, narrow_3, narrow_4, narrow_5, narrow_6};
    const int64_t row_tiles = ceil_div(gemm->rows, TILE_ROWS);
    const int64_t short_rows = gemm->rows / row_tiles, tall_tiles = gemm->rows % row_tiles;
    const int64_t panel_stride = gemm->pairs * PAIR_BYTES;
    /* The tiles of these columns share out the fetching of the weights that come next. */
    const int64_t share = ceil_div(gemm->pairs * 2 * TILE_COLUMNS, row_tiles);
    struct tile tile = {.prefetch_step = (uintptr_t)ceil_div(PAIR_UNROLL * 2 * TILE_COLUMNS, row_tiles)};
    for (int64_t column = 0; column < gemm->columns;) {
        const bool is_whole = TILE_VECTORS <= PANEL_VECTORS || column + TILE_COLUMNS <= round_up(gemm->columns, PANEL);
        tile.b = gemm->panels + column / PANEL * panel_stride + column % PANEL * 2;
        tile.prefetch = (uintptr_t)tile.b + (uintptr_t)(ceil_div(TILE_COLUMNS, PANEL) * panel_stride);
        for (int64_t t = 0, row = 0; t < row_tiles; t++, tile.prefetch += (uintptr_t)share) {
            const int64_t rows = short_rows + (t < tall_tiles);
            tile.a = gemm->a + row * gemm->a_stride;
            tile.sums = gemm->sums + row * STRIP + column;
            (is_whole ? whole : narrow)[rows](gemm, &tile);
            row += rows;
        }
        column += is_whole ? TILE_COLUMNS : LANES;
    }
}

/* `vectors` vectors of channels, of which the last has `last_lanes`. */
ALWAYS_INLINE void depthwise_columns(const int vectors, int64_t last_lanes, const bool flips,
                                     const struct integer_depthwise *depthwise, int64_t column)
{
    const int64_t taps = depthwise->taps, channel = depthwise->first_channel + column;
    const int32_t *weights = depthwise->weights + column;
    ivec starts[TILE_VECTORS] = {0};
    for (int64_t tap = 0; tap < taps; tap++)
        for (int v = 0; v < vectors; v++)
            starts[v] = ivec_dot_pairs(starts[v], ivec_splat(-depthwise->coding.zero),
                                       ivec_load(weights + tap * STRIP + v * LANES));
    for (int64_t row = 0; row < depthwise->rows; row++) {
        const uint8_t *const *inputs = depthwise->inputs + row * taps;
        ivec sums[TILE_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] = starts[v];
        for (int64_t tap = 0; tap < taps; tap++) {
            UNROLL
            for (int v = 0; v < vectors; v++) {
                const ivec x = ivec_load_bytes_up_to(inputs[tap] + channel + v * LANES, last_lanes);
                sums[v] =
                    ivec_dot_pairs(sums[v], flips ? x ^ SIGN_BIT : x, ivec_load(weights + tap * STRIP + v * LANES));
            }
        }
        UNROLL
        for (int v = 0; v < vectors; v++)
            ivec_store(depthwise->sums + row * STRIP + column + v * LANES, sums[v]);
    }
}

static void multiply_depthwise(const struct integer_depthwise *depthwise)
{
    int64_t column = 0;
    for (; column + TILE_COLUMNS <= depthwise->columns; column += TILE_COLUMNS)
        if (depthwise->coding.flip)
            depthwise_columns(TILE_VECTORS, LANES, true, depthwise, column);
        else
            depthwise_columns(TILE_VECTORS, LANES, false, depthwise, column);
    for (; column < depthwise->columns; column += LANES)
        depthwise_columns(1, depthwise->columns - column, depthwise->coding.flip, depthwise, column);
}

static void subtract_zeros(int32_t *sums, const int32_t *row_sums, const int32_t *zeros, int64_t rows)
{
    for (int64_t row = 0; row < rows; row++, sums += STRIP)
        for (int column = 0; column < STRIP; column += LANES) {
            const uvec excess = (uvec)ivec_load(zeros + column) * (uint32_t)row_sums[row];
            ivec_store(sums + column, (ivec)((uvec)ivec_load(sums + column) - excess));
        }
}

ALWAYS_INLINE void finish_vector(const struct integer_finish *job, int64_t row, int64_t column, int64_t count)
{
    const vec sums = ivec_to_floats(ivec_load(job->sums + row * STRIP + column));
    vec x = vec_fma(sums, vec_load(job->scales + column), vec_load(job->biases + column));
    if (job->residual)
        x += vec_load_up_to(job->residual + row * job->residual_stride + column, count);
    x = vec_min(vec_splat(job->high), vec_max(vec_splat(job->low), x));
    vec_store_up_to(job->to + row * job->to_stride + column, x, count);
}

static void finish(const struct integer_finish *shared)
{
    const struct integer_finish job = *shared;
    for (int64_t row = 0; row < job.rows; row++) {
        int64_t column = 0;
        for (; column + LANES <= job.columns; column += LANES)
            finish_vector(&job, row, column, LANES);
        if (column < job.columns)
            finish_vector(&job, row, column, job.columns - column);
    }
}

const struct integer_kernels PER_ISA(integer_kernels) = {TILE_COLUMNS,       widen,          sum_row, pack, multiply,
                                                         multiply_depthwise, subtract_zeros, finish};
