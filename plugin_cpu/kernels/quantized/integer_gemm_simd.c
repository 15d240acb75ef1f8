#include "plugin_cpu/kernels/quantized/integer_gemm.h"

#include "plugin_cpu/kernels/quantized/rounding.h"

enum {
    PANEL_VECTORS = PANEL / LANES,
    TILE_VECTORS = PANEL_VECTORS > 1 ? 2 : 1,
    TILE_COLUMNS = TILE_VECTORS * LANES,
    DEPTHWISE_VECTORS = 4,
    VECTOR_BYTES = sizeof(ivec),
    BYTE_ONES = 0x01010101,
};

static void copy_flipped(const uint8_t *from, uint8_t *to, int64_t count)
{
    int64_t i = 0;
    for (; i + VECTOR_BYTES <= count; i += VECTOR_BYTES)
        ivec_store(to + i, ivec_load(from + i) ^ (int32_t)(SIGN_BIT * (uint32_t)BYTE_ONES));
    for (; i < count; i++)
        to[i] = from[i] ^ SIGN_BIT;
}

static uint32_t sum_row(const uint8_t *row, int64_t count)
{
    ivec sums = {0};
    int64_t i = 0;
    for (; i + VECTOR_BYTES <= count; i += VECTOR_BYTES)
        sums = ivec_dot_quads(sums, ivec_load(row + i), ivec_splat(BYTE_ONES));
    uint32_t sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += (uint32_t)sums[lane];
    for (; i < count; i++)
        sum += row[i];
    return sum;
}

/* Four whole rows of a panel. */
static void interleave(const uint8_t *from, int64_t stride, uint8_t flip, uint8_t *to)
{
    for (int column = 0; column < PANEL; column += LANES) {
        uvec quads = {0};
        UNROLL
        for (int k = 0; k < QUAD; k++)
            quads |= (uvec)ivec_load_bytes(from + k * stride + column) << 8 * k;
        ivec_store(to + column * QUAD, (ivec)(quads ^ flip * (uint32_t)BYTE_ONES));
    }
}

static void pack_panel(const struct byte_matrix *matrix, const uint8_t *from, int64_t columns, uint8_t *to)
{
    const int64_t taps = matrix->taps, channels = matrix->depth / taps;
    const int64_t depth_stride = matrix->depth_stride, column_stride = matrix->column_stride;
    const uint8_t flip = matrix->flip;
    int64_t done = 0;
    if (columns == PANEL && column_stride == 1 && taps == 1)
        for (; done + QUAD <= channels; done += QUAD)
            interleave(from + done * depth_stride, depth_stride, flip, to + done * PANEL);
    memset(to + done * PANEL, 0, (size_t)notes_offset(matrix->depth - done));
    for (int64_t channel = done; channel < channels; channel++)
        for (int64_t tap = 0; tap < taps; tap++) {
            const int64_t k = tap * channels + channel;
            const uint8_t *source = from + (channel * taps + tap) * depth_stride;
            uint8_t *row = to + k / QUAD * QUAD_BYTES + k % QUAD;
            for (int64_t column = 0; column < columns; column++)
                row[QUAD * column] = source[column * column_stride] ^ flip;
        }
}

static void pack(const struct byte_matrix *matrix, int8_t *panels, int64_t panel_stride)
{
    for (int64_t column = 0; column < matrix->columns; column += PANEL)
        pack_panel(matrix, matrix->data + column * matrix->column_stride, min_i64(PANEL, matrix->columns - column),
                   (uint8_t *)panels + column / PANEL * panel_stride);
}

static void annotate(int8_t *panel, int64_t depth)
{
    enum { SAFE_PAIR = INT16_MAX / UINT8_MAX };
    struct panel_notes *notes = (struct panel_notes *)(panel + notes_offset(depth));
    const int64_t quads = ceil_div(depth, QUAD);
    ivec sums[PANEL_VECTORS] = {0};
    int64_t safe = 0, risky = quads;
    for (int64_t quad = 0; quad < quads; quad++) {
        short_vec overflows = {0};
        UNROLL
        for (int v = 0; v < PANEL_VECTORS; v++) {
            const ivec weights = ivec_load(panel + quad * QUAD_BYTES + v * VECTOR_BYTES);
            const short_vec pairs = low_bytes(weights) + high_bytes(weights);
            overflows |= (pairs > (int16_t)SAFE_PAIR) | (pairs < (int16_t)-SAFE_PAIR);
            sums[v] = ivec_dot_quads(sums[v], ivec_splat(BYTE_ONES), weights);
        }
        notes->order[vec_any((ivec)overflows != 0) ? --risky : safe++] = (uint32_t)(quad * QUAD);
    }
    notes->safe_quads = (uint32_t)safe;
    memcpy(notes->column_sums, sums, sizeof sums);
}

struct tile {
    const uint8_t *a;
    const int8_t *b;
    const struct panel_notes *notes;
    ivec starts[TILE_VECTORS];
    int32_t *sums;
    uintptr_t prefetch, prefetch_step;
};

/* Which bytes of a quad a step multiplies. */
enum part { ALL_BYTES, EVEN_BYTES, ODD_BYTES };

ALWAYS_INLINE void tile_step(const int rows, const enum part part, ivec sums[][TILE_VECTORS], const uint8_t *const *a,
                             const int8_t *b, size_t k)
{
    ivec weights[TILE_VECTORS];
    UNROLL
    for (int v = 0; v < TILE_VECTORS; v++) {
        weights[v] = ivec_load(b + k * PANEL + v * VECTOR_BYTES);
        if (part != ALL_BYTES)
            weights[v] = (ivec)(part == EVEN_BYTES ? low_bytes(weights[v]) : high_bytes(weights[v]));
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        int32_t quad;
        memcpy(&quad, a[r] + k, sizeof quad);
        ivec x = ivec_splat(quad);
        if (part != ALL_BYTES)
            x = (ivec)(part == EVEN_BYTES ? (ushort_vec)x & UINT8_MAX : (ushort_vec)x >> 8);
        UNROLL
        for (int v = 0; v < TILE_VECTORS; v++)
            sums[r][v] = part == ALL_BYTES ? ivec_dot_quads(sums[r][v], x, weights[v])
                                           : ivec_dot_pairs(sums[r][v], x, weights[v]);
    }
}

ALWAYS_INLINE void run_tile(const int rows, const struct integer_gemm *gemm, const struct tile *tile)
{
    ivec sums[TILE_ROWS][TILE_VECTORS];
    const uint8_t *a[TILE_ROWS];
    UNROLL
    for (int r = 0; r < rows; r++) {
        a[r] = tile->a + r * gemm->a_stride;
        UNROLL
        for (int v = 0; v < TILE_VECTORS; v++)
            sums[r][v] = tile->starts[v];
    }
    const int8_t *b = tile->b;
    const uint32_t *k = tile->notes->order, *risky = k + tile->notes->safe_quads,
                   *end = k + ceil_div(gemm->depth, QUAD);
    for (uintptr_t prefetch = tile->prefetch; k < risky; k++, prefetch += tile->prefetch_step) {
        __builtin_prefetch((const void *)prefetch, 0, 2);
        tile_step(rows, ALL_BYTES, sums, a, b, *k);
    }
    for (k = risky; k < end; k++)
        tile_step(rows, EVEN_BYTES, sums, a, b, *k);
    for (k = risky; k < end; k++)
        tile_step(rows, ODD_BYTES, sums, a, b, *k);
    int32_t *to = tile->sums;
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < TILE_VECTORS; v++)
            ivec_store(to + r * STRIP + v * LANES, sums[r][v]);
    }
}

typedef void tile_function(const struct integer_gemm *gemm, const struct tile *tile);

#define DEFINE_TILE(rows)                                                                                              \
    static void tile_##rows(const struct integer_gemm *gemm, const struct tile *tile)                                  \
    {                                                                                                                  \
        run_tile(rows, gemm, tile);                                                                                    \
    }
DEFINE_TILE(1)
DEFINE_TILE(2)
DEFINE_TILE(3)
DEFINE_TILE(4)
DEFINE_TILE(5)
DEFINE_TILE(6)

static void multiply(const struct integer_gemm *gemm)
{
    static tile_function *const tiles[] = {NULL, tile_1, tile_2, tile_3, tile_4, tile_5, tile_6};
    const int64_t row_tiles = ceil_div(gemm->rows, TILE_ROWS);
    const int64_t short_rows = gemm->rows / row_tiles, tall_tiles = gemm->rows % row_tiles;
    const int64_t panel_stride = packed_bytes(gemm->depth, PANEL);
    /* The tiles of a panel share out the fetching of the next one. */
    const int64_t share = ceil_div(panel_stride, row_tiles);
    struct tile tile = {.prefetch_step = (uintptr_t)ceil_div(share, ceil_div(gemm->depth, QUAD))};
    for (int64_t column = 0; column < gemm->columns; column += TILE_COLUMNS) {
        const int8_t *panel = gemm->panels + column / PANEL * panel_stride;
        tile.b = panel + column % PANEL * QUAD;
        tile.notes = (const struct panel_notes *)(panel + notes_offset(gemm->depth));
        for (int v = 0; v < TILE_VECTORS; v++)
            tile.starts[v] =
                (ivec)((uvec)ivec_load(tile.notes->column_sums + column % PANEL + v * LANES) * (uint32_t)-gemm->a_zero);
        tile.prefetch = (uintptr_t)(panel + panel_stride);
        for (int64_t t = 0, row = 0; t < row_tiles; t++, tile.prefetch += (uintptr_t)share) {
            const int64_t rows = short_rows + (t < tall_tiles);
            tile.a = gemm->a + row * gemm->a_stride;
            tile.sums = gemm->sums + row * STRIP + column;
            tiles[rows](gemm, &tile);
            row += rows;
        }
    }
}

/* `vectors` vectors of channels, of which the last has `last_lanes`. */
ALWAYS_INLINE void depthwise_columns(const int vectors, int64_t last_lanes, const bool flips,
                                     const struct integer_depthwise *depthwise, int64_t column)
{
    const int64_t taps = depthwise->taps, channel = depthwise->first_channel + column;
    const int32_t *weights = depthwise->weights + column;
    ivec starts[DEPTHWISE_VECTORS] = {0};
    for (int64_t tap = 0; tap < taps; tap++)
        for (int v = 0; v < vectors; v++)
            starts[v] = ivec_dot_pairs(starts[v], ivec_splat(-depthwise->params.zero),
                                       ivec_load(weights + tap * STRIP + v * LANES));
    for (int64_t row = 0; row < depthwise->rows; row++) {
        const uint8_t *const *inputs = depthwise->inputs + row * taps;
        ivec sums[DEPTHWISE_VECTORS];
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

ALWAYS_INLINE void depthwise_strip(const bool flips, const struct integer_depthwise *depthwise)
{
    int64_t column = 0;
    for (; column + DEPTHWISE_VECTORS * LANES <= depthwise->columns; column += DEPTHWISE_VECTORS * LANES)
        depthwise_columns(DEPTHWISE_VECTORS, LANES, flips, depthwise, column);
    for (; column + 2 * LANES <= depthwise->columns; column += 2 * LANES)
        depthwise_columns(2, LANES, flips, depthwise, column);
    for (; column < depthwise->columns; column += LANES)
        depthwise_columns(1, depthwise->columns - column, flips, depthwise, column);
}

static void multiply_depthwise(const struct integer_depthwise *depthwise)
{
    if (depthwise->params.flip)
        depthwise_strip(true, depthwise);
    else
        depthwise_strip(false, depthwise);
}

static void subtract_zeros(int32_t *sums, const int32_t *row_sums, const int32_t *zeros, int64_t rows)
{
    for (int64_t row = 0; row < rows; row++, sums += STRIP)
        for (int column = 0; column < STRIP; column += LANES) {
            const uvec excess = (uvec)ivec_load(zeros + column) * (uint32_t)row_sums[row];
            ivec_store(sums + column, (ivec)((uvec)ivec_load(sums + column) - excess));
        }
}

ALWAYS_INLINE void finish_vector(const bool is_bare, const struct quant_params *params,
                                 const struct integer_finish *job, int64_t row, int64_t column, int64_t count)
{
    const vec sums = ivec_to_floats(ivec_load(job->sums + row * STRIP + column));
    vec x = vec_fma(sums, vec_load(job->scales + column), vec_load(job->biases + column));
    if (!is_bare && job->residual)
        x += vec_load_up_to(job->residual + row * job->residual_stride + column, count);
    if (!is_bare)
        x = vec_min(vec_splat(job->high), vec_max(vec_splat(job->low), x));
    if (params)
        ivec_store_bytes_up_to((uint8_t *)job->to + row * job->to_stride + column, vec_quantize(x, *params), count);
    else
        vec_store_up_to((float *)job->to + row * job->to_stride + column, x, count);
}

/* The copies tell the compiler that no store changes them. */
ALWAYS_INLINE void finish_rows(const bool is_bare, const bool quantizes, const struct integer_finish *shared)
{
    const struct integer_finish job = *shared;
    const struct quant_params params = quantizes ? *job.params : (struct quant_params){0};
    for (int64_t row = 0; row < job.rows; row++) {
        int64_t column = 0;
        for (; column + LANES <= job.columns; column += LANES)
            finish_vector(is_bare, quantizes ? &params : NULL, &job, row, column, LANES);
        if (column < job.columns)
            finish_vector(is_bare, quantizes ? &params : NULL, &job, row, column, job.columns - column);
    }
}

static void finish(const struct integer_finish *job)
{
    const bool is_bare = !job->residual && job->low == -INFINITY && job->high == INFINITY;
    if (job->params && is_bare)
        finish_rows(true, true, job);
    else if (job->params)
        finish_rows(false, true, job);
    else if (is_bare)
        finish_rows(true, false, job);
    else
        finish_rows(false, false, job);
}

const struct integer_kernels PER_ISA(integer_kernels) = {copy_flipped,       sum_row,        pack,  annotate, multiply,
                                                         multiply_depthwise, subtract_zeros, finish};
