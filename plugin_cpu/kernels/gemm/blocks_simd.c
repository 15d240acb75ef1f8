/* The micro-kernels for floats times weights of 2, 4 or 8 bits. A word holds consecutive quantised values of one
 * column, unsigned and with the first in its lowest bits. A panel's notes are a float for each column: its floor, which
 * was subtracted from all its values. */
#include "plugin_cpu/kernels/gemm/tile.h"

#include "plugin_cpu/simd/integers.h"

enum { WORD_BITS = 32, HALF_WORD_BITS = 16 };

/* Enough sums to hide the latency of a multiply-add. */
enum { BLOCK_ROW_VECTORS = 4 };

/* A single row takes a block in runs of at most this depth, so that the zero point's share of a sum stays small. */
enum { LONGEST_RUN = 128 };

/* An input that would swamp the other terms before the zero points are taken off. Language models seldom reach it. */
#define LEAST_OUTLIER 0x1p13F

static uint32_t in_every_field(uint32_t value, int bits)
{
    return UINT32_MAX / ((1U << bits) - 1) * value;
}

static uint32_t gather_word(const uint8_t *bytes, int bits, int64_t first, int64_t stride, int64_t count)
{
    uint32_t word = 0;
    if (stride == 1 && count * bits == WORD_BITS && first * bits % 8 == 0)
        memcpy(&word, bytes + first * bits / 8, sizeof word);
    else
        for (int64_t i = 0, bit = first * bits; i < count; i++, bit += stride * bits)
            word |= ((uint32_t)(bytes[bit >> 3] >> (bit & 7)) & ((1U << bits) - 1)) << (i * bits);
    return word;
}

/* Flipping the sign bits makes signed values unsigned. */
static void pack(const struct pack_source *source, void *panels, int64_t panel_bytes)
{
    const int bits = (int)type_bits(source->type), per_word = WORD_BITS / bits;
    const uint32_t flip = type_is_signed_integer(source->type) ? in_every_field(1U << (bits - 1), bits) : 0;
    for (int64_t first = 0; first < source->columns; first += PANEL) {
        uint32_t *to = address_of(panels, first / PANEL, panel_bytes);
        for (int64_t k = 0; k < source->depth; k += per_word)
            for (int64_t column = first; column < first + PANEL; column++)
                *to++ = column >= source->columns
                            ? 0
                            : flip ^ gather_word(source->data, bits,
                                                 column * source->column_stride + k * source->depth_stride,
                                                 source->depth_stride, min_i64(per_word, source->depth - k));
    }
}

static int64_t notes_bytes(int64_t depth)
{
    (void)depth;
    return PANEL * sizeof(float);
}

/* The lowest value of a column, or 0 if that is too low to be worth taking out. */
static uint32_t floor_of(int bits, const uint32_t *column, int64_t depth)
{
    const uint32_t highest = (1U << bits) - 1;
    uint32_t lowest = highest;
    for (int64_t bit = 0; bit < depth * bits && lowest > highest / 4; bit += bits)
        lowest = (uint32_t)min_i64(lowest, column[bit / WORD_BITS * PANEL] >> bit % WORD_BITS & highest);
    return lowest > highest / 4 ? lowest : 0;
}

/* A single row subtracts the zero point's share from its sums, which cancels digits if all values are far above 0. */
static void take_out_floors(int bits, uint32_t *panel, int64_t depth)
{
    const int64_t words = ceil_div(depth * bits, WORD_BITS);
    for (uint32_t *column = panel; column < panel + PANEL; column++) {
        const uint32_t floor = floor_of(bits, column, depth);
        memcpy(column + words * PANEL, &(float){(float)floor}, sizeof(float));
        for (int64_t word = 0; floor && word < words; word++)
            column[word * PANEL] -= in_every_field(floor, bits);
    }
}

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

ALWAYS_INLINE void dequantize(const int bits, const struct gemm *gemm, int64_t column, int64_t k, int64_t end,
                              float *to)
{
    const int per_word = WORD_BITS / bits;
    const struct columns columns = columns_at(bits, gemm, column);
    const uint32_t *words = columns.words + k / per_word * PANEL;
    for (int64_t block = k / gemm->blocks->size; k < end; block++) {
        const vec scales = scales_at(gemm->blocks, &columns, block), zeros = zeros_at(&columns, block);
        const int64_t block_end = min_i64(end, (block + 1) * gemm->blocks->size);
        for (; k < block_end; k += per_word, words += PANEL, to += per_word * PANEL) {
            const uvec word = (uvec)ivec_load(words);
            UNROLL
            for (int i = 0; i < per_word; i++)
                if (i < end - k)
                    vec_store(to + i * PANEL,
                              (ivec_to_floats((ivec)(word >> (i * bits)) & ((1 << bits) - 1)) - zeros) * scales);
        }
    }
}

/* A value is masked where it lies in its half of the word, and not shifted down; so the element of `a` that it meets is
 * made smaller by as much. After the elements come their sums over each run, for the zero points. */
static bool prepare_row(int bits, const struct gemm *gemm, const float *a, float *row)
{
    const int64_t depth = gemm->depth, padded = round_up(depth, WORD_BITS / bits), block_size = gemm->blocks->size;
    /* The factors repeat at least this often. */
    enum { PERIOD = 16 };
    float factors[2 * PERIOD];
    for (int i = 0; i < 2 * PERIOD; i++)
        factors[i] = 1 / (float)(1 << (i * bits % HALF_WORD_BITS));
    float *run_sums = row + padded;
    ivec has_outlier = {0};
    for (int64_t first = 0, end, block_end = block_size; first < depth; first = end) {
        block_end += first == block_end ? block_size : 0;
        end = min_i64(min_i64(depth, block_end), first + LONGEST_RUN);
        vec sums = vec_zero();
        for (int64_t k = first; k < end; k += LANES) {
            const vec x = vec_load_up_to(a + k, end - k);
            sums += x;
            has_outlier |= vec_abs(x) >= LEAST_OUTLIER;
            vec_store_up_to(row + k, x * vec_load(factors + (k & (PERIOD - 1))), end - k);
        }
        *run_sums++ = vec_sum_lanes(sums);
    }
    memset(row + depth, 0, (size_t)(padded - depth) * sizeof *row);
    return !vec_any(has_outlier);
}

ALWAYS_INLINE void add_word(const int bits, const int vectors, const struct columns *columns, int64_t word,
                            const float *a, vec *sums)
{
    const int per_half = HALF_WORD_BITS / bits;
    ivec half_words[BLOCK_ROW_VECTORS];
    UNROLL
    for (int i = 0; i < 2 * per_half; i++) {
        const vec x = vec_splat(a[i]);
        UNROLL
        for (int v = 0; v < vectors; v++) {
            if (i % per_half == 0)
                half_words[v] = i ? half_words[v] >> HALF_WORD_BITS : ivec_load(columns[v].words + word * PANEL);
            const ivec value = half_words[v] & (((1 << bits) - 1) << (i % per_half * bits));
            sums[v] = vec_accumulate(sums[v], x, ivec_to_floats(value));
        }
    }
}

ALWAYS_INLINE void run_row(const int bits, const int vectors, const struct tile_setup *setup, const struct tile *tile)
{
    const struct weight_blocks *blocks = setup->gemm->blocks;
    const int per_word = WORD_BITS / bits;
    const int64_t words = ceil_div(setup->depth, per_word), block_words = ceil_div(blocks->size, per_word);
    const float *row = tile->a, *run_sums = row + words * per_word;
    struct columns columns[BLOCK_ROW_VECTORS];
    vec totals[1][ROW_VECTORS];
    start_tile(1, vectors, tile, totals);
    UNROLL
    for (int v = 0; v < vectors; v++)
        columns[v] = columns_at(bits, setup->gemm, tile->column + v * LANES);
    for (int64_t block = 0, word = 0, block_end = block_words; word < words; run_sums++) {
        if (word == block_end) {
            block++;
            block_end += block_words;
        }
        const int64_t end = min_i64(min_i64(words, block_end), word + LONGEST_RUN / per_word);
        vec sums[BLOCK_ROW_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] = zeros_at(&columns[v], block) * -*run_sums;
        for (; word < end; word++)
            add_word(bits, vectors, columns, word, row + word * per_word, sums);
        UNROLL
        for (int v = 0; v < vectors; v++)
            totals[0][v] = vec_fma(sums[v], scales_at(blocks, &columns[v], block), totals[0][v]);
    }
    finish_tile(1, vectors, setup, tile, totals);
}

#define DEFINE_KERNEL(bits)                                                                                            \
    static void annotate_##bits(void *panel, int64_t depth)                                                            \
    {                                                                                                                  \
        take_out_floors(bits, panel, depth);                                                                           \
    }                                                                                                                  \
    static void widen_##bits(const struct gemm *gemm, const struct tile *tile, int64_t columns, int64_t first,         \
                             int64_t depth, float *panels)                                                             \
    {                                                                                                                  \
        for (int64_t i = 0; i < columns; i += LANES)                                                                   \
            dequantize(bits, gemm, tile->column + i, first, first + depth,                                             \
                       panels + i / PANEL * depth * PANEL + i % PANEL);                                                \
    }                                                                                                                  \
    static bool prepare_##bits(const struct gemm *gemm, const float *row, float *prepared)                             \
    {                                                                                                                  \
        return prepare_row(bits, gemm, row, prepared);                                                                 \
    }                                                                                                                  \
    DEFINE_TILE_FUNCTION(wide_row_##bits, run_row(bits, BLOCK_ROW_VECTORS, setup, tile))                               \
    DEFINE_TILE_FUNCTION(vector_row_##bits, run_row(bits, 1, setup, tile))

DEFINE_KERNEL(2)
DEFINE_KERNEL(4)
DEFINE_KERNEL(8)

#define DESCRIBE(bits)                                                                                                 \
    {                                                                                                                  \
        GEMM_BLOCKS##bits, ON_FLOAT_TILES(bits, WORD_BITS / (bits)),                                                   \
            .pack = pack, .notes_bytes = notes_bytes, .annotate = annotate_##bits, .widen = widen_##bits,              \
            .wide_row = {wide_row_##bits}, .vector_row = {vector_row_##bits},                                          \
            .row_columns = BLOCK_ROW_VECTORS * LANES, .prepare_row = prepare_##bits                                    \
    }

const struct block_microkernels PER_ISA(block_microkernels) = {DESCRIBE(2), DESCRIBE(4), DESCRIBE(8)};
