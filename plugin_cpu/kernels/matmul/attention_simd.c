#include "plugin_cpu/kernels/matmul/attention.h"

#include "plugin_cpu/simd/math.h"

/* Returns the row's maximum in every lane. The lanes past its end become minus infinity. */
ALWAYS_INLINE vec mask_row(float *scores, const float *mask, int64_t width, vec scale)
{
    vec largest = vec_splat(-INFINITY);
    int64_t x = 0;
    for (; x + LANES <= width; x += LANES) {
        const vec score = vec_fma(vec_load(scores + x), scale, mask ? vec_load(mask + x) : vec_zero());
        vec_store(scores + x, score);
        largest = vec_max(score, largest);
    }
    if (x < width) {
        const int count = (int)(width - x);
        const vec score = vec_fma(vec_load(scores + x), scale, mask ? vec_load_first(mask + x, count) : vec_zero());
        vec_store(scores + x, vec_select(ivec_iota() < count, score, vec_splat(-INFINITY)));
        largest = vec_max(vec_load(scores + x), largest);
    }
    return vec_splat(vec_max_lanes(largest));
}

static void exponentiate(const struct score_rows *given, float *factors)
{
    const struct score_rows rows = *given;
    /* In two passes over the block, so that no row waits for its own maximum. */
    for (int64_t row = 0; row < rows.rows; row++) {
        float *scores = rows.scores + row * rows.pitch;
        factors[row] =
            (rows.mask ? mask_row(scores, rows.mask + row * rows.mask_row_stride, rows.width, vec_splat(rows.scale))
                       : mask_row(scores, NULL, rows.width, vec_splat(rows.scale)))[0];
    }
    for (int64_t row = 0; row < rows.rows; row++) {
        float *scores = rows.scores + row * rows.pitch;
        const vec largest = vec_splat(factors[row]);
        vec sum = vec_zero();
        for (int64_t x = 0; x < rows.width; x += LANES) {
            const vec weight = vec_exp2_bounded((vec_load(scores + x) - largest) * (float)M_LOG2E);
            vec_store(scores + x, weight);
            sum += weight;
        }
        factors[row] = 1 / vec_sum_lanes(sum);
    }
}

static void scale_rows(float *data, int64_t row_stride, int64_t rows, int64_t width, const float *factors)
{
    for (int64_t row = 0; row < rows; row++, data += row_stride) {
        const vec factor = vec_splat(factors[row]);
        for (int64_t x = 0; x < width; x += LANES)
            vec_store_up_to(data + x, vec_load_up_to(data + x, width - x) * factor, width - x);
    }
}

const struct attention_kernels PER_ISA(attention_kernels) = {exponentiate, scale_rows};
