#include "plugin_cpu/kernels/reduce/search.h"

#include "plugin_cpu/simd/simd.h"

#include <math.h>

struct leaders {
    vec best;
    ivec places;
};

/* Some consecutive places on the axis, each a contiguous row of searches. */
struct rows {
    const float *from;
    int64_t stride;
    int32_t first, count;
    float sign, high;
};

/* A leader that is NaN stays. */
static struct leaders challenge_with_nans(struct leaders leaders, const struct rows *rows, int64_t column,
                                          int64_t lanes)
{
    for (int32_t k = 0; k < rows->count; k++) {
        const vec given = vec_load_up_to(rows->from + k * rows->stride + column, lanes);
        const vec x = vec_min(vec_splat(rows->high), given * rows->sign);
        const ivec wins = ~(x <= leaders.best) & ~vec_is_nan(leaders.best);
        leaders.best = vec_select(wins, x, leaders.best);
        leaders.places = (wins & (rows->first + k)) | (~wins & leaders.places);
    }
    return leaders;
}

ALWAYS_INLINE void challenge(struct search_scratch *scratch, const struct rows *rows, int64_t column, int64_t lanes)
{
    const struct leaders before = {vec_load(scratch->best + column), (ivec)vec_load(scratch->places + column)};
    const ivec flip = (ivec)vec_splat(rows->sign) & INT32_MIN;
    struct leaders leaders = before;
    ivec place = (ivec){0} + rows->first;
    vec sum = vec_zero(); /* it reveals a NaN for one operation */
    for (int32_t k = 0; k < rows->count; k++, place += 1) {
        const vec given = vec_load_up_to(rows->from + k * rows->stride + column, lanes);
        const vec x = vec_min(vec_splat(rows->high), (vec)((ivec)given ^ flip));
        sum += given;
        leaders.places = (ivec)vec_select(x > leaders.best, (vec)place, (vec)leaders.places);
        leaders.best = vec_max(x, leaders.best);
    }
    if (__builtin_expect(vec_any(vec_is_nan(sum)), 0))
        leaders = challenge_with_nans(before, rows, column, lanes);
    vec_store(scratch->best + column, leaders.best);
    vec_store(scratch->places + column, (vec)leaders.places);
}

static void challenge_rows(struct search_scratch *scratch, const struct rows *given, int64_t width)
{
    const struct rows rows = *given;
    int64_t column = 0;
    for (; column + LANES <= width; column += LANES)
        challenge(scratch, &rows, column, LANES);
    if (column < width)
        challenge(scratch, &rows, column, width - column);
}

/* One row of a tile. */
struct line {
    const float *from;
    int64_t *to;
    int64_t width, stride, to_stride;
};

static void search_across(const struct search *search, const struct line *line, struct search_scratch *scratch)
{
    const int64_t last = search->count - 1, step = search->is_backward ? -search->stride : search->stride;
    const float *from = line->from + (search->is_backward ? last * search->stride : 0);
    for (int64_t column = 0; column < line->width; column += LANES) {
        vec_store(scratch->best + column, vec_splat(search->low));
        vec_store(scratch->places + column, vec_zero());
    }
    for (int64_t k = 0; k <= last; k += SEARCH_ROWS) {
        struct rows rows = {from + k * step, step,        (int32_t)k, (int32_t)min_i64(SEARCH_ROWS, search->count - k),
                            search->sign,    search->high};
        if (search->program.step_count || line->stride != 1) {
            PER_ISA(pointwise_kernels)
                .run_rows(&search->program, &(struct pointwise_source){rows.from, step, line->stride},
                          &(struct pointwise_target){scratch->rows, line->width, 1}, rows.count, line->width);
            rows.from = scratch->rows;
            rows.stride = line->width;
        }
        challenge_rows(scratch, &rows, line->width);
    }

    typedef int64_t wide __attribute__((vector_size(8 * LANES), aligned(8)));
    int64_t column = 0;
    for (; line->to_stride == 1 && column + LANES <= line->width; column += LANES) {
        const ivec places = (ivec)vec_load(scratch->places + column);
        *(wide *)(line->to + column) =
            __builtin_convertvector(search->is_backward ? (int32_t)last - places : places, wide);
    }
    for (; column < line->width; column++) {
        int32_t place;
        memcpy(&place, scratch->places + column, sizeof place);
        line->to[column * line->to_stride] = search->is_backward ? last - place : place;
    }
}

/* NaN if there is one. */
static float greatest(const float *from, int64_t count, float sign)
{
    vec best = vec_splat(from[0] * sign), other = best;
    ivec is_nan = {0};
    int64_t i = 0;
    for (; i + LANES + LANES <= count; i += LANES + LANES) {
        const vec x = vec_load(from + i) * sign, y = vec_load(from + i + LANES) * sign;
        is_nan |= vec_is_nan(x) | vec_is_nan(y);
        best = vec_max(best, x);
        other = vec_max(other, y);
    }
    for (; i < count; i += LANES) {
        const vec x = vec_load_up_to(from + i, count - i) * sign;
        is_nan |= vec_is_nan(x);
        best = vec_select(ivec_iota() < (int32_t)(count - i), vec_max(best, x), best);
    }
    return vec_any(is_nan) ? NAN : vec_max_lanes(vec_max(best, other));
}

static bool holds(const float *from, float wanted)
{
    const vec x = vec_load(from);
    return vec_any((x == wanted) | vec_is_nan(x));
}

/* Of an element that is there. If that is a number, no NaN is. */
static int64_t place_of(const float *from, int64_t count, float wanted, bool is_backward)
{
    int64_t skipped = 0;
    while (skipped + LANES < count && !holds(from + (is_backward ? count - LANES - skipped : skipped), wanted))
        skipped += LANES;
    for (;; skipped++) {
        const int64_t place = is_backward ? count - 1 - skipped : skipped;
        if (from[place] == wanted || isnan(from[place]) || skipped == count - 1)
            return place;
    }
}

static int64_t search_run(const struct search *search, const float *from, struct search_scratch *scratch)
{
    float best = 0;
    int64_t place = 0;
    for (int64_t done = 0; done < search->count && !isnan(best); done += SEARCH_WIDTH) {
        const int64_t count = min_i64(SEARCH_WIDTH, search->count - done);
        const int64_t first = search->is_backward ? search->count - done - count : done;
        const float *piece = from + first;
        if (search->program.step_count) {
            PER_ISA(pointwise_kernels).run_span(&search->program, piece, scratch->rows, count);
            piece = scratch->rows;
        }
        const float challenger = greatest(piece, count, search->sign);
        if (!done || !(challenger <= best)) {
            best = challenger;
            place = first + place_of(piece, count, best * search->sign, search->is_backward);
        }
    }
    return place;
}

static void search_along(const struct search *search, const struct line *line, struct search_scratch *scratch)
{
    for (int64_t column = 0; column < line->width; column++)
        line->to[column * line->to_stride] = search_run(search, line->from + column * line->stride, scratch);
}

static restride_status search_tile(const struct search *search, void *const *operands, size_t item, void *scratch,
                                   void (*search_line)(const struct search *, const struct line *,
                                                       struct search_scratch *))
{
    const struct nest *nest = nest_set_find(&search->kept, &item);
    const int64_t *from = nest->operands[0].strides, *to = nest->operands[1].strides;
    int64_t sizes[TILE_RANK], offsets[2];
    nest_find_tile(nest, (int64_t)item, sizes, offsets);
    for (int64_t plane = 0; plane < sizes[2]; plane++) {
        for (int64_t row = 0; row < sizes[1]; row++) {
            const struct line line = {(const float *)operands[0] + offsets[0] + plane * from[2] + row * from[1],
                                      (int64_t *)operands[1] + offsets[1] + plane * to[2] + row * to[1], sizes[0],
                                      from[0], to[0]};
            search_line(search, &line, scratch);
        }
    }
    return RESTRIDE_OK;
}

static restride_status run_across(const void *state, void *const *operands, size_t item, void *scratch)
{
    return search_tile(state, operands, item, scratch, search_across);
}

static restride_status run_along(const void *state, void *const *operands, size_t item, void *scratch)
{
    return search_tile(state, operands, item, scratch, search_along);
}

const struct search_kernels PER_ISA(search_kernels) = {run_across, run_along};
