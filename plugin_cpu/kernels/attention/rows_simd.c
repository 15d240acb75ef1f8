#include "plugin_cpu/kernels/attention/rows.h"

#include "base/memory.h"
#include "base/sizes.h"
#include "plugin_cpu/simd/lane_dots.h"
#include "plugin_cpu/simd/math.h"

/* A cache comes from memory. So many of its rows are fetched ahead, and so many values stay in the L1 cache. */
enum { ROWS_AHEAD = 16, VALUES_AT_A_TIME = 16, VALUE_VECTORS = 8, LINE_FLOATS = CACHE_LINE_BYTES / sizeof(float) };

ALWAYS_INLINE vec masked(const bool has_mask, vec score, vec scale, const float *mask, int64_t lanes)
{
    return has_mask ? (vec)vec_fma(score, scale, vec_load_up_to(mask, lanes)) : score * scale;
}

/* The lanes past the row's end become minus infinity. */
ALWAYS_INLINE float mask_row(const bool has_mask, const struct score_row row, vec scale)
{
    vec greatest = vec_splat(-INFINITY);
    int64_t x = 0;
    for (; x + LANES <= row.count; x += LANES) {
        const vec score = masked(has_mask, vec_load(row.scores + x), scale, has_mask ? row.mask + x : NULL, LANES);
        vec_store(row.scores + x, score);
        greatest = vec_max(score, greatest);
    }
    if (x < row.count) {
        const int lanes = (int)(row.count - x);
        const vec score = masked(has_mask, vec_load(row.scores + x), scale, has_mask ? row.mask + x : NULL, lanes);
        vec_store(row.scores + x, vec_select(ivec_iota() < lanes, score, vec_splat(-INFINITY)));
        greatest = vec_max(vec_load(row.scores + x), greatest);
    }
    return vec_max_lanes(greatest);
}

static void exponentiate(struct score_row *rows, int64_t count, struct score_scaling scaling)
{
    const vec scale = vec_splat(scaling.softcap > 0 ? scaling.softcap : scaling.scale);
    /* In two passes over the block, so that no row waits for its own maximum. */
    for (struct score_row *row = rows; row < rows + count; row++) {
        for (int64_t x = 0; scaling.softcap > 0 && x < row->count; x += LANES)
            vec_store(row->scores + x, vec_tanh(vec_load(row->scores + x) * (scaling.scale / scaling.softcap)));
        row->greatest = row->mask ? mask_row(true, *row, scale) : mask_row(false, *row, scale);
    }
    for (struct score_row *row = rows; row < rows + count; row++) {
        const vec shift = vec_splat(row->greatest == -INFINITY ? 0 : row->greatest);
        vec sum = vec_zero();
        for (float *score = row->scores, *end = score + row->count; score < end; score += LANES) {
            const vec weight = vec_exp2_bounded((vec_load(score) - shift) * (float)M_LOG2E);
            vec_store(score, weight);
            sum += weight;
        }
        row->sum = vec_sum_lanes(sum);
    }
}

/* A NaN is not below anything. */
static void find_unmasked(const float *mask, float margin, int64_t *first, int64_t *end)
{
    int64_t from = *first, to = *end, x = from;
    vec highest = vec_splat(-INFINITY);
    for (; x + LANES <= to; x += LANES)
        highest = vec_max(vec_load(mask + x), highest);
    float greatest = vec_max_lanes(highest);
    for (; x < to; x++)
        greatest = mask[x] > greatest ? mask[x] : greatest;
    /* Beside a huge mask, the scores are lost in the rounding and so is the margin. */
    const float bound = greatest - margin - fabsf(greatest) * 0x1p-20F;
    while (from + LANES <= to && !vec_any(~(vec_load(mask + from) < bound)))
        from += LANES;
    while (from < to && mask[from] < bound)
        from++;
    while (from + LANES <= to && !vec_any(~(vec_load(mask + to - LANES) < bound)))
        to -= LANES;
    while (from < to && mask[to - 1] < bound)
        to--;
    *first = from;
    *end = to;
}

ALWAYS_INLINE void fetch_rows(const struct cache_rows *rows, int64_t first, int64_t end)
{
    for (int64_t row = first; row < end; row++)
        for (int64_t i = 0; i < rows->size; i += LINE_FLOATS)
            __builtin_prefetch(
                (const void *)((uintptr_t)rows->data + (uintptr_t)(row * rows->stride + i) * sizeof(float)));
}

/* A key in each lane. The lanes past `count` repeat the last. */
ALWAYS_INLINE vec score_lanes(const struct cache_rows *keys, const float *first, const int64_t count,
                              const float *query)
{
    vec sums[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++)
        sums[i] = vec_zero();
    add_lane_dots(sums, query, first, keys->stride, count, keys->size);
    return total_lane_dots(sums);
}

/* The fetches are spread over the queries, so that the memory is never idle. */
static void score_keys(const struct cache_rows *given, const float *const *queries, int64_t query_count, float *scores,
                       int64_t pitch)
{
    const struct cache_rows keys = *given;
    const int64_t share = ceil_div(LANES, query_count);
    for (int64_t key = 0; key < keys.count; key += LANES)
        for (int64_t q = 0, ahead = key + ROWS_AHEAD; q < query_count; q++, ahead += share) {
            fetch_rows(&keys, ahead, min_i64(ahead + share, key + ROWS_AHEAD + LANES));
            const float *first = keys.data + key * keys.stride;
            vec_store(scores + q * pitch + key, key + LANES <= keys.count
                                                    ? score_lanes(&keys, first, LANES, queries[q])
                                                    : score_lanes(&keys, first, keys.count - key, queries[q]));
        }
}

ALWAYS_INLINE void add_values(const int vectors, int64_t lanes, const float *from, int64_t stride, int64_t count,
                              const float *weights, float *to)
{
    vec sums[VALUE_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++)
        sums[v] = vec_load_up_to(to + v * LANES, lanes);
    for (int64_t k = 0; k < count; k++, from += stride) {
        const vec weight = vec_splat(weights[k]);
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] = vec_fma(vec_load_up_to(from + v * LANES, lanes), weight, sums[v]);
    }
    UNROLL
    for (int v = 0; v < vectors; v++)
        vec_store_up_to(to + v * LANES, sums[v], lanes);
}

static void weigh_values(const struct cache_rows *given, const float *weights, int64_t query_count, int64_t pitch,
                         float *to, int64_t to_pitch)
{
    const struct cache_rows values = *given;
    const int64_t share = ceil_div(VALUES_AT_A_TIME, query_count);
    for (int64_t q = 0; q < query_count; q++)
        memset(to + q * to_pitch, 0, (size_t)values.size * sizeof *to);
    for (int64_t key = 0; key < values.count; key += VALUES_AT_A_TIME)
        for (int64_t q = 0, ahead = key + ROWS_AHEAD; q < query_count; q++, ahead += share) {
            fetch_rows(&values, ahead, min_i64(ahead + share, key + ROWS_AHEAD + VALUES_AT_A_TIME));
            const int64_t count = min_i64(VALUES_AT_A_TIME, values.count - key);
            const float *from = values.data + key * values.stride, *factors = weights + q * pitch + key;
            float *sums = to + q * to_pitch;
            int64_t i = 0;
            for (; i + VALUE_VECTORS * LANES <= values.size; i += VALUE_VECTORS * LANES)
                add_values(VALUE_VECTORS, LANES, from + i, values.stride, count, factors, sums + i);
            for (; i + VALUE_VECTORS / 2 * LANES <= values.size; i += VALUE_VECTORS / 2 * LANES)
                add_values(VALUE_VECTORS / 2, LANES, from + i, values.stride, count, factors, sums + i);
            for (; i < values.size; i += LANES)
                add_values(1, values.size - i, from + i, values.stride, count, factors, sums + i);
        }
}

static void mix(float *to, float own, const float *added, float factor, int64_t count)
{
    for (int64_t x = 0; x < count; x += LANES) {
        const vec scaled = vec_load_up_to(to + x, count - x) * own;
        vec_store_up_to(to + x, added ? vec_scaled_sum(factor, vec_load_up_to(added + x, count - x), scaled) : scaled,
                        count - x);
    }
}

static float sum_magnitudes(const float *from, int64_t count)
{
    vec sum = vec_zero();
    for (int64_t x = 0; x < count; x += LANES)
        sum += vec_abs(vec_load_up_to(from + x, count - x));
    return vec_sum_lanes(sum);
}

ALWAYS_INLINE void rotate_halves(const struct rotary_rows *row)
{
    const int64_t pairs = row->width / 2, second = row->by_element ? pairs : 0;
    for (int64_t i = 0; i < pairs; i += LANES) {
        const int64_t lanes = pairs - i;
        const vec a = vec_load_up_to(row->from + i, lanes), b = vec_load_up_to(row->from + pairs + i, lanes);
        const vec first = a * vec_load_up_to(row->cosines + i, lanes) - b * vec_load_up_to(row->sines + i, lanes);
        const vec last =
            b * vec_load_up_to(row->cosines + second + i, lanes) + a * vec_load_up_to(row->sines + second + i, lanes);
        vec_store_up_to(row->to + i, first, lanes);
        vec_store_up_to(row->to + pairs + i, last, lanes);
    }
}

ALWAYS_INLINE vec factors_of_neighbours(const struct rotary_rows *row, const float *table, int64_t i)
{
    if (row->by_element)
        return vec_load_up_to(table + i, row->width - i);
    return vec_permute(vec_load_up_to(table + i / 2, (row->width - i) / 2), ivec_iota() >> 1);
}

ALWAYS_INLINE void rotate_neighbours(const struct rotary_rows *row)
{
    for (int64_t i = 0; i < row->width; i += LANES) {
        const vec x = vec_load_up_to(row->from + i, row->width - i), others = vec_permute(x, ivec_iota() ^ 1);
        const vec turned = vec_select((ivec_iota() & 1) != 0, others, -others);
        vec_store_up_to(row->to + i,
                        x * factors_of_neighbours(row, row->cosines, i) +
                            turned * factors_of_neighbours(row, row->sines, i),
                        row->width - i);
    }
}

static void rotate(const struct rotary_rows *rows)
{
    struct rotary_rows row = *rows;
    for (int64_t r = 0; r < rows->count; r++) {
        row.from = rows->from + r * row.from_stride;
        row.cosines = rows->cosines + r * row.cosine_stride;
        row.sines = rows->sines + r * row.sine_stride;
        row.to = rows->to + r * row.to_stride;
        if (row.interleaves)
            rotate_neighbours(&row);
        else
            rotate_halves(&row);
        if (row.size > row.width && row.to != row.from)
            memcpy(row.to + row.width, row.from + row.width, (size_t)(row.size - row.width) * sizeof(float));
    }
}

const struct attention_kernels PER_ISA(attention_kernels) = {exponentiate, find_unmasked,  score_keys, weigh_values,
                                                             mix,          sum_magnitudes, rotate};
