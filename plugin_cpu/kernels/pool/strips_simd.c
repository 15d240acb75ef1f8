/* The 3 by 3 window on planar data, without a buffer: a strip of one vector's width moves down a band, and each input
 * row is combined once and stays in a register for the next window. */
#include "plugin_cpu/kernels/pool/combine.h"
#include "plugin_cpu/kernels/pool/planar.h"
#include "plugin_cpu/simd/pairs.h"

/* The side on which a strip's outermost window has one tap in the padding. */
enum edge { NO_EDGE, LEFT_EDGE, RIGHT_EDGE };

/* What each instantiation holds constant. */
struct form {
    bool is_max;
    int stride;
    enum edge edge;
};

ALWAYS_INLINE vec shifted(bool is_max, vec v, int distance)
{
    const ivec sources = ivec_iota() + distance;
    return vec_select((sources < 0) | (sources >= LANES), pool_neutral(is_max), vec_permute(v, sources));
}

/* What a strip takes from an input row. At stride 1 that is `low` alone, already combined along the width. At stride 2
 * it is two vectors and the one column that they leave, since loads that cross cache lines cost more than shuffles. */
struct columns {
    vec low, high, leftover;
};

ALWAYS_INLINE struct columns combine_columns(struct form form, struct columns a, struct columns b)
{
    return (struct columns){pool_combine(form.is_max, a.low, b.low), pool_combine(form.is_max, a.high, b.high),
                            form.edge == NO_EDGE ? pool_combine(form.is_max, a.leftover, b.leftover) : a.leftover};
}

ALWAYS_INLINE struct columns neutral_columns(struct form form)
{
    const vec neutral = pool_neutral(form.is_max);
    return (struct columns){neutral, neutral, neutral};
}

/* The strip's first window begins at `data[at]`. */
ALWAYS_INLINE struct columns row_inside(struct form form, const float *data, int64_t at)
{
    struct columns columns = neutral_columns(form);
    if (form.stride == 1) {
        const vec second = vec_load(data + at + 1);
        const vec first = form.edge == LEFT_EDGE ? shifted(form.is_max, second, -1) : vec_load(data + at);
        const vec third = form.edge == RIGHT_EDGE ? shifted(form.is_max, second, 1) : vec_load(data + at + 2);
        columns.low = pool_combine(form.is_max, pool_combine(form.is_max, first, second), third);
        return columns;
    }
    const float *from = data + (form.edge == LEFT_EDGE ? at + 1 : at);
    columns.low = vec_load(from);
    columns.high = vec_load(from + LANES);
    if (form.edge == NO_EDGE)
        columns.leftover = vec_splat(from[LANES + LANES]);
    return columns;
}

/* A window's remaining tap is in the lanes of its neighbour. */
ALWAYS_INLINE vec windows_of_stride_2(struct form form, struct columns columns)
{
    const vec even = vec_even_lanes_mixed(columns.low, columns.high),
              odd = vec_odd_lanes_mixed(columns.low, columns.high);
    const int direction = form.edge == LEFT_EDGE ? -1 : 1;
    const ivec neighbours = ivec_iota() + direction;
    const vec moved = vec_permute(form.edge == LEFT_EDGE ? odd : even, ivec_mixed_position(neighbours));
    const vec third = vec_select((neighbours < 0) | (neighbours >= LANES), columns.leftover, moved);
    return pool_combine(form.is_max, vec_unmix(pool_combine(form.is_max, even, odd)), third);
}

ALWAYS_INLINE void store_row(struct form form, float *to, struct columns columns, vec scales, float row_scale)
{
    const vec pooled = form.stride == 2 ? windows_of_stride_2(form, columns) : columns.low;
    vec_store(to, form.is_max ? pooled : pooled * (scales * row_scale));
}

ALWAYS_INLINE void pool_strip(struct form form, const struct pool_window *window, const struct pool_band *band,
                              int64_t x)
{
    const struct pool_axis *height = &window->height;
    const float *const data = band->source.data, *const row_scales = height->scales;
    const int64_t pitch = band->source.pitch, output_pitch = window->width.window.output, end = band->rows.end;
    const int64_t inside_end = clamp_i64(height->interior_end, band->rows.first, end);
    const vec scales = vec_load(window->width.scales + x) * band->scale;
    int64_t y = band->rows.first;
    const int64_t top = y * form.stride - height->window.pad_begin;
    int64_t at = (top - band->source.first_row) * pitch + x * form.stride - window->width.window.pad_begin;
    float *to = band->output + y * output_pitch + x;
    /* At stride 2 the core's own prefetcher falls behind, so the strips share out the memory after their band. */
    const int64_t rows = end - y, read_in_step = (int64_t)4 * LANES;
    const float *ahead = data + (top - band->source.first_row + 2 * rows + 1) * pitch + 4 * x * rows;

    struct columns newest = top < 0 ? neutral_columns(form) : row_inside(form, data, at), pair = newest;
    if (form.stride == 1) {
        newest = row_inside(form, data, at + pitch);
        pair = combine_columns(form, pair, newest);
    }
    for (; y < inside_end; y++, at += form.stride * pitch, to += output_pitch, ahead += read_in_step) {
        if (form.stride == 2) {
            UNROLL
            for (int64_t i = 0; i < read_in_step; i += 16)
                __builtin_prefetch(ahead + i, 0, 2);
            pair = combine_columns(form, newest, row_inside(form, data, at + pitch));
        }
        const struct columns bottom = row_inside(form, data, at + 2 * pitch);
        store_row(form, to, combine_columns(form, pair, bottom), scales, row_scales[y]);
        pair = combine_columns(form, newest, bottom);
        newest = bottom;
    }
    /* At most the last window lacks a row, its third. */
    if (y < end) {
        if (form.stride == 2)
            pair = combine_columns(form, newest, row_inside(form, data, at + pitch));
        store_row(form, to, pair, scales, row_scales[y]);
    }
}

/* The last strip overlaps the one before it. */
ALWAYS_INLINE void pool_strips_as(bool is_max, int stride, const struct pool_window *window,
                                  const struct pool_band *band)
{
    const struct pool_axis *width = &window->width;
    for (int64_t next = 0; next < width->window.output; next += LANES) {
        const int64_t x = min_i64(next, width->window.output - LANES);
        if (x < width->interior_first)
            pool_strip((struct form){is_max, stride, LEFT_EDGE}, window, band, x);
        else if (x + LANES > width->interior_end)
            pool_strip((struct form){is_max, stride, RIGHT_EDGE}, window, band, x);
        else
            pool_strip((struct form){is_max, stride, NO_EDGE}, window, band, x);
    }
}

static void pool_strips(const struct pool_window *window, const struct pool_band *band)
{
    const bool is_dense = window->width.window.stride == 1;
    if (window->is_max && is_dense)
        pool_strips_as(true, 1, window, band);
    else if (window->is_max)
        pool_strips_as(true, 2, window, band);
    else if (is_dense)
        pool_strips_as(false, 1, window, band);
    else
        pool_strips_as(false, 2, window, band);
}

const struct pool_strip_kernels PER_ISA(pool_strip_kernels) = {pool_strips};
