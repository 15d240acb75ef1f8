#include "plugin_cpu/kernels/quantized/weight_only.h"

#include "plugin_cpu/simd/integers.h"

/* Enough sums to hide the latency of a multiply-add. */
enum { ROW_VECTORS = 4 };

/* Language models' activations seldom reach it. */
#define LEAST_OUTLIER 0x1p13F

ALWAYS_INLINE int64_t offset_of(int64_t column, int64_t length, int64_t index)
{
    return (int64_t)((uint64_t)column / PANEL) * length * PANEL + index * PANEL + (int64_t)((uint64_t)column % PANEL);
}

ALWAYS_INLINE vec scales_at(const struct block_weights *weights, int64_t column, int64_t block)
{
    return weights->scales ? vec_load(weights->scales + offset_of(column, weights->blocks, block))
                           : vec_splat(weights->scale);
}

ALWAYS_INLINE vec zeros_at(const struct block_weights *weights, int64_t column, int64_t block)
{
    const vec common = weights->zero - vec_load(weights->floors + column);
    return weights->zeros ? vec_load(weights->zeros + offset_of(column, weights->blocks, block)) + common : common;
}

ALWAYS_INLINE void dequantize_vector(const int bits, const struct block_weights *weights, int64_t column, float *to)
{
    const uint32_t *steps = weights->steps + offset_of(column, weights->words, 0);
    const int per_word = WORD_BITS / bits;
    int64_t left = weights->depth;
    for (int64_t block = 0; block < weights->blocks; block++) {
        const vec scales = scales_at(weights, column, block), zeros = zeros_at(weights, column, block);
        for (int64_t words = weights->block_words; words > 0 && left > 0; words--, steps += PANEL) {
            const uvec word = (uvec)ivec_load(steps);
            UNROLL
            for (int i = 0; i < per_word; i++)
                if (i < left)
                    vec_store(to + i * PANEL,
                              (ivec_to_floats((ivec)(word >> (i * bits)) & ((1 << bits) - 1)) - zeros) * scales);
            to += min_i64(left, per_word) * PANEL;
            left -= per_word;
        }
    }
}

static void dequantize(const struct block_weights *weights, int64_t column, int64_t columns, float *panels)
{
    for (int64_t i = 0; i < round_up(columns, PANEL); i += LANES) {
        float *to = panels + offset_of(i, weights->depth, 0);
        if (weights->bits == 4)
            dequantize_vector(4, weights, column + i, to);
        else if (weights->bits == 8)
            dequantize_vector(8, weights, column + i, to);
        else
            dequantize_vector(2, weights, column + i, to);
    }
}

/* A step is masked where it lies in its half of the word, and not shifted down; so the element of `a` that it meets is
 * made smaller by as much. After the elements come their sums over each run, for the zero points. */
static bool prepare_row(const struct block_weights *weights, const float *a, float *row)
{
    const int64_t per_word = WORD_BITS / weights->bits, padded = weights->words * per_word;
    const int64_t block_size = weights->block_words * per_word;
    /* The factors repeat at least this often. */
    enum { PERIOD = 16 };
    float factors[2 * PERIOD];
    for (int i = 0; i < 2 * PERIOD; i++)
        factors[i] = 1 / (float)(1 << (i * weights->bits % HALF_WORD_BITS));
    float *run_sums = row + padded;
    ivec has_outlier = {0};
    for (int64_t first = 0, end, block_end = block_size; first < weights->depth; first = end) {
        block_end += first == block_end ? block_size : 0;
        end = min_i64(min_i64(weights->depth, block_end), first + RUN_STEPS);
        vec sums = vec_zero();
        for (int64_t k = first; k < end; k += LANES) {
            const vec x = vec_load_up_to(a + k, end - k);
            sums += x;
            has_outlier |= vec_abs(x) >= LEAST_OUTLIER;
            vec_store_up_to(row + k, x * vec_load(factors + (k & (PERIOD - 1))), end - k);
        }
        *run_sums++ = vec_sum_lanes(sums);
    }
    memset(row + weights->depth, 0, (size_t)(padded - weights->depth) * sizeof *row);
    return !vec_any(has_outlier);
}

ALWAYS_INLINE void add_word(const int bits, const int vectors, const uint32_t *const *steps, int64_t word,
                            const float *a, vec *sums)
{
    const int per_half = HALF_WORD_BITS / bits;
    ivec halves[ROW_VECTORS];
    UNROLL
    for (int i = 0; i < 2 * per_half; i++) {
        const vec x = vec_splat(a[i]);
        UNROLL
        for (int v = 0; v < vectors; v++) {
            if (i % per_half == 0)
                halves[v] = i ? halves[v] >> HALF_WORD_BITS : ivec_load(steps[v] + word * PANEL);
            const ivec step = halves[v] & (((1 << bits) - 1) << (i % per_half * bits));
            sums[v] = vec_accumulate(sums[v], x, ivec_to_floats(step));
        }
    }
}

ALWAYS_INLINE void multiply_vectors(const int bits, const int vectors, const struct block_weights *weights,
                                    const float *row, int64_t column, float *totals)
{
    const float *run_sums = row + weights->words * (WORD_BITS / bits);
    const uint32_t *steps[ROW_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++) {
        steps[v] = weights->steps + offset_of(column + v * LANES, weights->words, 0);
        vec_store(totals + v * LANES, vec_zero());
    }
    for (int64_t block = 0, word = 0, block_end = weights->block_words; word < weights->words; run_sums++) {
        if (word == block_end) {
            block++;
            block_end += weights->block_words;
        }
        const int64_t end = min_i64(min_i64(weights->words, block_end), word + RUN_STEPS * bits / WORD_BITS);
        vec sums[ROW_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] = zeros_at(weights, column + v * LANES, block) * -*run_sums;
        for (; word < end; word++)
            add_word(bits, vectors, steps, word, row + word * (WORD_BITS / bits), sums);
        UNROLL
        for (int v = 0; v < vectors; v++)
            vec_store(totals + v * LANES,
                      vec_fma(sums[v], scales_at(weights, column + v * LANES, block), vec_load(totals + v * LANES)));
    }
}

ALWAYS_INLINE void multiply_columns(const int bits, const struct block_weights *weights, const float *row,
                                    int64_t column, int64_t columns, float *sums)
{
    int64_t i = 0;
    for (; i + ROW_VECTORS * LANES <= round_up(columns, PANEL); i += ROW_VECTORS * LANES)
        multiply_vectors(bits, ROW_VECTORS, weights, row, column + i, sums + i);
    for (; i < columns; i += LANES)
        multiply_vectors(bits, 1, weights, row, column + i, sums + i);
}

static void multiply_row(const struct block_weights *weights, const float *row, int64_t column, int64_t columns,
                         float *sums)
{
    if (weights->bits == 4)
        multiply_columns(4, weights, row, column, columns, sums);
    else if (weights->bits == 8)
        multiply_columns(8, weights, row, column, columns, sums);
    else
        multiply_columns(2, weights, row, column, columns, sums);
}

static void multiply_plain_row(const struct block_weights *weights, const float *a, int64_t column, int64_t columns,
                               float *sums)
{
    const int bits = weights->bits, per_word = WORD_BITS / bits;
    for (int64_t i = 0; i < columns; i += LANES) {
        const uint32_t *steps = weights->steps + offset_of(column + i, weights->words, 0);
        vec sum = vec_zero();
        for (int64_t word = 0, k = 0; word < weights->words; word++) {
            const int64_t block = word / weights->block_words;
            const vec scales = scales_at(weights, column + i, block), zeros = zeros_at(weights, column + i, block);
            uvec packed = (uvec)ivec_load(steps + word * PANEL);
            for (const int64_t end = min_i64(weights->depth, k + per_word); k < end; k++, packed >>= bits)
                sum =
                    vec_fma(vec_splat(a[k]), (ivec_to_floats((ivec)packed & ((1 << bits) - 1)) - zeros) * scales, sum);
        }
        vec_store(sums + i, sum);
    }
}

const struct weight_only_kernels PER_ISA(weight_only_kernels) = {dequantize, prepare_row, multiply_row,
                                                                 multiply_plain_row};
