/* The micro-kernels for floats times weights of 2, 4 or 8 bits. */
#include "plugin_cpu/kernels/gemm/block_columns.h"

enum { HALF_WORD_BITS = 16 };

/* Enough sums to hide the latency of a multiply-add. */
enum { BLOCK_ROW_VECTORS = 4 };

/* A single row takes a block in runs of at most this depth, so that the zero point's share of a sum stays small. */
enum { LONGEST_RUN = 128 };

/* An input that would swamp the other terms before the zero points are taken off. Language models seldom reach it. */
#define LEAST_OUTLIER 0x1p13F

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
        for (; word < end; word++) {
            fetch_panels_ahead(vectors, setup, columns, word);
            add_word(bits, vectors, columns, word, row + word * per_word, sums);
        }
        UNROLL
        for (int v = 0; v < vectors; v++)
            totals[0][v] = vec_fma(sums[v], scales_at(blocks, &columns[v], block), totals[0][v]);
    }
    finish_tile(1, vectors, setup, tile, totals);
}

#define DEFINE_KERNEL(bits)                                                                                            \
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
        GEMM_BLOCKS##bits, ON_FLOAT_TILES(bits, WORD_BITS / (bits)), BLOCK_PACKING(bits),                              \
            .widen = widen_##bits, .wide_row = {wide_row_##bits}, .vector_row = {vector_row_##bits},                   \
            .row_columns = BLOCK_ROW_VECTORS * LANES, .prepare_row = prepare_##bits                                    \
    }

const struct block_microkernels PER_ISA(block_microkernels) = {DESCRIBE(2), DESCRIBE(4), DESCRIBE(8)};
