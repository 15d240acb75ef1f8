/* The micro-kernels for weights of 4 or 8 bits in blocks, under inputs that are quantised to signed bytes. Each run of
 * inputs has a scale of its own, and its sums are exact. Without a dot product they add up in 16 bits, which is wide
 * enough for weights of 4, so those of 8 are taken in two halves. */
#include "plugin_cpu/kernels/gemm/block_columns.h"

#include "plugin_cpu/simd/dot.h"

enum { LOW_HALVES = 0x0f0f0f0f };

/* For 4 bits, each 8 bytes hold the even inputs and then the odd ones, as the halves of a word's bytes do. */
struct quantized_run {
    int8_t bytes[QUANTIZED_RUN];
    float scale, negated_sum;
};

_Static_assert(sizeof(struct quantized_run) == QUANTIZED_RUN_FLOATS * sizeof(float), "the driver counts in floats");

typedef int8_t sixteen_bytes __attribute__((vector_size(16)));

ALWAYS_INLINE void quantize_run(const int bits, const float *from, struct quantized_run *to)
{
    vec largest = vec_zero(), poison = vec_zero(), sum = vec_zero();
    UNROLL
    for (int k = 0; k < QUANTIZED_RUN; k += LANES) {
        largest = vec_max(vec_abs(vec_load(from + k)), largest);
        poison += vec_load(from + k) * 0;
    }
    const float magnitude = vec_max_lanes(largest), factor = magnitude > 0x1p-100F ? INT8_MAX / magnitude : 0;
    sixteen_bytes bytes[QUANTIZED_RUN / 16];
    UNROLL
    for (int k = 0; k < QUANTIZED_RUN; k += LANES) {
        const ivec quantized = ivec_nearest(vec_load(from + k) * factor);
        ivec_store_bytes((uint8_t *)bytes + k, quantized);
        sum += ivec_to_floats(quantized);
    }
    for (size_t i = 0; bits == 4 && i < COUNT_OF(bytes); i++)
        bytes[i] = __builtin_shufflevector(bytes[i], bytes[i], 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15);
    memcpy(to->bytes, bytes, sizeof bytes);
    to->scale = magnitude * (1.0F / INT8_MAX);
    /* An input that is not finite makes this NaN, and so all the row's results. */
    to->negated_sum = -vec_sum_lanes(sum + poison);
}

/* Sums of a run: with a dot product an int32 in each lane, and otherwise two int16. */
ALWAYS_INLINE ivec add_group(const bool is_first, ivec sum, ivec weights, ivec inputs)
{
#if HAS_DOT
    return ivec_dot(is_first ? (ivec){0} : sum, weights, inputs);
#else
    return is_first ? ivec_multiply_byte_pairs(weights, inputs) : ivec_add_byte_pairs(sum, weights, inputs);
#endif
}

/* `half` is which half of the bytes of 8-bit weights a pass without a dot product takes. */
ALWAYS_INLINE void sum_run(const int bits, const int half, const int rows, const int vectors,
                           const struct columns *columns, int64_t word, const struct quantized_run *const *runs,
                           ivec sums[][TILE_VECTORS])
{
    UNROLL
    for (int group = 0; group < QUANTIZED_RUN / 4; group++) {
        ivec weights[TILE_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++) {
            weights[v] = ivec_load(columns[v].words + (word + group * bits / 8) * PANEL);
            if (bits == 4 || !HAS_DOT)
                weights[v] = ((bits == 4 ? group % 2 : half) ? weights[v] >> 4 : weights[v]) & LOW_HALVES;
        }
        UNROLL
        for (int r = 0; r < rows; r++) {
            int32_t four;
            memcpy(&four, runs[r]->bytes + 4 * group, sizeof four);
            const ivec inputs = ivec_splat(four);
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r][v] = add_group(group == 0, sums[r][v], weights[v], inputs);
        }
    }
}

ALWAYS_INLINE void add_run(const int bits, const int half, const int rows, const int vectors,
                           const struct weight_blocks *blocks, const struct columns *columns, int64_t block,
                           int64_t word, const struct quantized_run *const *runs, vec totals[][ROW_VECTORS])
{
    ivec sums[TILE_ROWS][TILE_VECTORS];
    sum_run(bits, half, rows, vectors, columns, word, runs, sums);
    UNROLL
    for (int v = 0; v < vectors; v++) {
        const vec scales = scales_at(blocks, &columns[v], block) * (half ? 16.0F : 1.0F);
        const vec zeros = zeros_at(&columns[v], block) - (float)DOT_OFFSET;
        UNROLL
        for (int r = 0; r < rows; r++) {
            vec sum = ivec_to_floats(HAS_DOT ? sums[r][v] : ivec_add_pairs(sums[r][v]));
            if (!half)
                sum = vec_fma(zeros, vec_splat(runs[r]->negated_sum), sum);
            totals[r][v] = vec_fma(sum * scales, vec_splat(runs[r]->scale), totals[r][v]);
        }
    }
}

ALWAYS_INLINE void run_quantized_tile(const int bits, const int rows, const int vectors, const struct tile_setup *setup,
                                      const struct tile *tile)
{
    const struct weight_blocks blocks = *setup->gemm->blocks;
    const int64_t run_words = QUANTIZED_RUN * bits / WORD_BITS, words = setup->depth * bits / WORD_BITS;
    const int64_t block_words = blocks.size * bits / WORD_BITS;
    vec totals[TILE_ROWS][ROW_VECTORS];
    struct columns columns[TILE_VECTORS];
    const struct quantized_run *runs[TILE_ROWS];
    start_tile(rows, vectors, tile, totals);
    UNROLL
    for (int v = 0; v < vectors; v++)
        columns[v] = columns_at(bits, setup->gemm, tile->column + v * LANES);
    UNROLL
    for (int r = 0; r < rows; r++)
        runs[r] = (const struct quantized_run *)((const float *)tile->a + tile->row_offsets[r]);
    for (int64_t word = 0, block = 0, block_end = block_words; word < words; word += run_words) {
        block += word == block_end;
        block_end += word == block_end ? block_words : 0;
        UNROLL
        for (int i = 0; i < run_words; i++)
            if (rows <= MOST_THIN_ROWS)
                fetch_panels_ahead(vectors, setup, columns, word + i);
        add_run(bits, 0, rows, vectors, &blocks, columns, block, word, runs, totals);
        if (bits == 8 && !HAS_DOT)
            add_run(bits, 1, rows, vectors, &blocks, columns, block, word, runs, totals);
        UNROLL
        for (int r = 0; r < rows; r++)
            runs[r]++;
    }
    finish_tile(rows, vectors, setup, tile, totals);
}

/* clang-format off */
#define DEFINE_TILE(bits, rows, vectors) \
    DEFINE_TILE_FUNCTION(tile_##bits##_##rows##_##vectors, run_quantized_tile(bits, rows, vectors, setup, tile))
#define LIST_TILE(bits, rows, vectors) [((rows) - 1) * VECTORS + (vectors) - 1] = {tile_##bits##_##rows##_##vectors},
#define FOR_EACH_HEIGHT(X, bits, vectors) X(bits, 1, vectors) X(bits, 2, vectors) X(bits, 3, vectors) X(bits, 4, vectors)
#define FOR_EACH_TILE(X, bits) FOR_EACH_HEIGHT(X, bits, 1) FOR_EACH_HEIGHT(X, bits, 2)

enum { ROWS = 4, VECTORS = 2 };

#define DEFINE_KERNEL(bits) \
    FOR_EACH_TILE(DEFINE_TILE, bits) \
    static const struct tile_functions tiles_##bits[ROWS * VECTORS] = {FOR_EACH_TILE(LIST_TILE, bits)}; \
    static void quantize_##bits(const float *row, int64_t depth, float *to) \
    { \
        for (int64_t run = 0; run < depth / QUANTIZED_RUN; run++) \
            quantize_run(bits, row + run * QUANTIZED_RUN, (struct quantized_run *)to + run); \
    }

#define DESCRIBE(bits) \
    {GEMM_BLOCKS##bits##_INT8, BUILD_FEATURES, .input_bytes = sizeof(float), .weight_bits = (bits), .lanes = LANES, \
     .tile_rows = ROWS, .tile_columns = VECTORS * LANES, .depth_step = WORD_BITS / (bits), BLOCK_PACKING(bits), \
     .tiles = tiles_##bits, .is_one_pass = true, .quantize_row = quantize_##bits, .final_operations = 5, \
     .multiply_adds = HAS_DOT ? MULTIPLY_ADDS : INTEGER_MULTIPLY_ADDS}

DEFINE_KERNEL(4)
DEFINE_KERNEL(8)
/* clang-format on */

const struct int8_block_microkernels PER_EXTENSION(int8_block_microkernels) = {DESCRIBE(4), DESCRIBE(8)};
