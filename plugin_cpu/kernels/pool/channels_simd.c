/* Pooling with vectors of channels. */
#include "plugin_cpu/kernels/pool/combine.h"
#include "plugin_cpu/kernels/pool/pool.h"

/* The vectors that move together: enough to hide an addition's latency and the loops over the taps. */
#define GROUP 4

/* One output row in GROUP whole vectors of channels, or in one vector that may be partial. */
struct row {
    const struct pool_axis *width;
    const float *input; /* the first pixel of the window's first row */
    float *output;
    int64_t input_offsets[GROUP], output_offsets[GROUP];
    int64_t input_pixel, output_pixel;
    int64_t layers, layer_step, rows, row_step; /* the taps inside the input */
    int64_t first_column, end_column;
    int64_t channels;
    float scale;
};

/* What each instantiation holds constant. */
struct form {
    bool is_max;
    int vectors;
    bool has_three_rows;
};

struct group {
    vec vectors[GROUP];
};

ALWAYS_INLINE struct group neutral_group(struct form form)
{
    const vec neutral = pool_neutral(form.is_max);
    return (struct group){{neutral, neutral, neutral, neutral}};
}

ALWAYS_INLINE struct group load_group(struct form form, const struct row *row, const float *pixel)
{
    struct group group = neutral_group(form);
    group.vectors[0] = form.vectors == 1 ? vec_load_up_to(pixel, row->channels) : vec_load(pixel);
    UNROLL
    for (int i = 1; i < form.vectors; i++)
        group.vectors[i] = vec_load(pixel + row->input_offsets[i]);
    return group;
}

ALWAYS_INLINE struct group combine_groups(struct form form, struct group a, struct group b)
{
    UNROLL
    for (int i = 0; i < form.vectors; i++)
        a.vectors[i] = pool_combine(form.is_max, a.vectors[i], b.vectors[i]);
    return a;
}

ALWAYS_INLINE void store_group(struct form form, const struct row *row, int64_t x, struct group group)
{
    float *pixel = row->output + x * row->output_pixel;
    const vec scale = vec_splat(row->scale * row->width->scales[x]);
    UNROLL
    for (int i = 0; i < form.vectors; i++) {
        const vec result = form.is_max ? group.vectors[i] : group.vectors[i] * scale;
        vec_store_up_to(i ? pixel + row->output_offsets[i] : pixel, result, form.vectors == 1 ? row->channels : LANES);
    }
}

/* Adds the taps of the depth and the height at `count` input columns. */
ALWAYS_INLINE struct group combine_columns(struct form form, const struct row *row, struct pool_span columns,
                                           int64_t column_step)
{
    struct group group = neutral_group(form);
    const float *first = row->input + columns.first * row->input_pixel;
    for (int64_t z = 0; z < row->layers; z++)
        for (int64_t y = 0; y < row->rows; y++)
            for (int64_t x = 0; x < columns.count; x++)
                group = combine_groups(
                    form, group,
                    load_group(form, row, first + z * row->layer_step + y * row->row_step + x * column_step));
    return group;
}

ALWAYS_INLINE void pool_any_window(struct form form, struct row row)
{
    const int64_t step = row.width->window.dilation * row.input_pixel;
    for (int64_t x = row.first_column; x < row.end_column; x++)
        store_group(form, &row, x, combine_columns(form, &row, row.width->spans[x], step));
}

ALWAYS_INLINE struct group column_inside(struct form form, const struct row *row, int64_t x)
{
    if (!form.has_three_rows)
        return combine_columns(form, row, (struct pool_span){x, 1}, 0);
    const float *pixel = row->input + x * row->input_pixel;
    const struct group upper =
        combine_groups(form, load_group(form, row, pixel), load_group(form, row, pixel + row->row_step));
    return combine_groups(form, upper, load_group(form, row, pixel + 2 * row->row_step));
}

ALWAYS_INLINE struct group column_anywhere(struct form form, const struct row *row, int64_t x)
{
    return x >= 0 && x < row->width->window.input ? column_inside(form, row, x) : neutral_group(form);
}

/* Three adjacent taps at stride 1 or 2. Each column is combined once, and stays in registers for the next window. */
ALWAYS_INLINE void slide_three_columns(struct form form, int64_t stride, struct row row)
{
    const int64_t inside_end = clamp_i64(row.width->interior_end, row.first_column, row.end_column);
    int64_t x = row.first_column;
    int64_t left = x * stride - row.width->window.pad_begin;
    struct group newest = column_anywhere(form, &row, left + 2 - stride);
    struct group pair = stride == 1 ? combine_groups(form, column_anywhere(form, &row, left), newest) : newest;
    for (; x < inside_end; x++, left += stride) {
        if (stride == 2)
            pair = combine_groups(form, newest, column_inside(form, &row, left + 1));
        const struct group right = column_inside(form, &row, left + 2);
        store_group(form, &row, x, combine_groups(form, pair, right));
        pair = combine_groups(form, newest, right);
        newest = right;
    }
    /* The windows that reach past the end lack their third column. */
    for (; x < row.end_column; x++, left += stride) {
        if (stride == 2)
            pair = combine_groups(form, newest, column_anywhere(form, &row, left + 1));
        store_group(form, &row, x, pair);
        pair = newest;
        newest = neutral_group(form);
    }
}

ALWAYS_INLINE void slide_three_columns_by_stride(struct form form, const struct row *row)
{
    if (row->width->window.stride == 1)
        slide_three_columns(form, 1, *row);
    else
        slide_three_columns(form, 2, *row);
}

ALWAYS_INLINE void pool_row_as(bool is_max, int vectors, const struct row *row)
{
    if (!pool_slides_in_registers(&row->width->window))
        pool_any_window((struct form){is_max, vectors, false}, *row);
    else if (row->layers == 1 && row->rows == 3)
        slide_three_columns_by_stride((struct form){is_max, vectors, true}, row);
    else
        slide_three_columns_by_stride((struct form){is_max, vectors, false}, row);
}

static void pool_row(bool is_max, const struct row *row)
{
    const bool is_whole_group = row->channels == (int64_t)GROUP * LANES;
    if (is_max && is_whole_group)
        pool_row_as(true, GROUP, row);
    else if (is_max)
        pool_row_as(true, 1, row);
    else if (is_whole_group)
        pool_row_as(false, GROUP, row);
    else
        pool_row_as(false, 1, row);
}

static void pool_region(const struct pool_window *window, const struct pool_region *region)
{
    const int64_t row_stride = window->width.window.input * region->input_map.pixel_stride;
    const int64_t layer_stride = window->height.window.input * row_stride;
    const int64_t output_row_stride = window->width.window.output * region->output_map.pixel_stride;
    const struct pool_span layers = window->depth.spans[region->layer];
    struct row row = {.width = &window->width,
                      .input_pixel = region->input_map.pixel_stride,
                      .output_pixel = region->output_map.pixel_stride,
                      .layers = layers.count,
                      .layer_step = window->depth.window.dilation * layer_stride,
                      .row_step = window->height.window.dilation * row_stride,
                      .first_column = region->first_column,
                      .end_column = region->end_column};
    for (int64_t i = 0; i < GROUP; i++) {
        row.input_offsets[i] = channel_offset(&region->input_map, i * LANES);
        row.output_offsets[i] = channel_offset(&region->output_map, i * LANES);
    }
    const bool callers_flag = window->is_max && swap_invalid_flag(false);
    for (int64_t channel = 0; channel < region->channels; channel += row.channels) {
        const int64_t left = region->channels - channel;
        row.channels = left >= (int64_t)GROUP * LANES ? (int64_t)GROUP * LANES : min_i64(left, LANES);
        const float *input = region->input + channel_offset(&region->input_map, channel) + layers.first * layer_stride;
        float *output = region->output + channel_offset(&region->output_map, channel) +
                        region->layer * window->height.window.output * output_row_stride;
        for (int64_t y = region->first_row; y < region->end_row; y++) {
            row.input = input + (window->height.spans[y].first - region->first_input_row) * row_stride;
            row.output = output + y * output_row_stride;
            row.rows = window->height.spans[y].count;
            row.scale = window->depth.scales[region->layer] * window->height.scales[y];
            pool_row(window->is_max, &row);
        }
    }
    if (window->is_max && swap_invalid_flag(callers_flag))
        pool_spread_nans(window, region, row_stride, output_row_stride);
}

const struct pool_channel_kernels PER_ISA(pool_channel_kernels) = {pool_region};
