#include "plugin_cpu/kernels/pool/planar.h"

#include "plugin_cpu/kernels/pool/combine.h"
#include "plugin_cpu/simd/pairs.h"

/* One pass over a band of rows. Each result combines `taps` values that lie `step` apart. */
struct pass {
    const float *from;
    float *to;
    int64_t from_pitch, to_pitch;
    int64_t rows, columns; /* of the results */
    int64_t taps, step;
    /* The pass along the width also strides, and divides an average. */
    int64_t stride;
    const float *column_scales, *row_scales;
    float scale;
};

ALWAYS_INLINE vec combine_taps(bool is_max, const float *from, int64_t taps, int64_t step)
{
    vec result = vec_load(from);
    if (__builtin_constant_p(taps)) {
        UNROLL
        for (int64_t tap = 1; tap < taps; tap++)
            result = pool_combine(is_max, result, vec_load(from + tap * step));
        return result;
    }
    for (int64_t tap = 1; tap < taps; tap++)
        result = pool_combine(is_max, result, vec_load(from + tap * step));
    return result;
}

/* With a number of taps that is not constant, four vectors share the loop over them and hide each other's latency. */
#define GROUP_LANES ((int64_t)4 * LANES)

ALWAYS_INLINE void combine_taps_of_group(bool is_max, const float *from, int64_t taps, int64_t step, vec results[4])
{
    UNROLL
    for (int64_t i = 0; i < 4; i++)
        results[i] = vec_load(from + i * LANES);
    for (int64_t tap = 1; tap < taps; tap++) {
        UNROLL
        for (int64_t i = 0; i < 4; i++)
            results[i] = pool_combine(is_max, results[i], vec_load(from + tap * step + i * LANES));
    }
}

/* Across rows or layers */

/* The last vector of a row overlaps the one before it. */
ALWAYS_INLINE void combine_rows(bool is_max, int64_t taps, struct pass pass)
{
    const int64_t last = pass.columns - LANES;
    for (int64_t row = 0; row < pass.rows; row++, pass.from += pass.from_pitch, pass.to += pass.to_pitch) {
        int64_t x = 0;
        for (; !__builtin_constant_p(taps) && x + GROUP_LANES <= pass.columns; x += GROUP_LANES) {
            vec group[4];
            combine_taps_of_group(is_max, pass.from + x, taps, pass.step, group);
            UNROLL
            for (int64_t i = 0; i < 4; i++)
                vec_store(pass.to + x + i * LANES, group[i]);
        }
        for (; x < last; x += LANES)
            vec_store(pass.to + x, combine_taps(is_max, pass.from + x, taps, pass.step));
        vec_store(pass.to + last, combine_taps(is_max, pass.from + last, taps, pass.step));
    }
}

/* The lanes past a row's end fall on padding or on rows that are still to be written. */
ALWAYS_INLINE void combine_narrow_rows(bool is_max, struct pass pass)
{
    const int columns = (int)pass.columns;
    for (int64_t row = 0; row < pass.rows; row++, pass.from += pass.from_pitch, pass.to += pass.to_pitch) {
        vec result = vec_load_first(pass.from, columns);
        for (int64_t tap = 1; tap < pass.taps; tap++)
            result = pool_combine(is_max, result, vec_load_first(pass.from + tap * pass.step, columns));
        vec_store(pass.to, vec_select(ivec_iota() < columns, result, pool_neutral(is_max)));
    }
}

ALWAYS_INLINE void pass_across_rows_as(bool is_max, const struct pass *pass)
{
    if (pass->columns < LANES)
        combine_narrow_rows(is_max, *pass);
    else if (pass->taps == 3)
        combine_rows(is_max, 3, *pass);
    else if (pass->taps == 2)
        combine_rows(is_max, 2, *pass);
    else if (pass->taps == 1)
        combine_rows(is_max, 1, *pass);
    else if (pass->taps == 4)
        combine_rows(is_max, 4, *pass);
    else if (pass->taps == 5)
        combine_rows(is_max, 5, *pass);
    else
        combine_rows(is_max, pass->taps, *pass);
}

static void pass_across_rows(bool is_max, const struct pass *pass)
{
    if (is_max)
        pass_across_rows_as(true, pass);
    else
        pass_across_rows_as(false, pass);
}

/* Along the width */

enum stepping {
    EVERY_COLUMN,
    EVERY_SECOND_COLUMN, /* with two or more adjacent taps */
    ANY_STRIDE,
    TRANSPOSED,   /* adjacent taps, and a whole vector of windows */
    LONG_WINDOWS, /* of adjacent taps, far apart */
};

static enum stepping stepping_of(const struct window_axis *axis, int64_t columns)
{
    const bool are_adjacent = axis->dilation == 1;
    if (axis->kernel >= 2 * (int64_t)LANES && are_adjacent && (axis->stride >= LANES || axis->output == 1))
        return LONG_WINDOWS;
    if (axis->stride == 1)
        return EVERY_COLUMN;
    if (axis->stride == 2 && axis->kernel > 1 && are_adjacent)
        return EVERY_SECOND_COLUMN;
    const int64_t picking = min_i64(axis->stride, LANES) * (axis->kernel + 5);
    const int64_t transposing = ceil_div(axis->kernel, LANES) * LANES * (__builtin_ctz(LANES) + 1);
    return are_adjacent && columns >= LANES && transposing < picking ? TRANSPOSED : ANY_STRIDE;
}

/* One load holds two taps of each window, in an even and an odd lane. A last, single tap is read into the odd lanes,
 * since reading it into the even ones would pass the row's end. */
ALWAYS_INLINE vec windows_of_stride_2(bool is_max, const float *from, int64_t taps)
{
    vec low = combine_taps(is_max, from, taps / 2, 2), high = combine_taps(is_max, from + LANES, taps / 2, 2);
    const vec even = vec_even_lanes_mixed(low, high);
    if (taps % 2) {
        low = pool_combine(is_max, low, vec_load(from + taps - 2));
        high = pool_combine(is_max, high, vec_load(from + taps - 2 + LANES));
    }
    return vec_unmix(pool_combine(is_max, even, vec_odd_lanes_mixed(low, high)));
}

/* Loads each window into a vector of its own, and transposes them, so that each vector holds one tap. */
ALWAYS_INLINE vec windows_transposed(bool is_max, const float *from, int64_t taps, int64_t stride)
{
    vec result = pool_neutral(is_max);
    for (int64_t first = 0; first < taps; first += LANES) {
        vec columns[LANES];
        vec_load_transposed(columns, from + first, stride);
        UNROLL
        for (int i = 0; i < LANES; i++)
            if (first + i < taps)
                result = pool_combine(is_max, result, columns[i]);
    }
    return result;
}

/* Pools at stride 1 and picks the wanted lanes, which is several times faster than gathering each tap. */
ALWAYS_INLINE vec windows_of_any_stride(bool is_max, const float *from, int64_t taps, const struct pass *pass,
                                        int windows_in_vector, int count)
{
    const int32_t spacing = (int32_t)min_i64(pass->stride, LANES);
    ivec picks = ivec_iota() * spacing;
    vec result = vec_permute(combine_taps(is_max, from, taps, pass->step), picks);
    for (int lane = windows_in_vector; lane < count; lane += windows_in_vector) {
        const vec pooled = combine_taps(is_max, from + lane * pass->stride, taps, pass->step);
        picks -= windows_in_vector * spacing;
        result = vec_select(picks < 0, result, vec_permute(pooled, picks));
    }
    return result;
}

ALWAYS_INLINE vec windows_at(bool is_max, enum stepping stepping, int64_t taps, const struct pass *pass,
                             int windows_in_vector, int64_t x, int count)
{
    if (stepping == EVERY_COLUMN)
        return combine_taps(is_max, pass->from + x, taps, pass->step);
    if (stepping == EVERY_SECOND_COLUMN)
        return windows_of_stride_2(is_max, pass->from + 2 * x, taps);
    if (stepping == TRANSPOSED)
        return windows_transposed(is_max, pass->from + x * pass->stride, taps, pass->stride);
    return windows_of_any_stride(is_max, pass->from + x * pass->stride, taps, pass, windows_in_vector, count);
}

ALWAYS_INLINE void store_windows(bool is_max, const struct pass *pass, int64_t x, vec pooled, vec scale)
{
    vec_store(pass->to + x, is_max ? pooled : pooled * (scale * vec_load(pass->column_scales + x)));
}

ALWAYS_INLINE void slide(bool is_max, enum stepping stepping, int64_t taps, struct pass pass)
{
    const int in_vector = stepping == ANY_STRIDE ? (int)((LANES - 1) / pass.stride) + 1 : LANES;
    const int64_t last = pass.columns - LANES;
    if (stepping != TRANSPOSED && last < 0) {
        const int count = (int)pass.columns;
        const vec scales = vec_load_first(pass.column_scales, count) * pass.scale;
        for (int64_t row = 0; row < pass.rows; row++, pass.from += pass.from_pitch, pass.to += pass.to_pitch) {
            const vec pooled = windows_at(is_max, stepping, taps, &pass, in_vector, 0, count);
            vec_store_first(pass.to, is_max ? pooled : pooled * (scales * pass.row_scales[row]), count);
        }
        return;
    }
    for (int64_t row = 0; row < pass.rows; row++, pass.from += pass.from_pitch, pass.to += pass.to_pitch) {
        const vec scale = vec_splat(pass.scale * pass.row_scales[row]);
        int64_t x = 0;
        for (; stepping == EVERY_COLUMN && !__builtin_constant_p(taps) && x + GROUP_LANES <= pass.columns;
             x += GROUP_LANES) {
            vec group[4];
            combine_taps_of_group(is_max, pass.from + x, taps, pass.step, group);
            UNROLL
            for (int64_t i = 0; i < 4; i++)
                store_windows(is_max, &pass, x + i * LANES, group[i], scale);
        }
        for (; x < last; x += LANES)
            store_windows(is_max, &pass, x, windows_at(is_max, stepping, taps, &pass, in_vector, x, LANES), scale);
        store_windows(is_max, &pass, last, windows_at(is_max, stepping, taps, &pass, in_vector, last, LANES), scale);
    }
}

ALWAYS_INLINE void reduce_long_windows(bool is_max, struct pass pass)
{
    const int64_t before_last = (pass.taps - 1) / LANES;
    const ivec is_new = ivec_iota() >= (int32_t)((before_last + 1) * LANES - pass.taps);
    for (int64_t row = 0; row < pass.rows; row++, pass.from += pass.from_pitch, pass.to += pass.to_pitch) {
        for (int64_t x = 0; x < pass.columns; x++) {
            const float *from = pass.from + x * pass.stride;
            const vec last = vec_select(is_new, vec_load(from + pass.taps - LANES), pool_neutral(is_max));
            const vec all = pool_combine(is_max, combine_taps(is_max, from, before_last, LANES), last);
            const float scale = is_max ? 1 : pass.scale * pass.row_scales[row] * pass.column_scales[x];
            pass.to[x] = pool_combine_lanes(is_max, all) * scale;
        }
    }
}

ALWAYS_INLINE void slide_common_taps(bool is_max, enum stepping stepping, const struct pass *pass)
{
    if (pass->taps == 3)
        slide(is_max, stepping, 3, *pass);
    else if (pass->taps == 2)
        slide(is_max, stepping, 2, *pass);
    else if (pass->taps == 4)
        slide(is_max, stepping, 4, *pass);
    else if (pass->taps == 5)
        slide(is_max, stepping, 5, *pass);
    else
        slide(is_max, stepping, pass->taps, *pass);
}

ALWAYS_INLINE void pass_along_rows_as(bool is_max, enum stepping stepping, const struct pass *pass)
{
    if (stepping == EVERY_COLUMN)
        slide_common_taps(is_max, EVERY_COLUMN, pass);
    else if (stepping == EVERY_SECOND_COLUMN)
        slide_common_taps(is_max, EVERY_SECOND_COLUMN, pass);
    else if (stepping == ANY_STRIDE)
        slide_common_taps(is_max, ANY_STRIDE, pass);
    else if (stepping == TRANSPOSED)
        slide(is_max, TRANSPOSED, pass->taps, *pass);
    else
        reduce_long_windows(is_max, *pass);
}

static void pass_along_rows(bool is_max, enum stepping stepping, const struct pass *pass)
{
    if (is_max)
        pass_along_rows_as(true, stepping, pass);
    else
        pass_along_rows_as(false, stepping, pass);
}

/* Items */

/* The same rows and columns of several output layers. */
struct tile {
    const struct planar_pool *pool;
    const float *input;
    float *output, *scratch;
    struct part layers, rows;
};

struct layer {
    const float *plane; /* of the input */
    float *output;
    int64_t depth;
};

static struct layer layer_at(const struct tile *tile, int64_t index)
{
    const struct planar_pool *pool = tile->pool;
    const int64_t depth = index % pool->window.depth.window.output,
                  all_planes = index / pool->window.depth.window.output;
    const int64_t image = all_planes / pool->planes, plane = all_planes % pool->planes;
    return (struct layer){tile->input + image * pool->input.batch + plane * pool->input.plane,
                          tile->output + image * pool->output.batch + plane * pool->output.plane +
                              depth * pool->window.height.window.output * pool->output.row,
                          depth};
}

static struct pool_source combine_layers(const struct tile *tile, const float *plane, int64_t layer, struct part band)
{
    const struct planar_pool *pool = tile->pool;
    const struct pool_window *window = &pool->window;
    const struct pool_span taps = window->depth.spans[layer];
    const int64_t layer_stride = window->height.window.input * pool->input.row;
    if (taps.count == 1)
        return (struct pool_source){plane + taps.first * layer_stride, 0, pool->input.row};
    const struct input_range rows = window_inputs(&window->height.window, band.first, band.end);
    const struct pass pass = {.from = plane + taps.first * layer_stride + rows.first * pool->input.row,
                              .to = tile->scratch + pool->row_buffer_floats,
                              .rows = 1,
                              .columns = rows.count * pool->input.row,
                              .taps = taps.count,
                              .step = window->depth.window.dilation * layer_stride};
    pass_across_rows(window->is_max, &pass);
    return (struct pool_source){pass.to, rows.first, pool->input.row};
}

/* `pass` gives the destination and the number of columns. The interior rows go in one run. */
static void combine_band(const struct pool_window *window, struct pool_source source, struct part band,
                         struct pass *pass)
{
    const struct pool_axis *height = &window->height;
    pass->from_pitch = height->window.stride * source.pitch;
    pass->step = height->window.dilation * source.pitch;
    for (int64_t row = band.first; row < band.end; row += pass->rows) {
        const bool is_interior = row >= height->interior_first && row < height->interior_end;
        pass->rows = is_interior ? min_i64(band.end, height->interior_end) - row : 1;
        pass->from = source.data + (height->spans[row].first - source.first_row) * source.pitch;
        pass->taps = height->spans[row].count;
        pass_across_rows(window->is_max, pass);
        pass->to += pass->rows * pass->to_pitch;
    }
}

/* A whole band enters the buffer before the first row leaves it, so that no unaligned load waits for a store. The
 * buffer's rows are padded, which spares the pass along them all borders. */
static void pool_columns(const struct tile *tile, struct part columns, bool is_buffered)
{
    const struct planar_pool *pool = tile->pool;
    const struct pool_window *window = &pool->window;
    const struct window_axis *width = &window->width.window;
    const enum stepping stepping = stepping_of(width, columns.end - columns.first);
    const int64_t start = columns.first * width->stride - width->pad_begin;
    const int64_t reach = window_span(width, columns.end - columns.first);
    const int64_t padding = max_i64(0, -start);
    float *const buffer = tile->scratch + (-padding & (LANES - 1));
    struct pass across = {.to_pitch = round_up(reach, LANES),
                          .columns = min_i64(width->input, start + reach) - (start + padding)};
    struct pass along = {.from = buffer,
                         .from_pitch = is_buffered ? across.to_pitch : window->height.window.stride * pool->input.row,
                         .to_pitch = pool->output.row,
                         .columns = columns.end - columns.first,
                         .taps = width->kernel,
                         .step = width->dilation,
                         .stride = width->stride,
                         .column_scales = window->width.scales + columns.first};
    if (is_buffered)
        for (int64_t i = 0; i < pool->band_rows * across.to_pitch + POOL_BUFFER_SLACK; i += LANES)
            vec_store(tile->scratch + i, pool_neutral(window->is_max));

    for (int64_t index = tile->layers.first; index < tile->layers.end; index++) {
        const struct layer layer = layer_at(tile, index);
        for (int64_t row = tile->rows.first; row < tile->rows.end; row += pool->band_rows) {
            const struct part band = {row, min_i64(tile->rows.end, row + pool->band_rows)};
            struct pool_source source = combine_layers(tile, layer.plane, layer.depth, band);
            source.data += start + padding;
            if (is_buffered) {
                across.to = buffer + padding;
                combine_band(window, source, band, &across);
            } else {
                along.from = source.data + window->height.spans[row].first * source.pitch;
            }
            along.to = layer.output + row * pool->output.row + columns.first;
            along.rows = band.end - band.first;
            along.row_scales = window->height.scales + row;
            along.scale = window->depth.scales[layer.depth];
            pass_along_rows(window->is_max, stepping, &along);
        }
    }
}

static void pool_by_strips(const struct tile *tile)
{
    const struct planar_pool *pool = tile->pool;
    for (int64_t index = tile->layers.first; index < tile->layers.end; index++) {
        const struct layer layer = layer_at(tile, index);
        for (int64_t row = tile->rows.first; row < tile->rows.end; row += pool->band_rows) {
            const struct part rows = {row, min_i64(tile->rows.end, row + pool->band_rows)};
            const struct pool_band band = {combine_layers(tile, layer.plane, layer.depth, rows), rows, layer.output,
                                           pool->window.depth.scales[layer.depth]};
            PER_ISA(pool_strip_kernels).pool_strips(&pool->window, &band);
        }
    }
}

/* The columns that can be pooled straight from the input. Those left on each side fill whole vectors. */
static struct part unbuffered_columns(const struct pool_window *window, struct part columns)
{
    const struct part none = {columns.end, columns.end};
    if (window->depth.window.kernel > 1 || window->height.window.kernel > 1)
        return none;
    const struct pool_axis *width = &window->width;
    const enum stepping stepping = stepping_of(&width->window, 1);
    const int64_t reading_too_far = stepping == ANY_STRIDE ? ceil_div(LANES, width->window.stride) : 0;
    const int64_t head = round_up(max_i64(0, width->interior_first - columns.first), LANES);
    const int64_t tail = round_up(max_i64(0, columns.end - width->interior_end + reading_too_far), LANES);
    const struct part inner = {columns.first + head, columns.end - tail};
    const int64_t fewest = head || tail ? 8 * LANES : stepping == LONG_WINDOWS ? 1 : LANES;
    return inner.end - inner.first >= fewest ? inner : none;
}

static void pool_by_passes(const struct tile *tile, struct part columns)
{
    const struct part inner = unbuffered_columns(&tile->pool->window, columns);
    if (inner.first < inner.end)
        pool_columns(tile, inner, false);
    if (columns.first < inner.first)
        pool_columns(tile, (struct part){columns.first, inner.first}, true);
    if (inner.end < columns.end)
        pool_columns(tile, (struct part){inner.end, columns.end}, true);
}

static void spread_nans(const struct tile *tile, struct part columns)
{
    const struct planar_pool *pool = tile->pool;
    for (int64_t index = tile->layers.first; index < tile->layers.end; index++) {
        const struct layer layer = layer_at(tile, index);
        const struct pool_region region = {.input = layer.plane,
                                           .output = layer.output -
                                                     layer.depth * pool->window.height.window.output * pool->output.row,
                                           .input_map.pixel_stride = 1,
                                           .output_map.pixel_stride = 1,
                                           .channels = 1,
                                           .layer = layer.depth,
                                           .first_row = tile->rows.first,
                                           .end_row = tile->rows.end,
                                           .first_column = columns.first,
                                           .end_column = columns.end};
        pool_spread_nans(&pool->window, &region, pool->input.row, pool->output.row);
    }
}

static restride_status run_item(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct planar_pool *pool = state;
    struct tile tile = {.pool = pool, .input = operands[0], .output = operands[1], .scratch = scratch};
    const struct part columns = parts_take(&pool->columns, &item);
    tile.rows = parts_take(&pool->rows, &item);
    tile.layers = parts_take(&pool->layers, &item);
    const bool callers_flag = pool->window.is_max && swap_invalid_flag(false);
    if (pool->goes_by_strips)
        pool_by_strips(&tile);
    else
        pool_by_passes(&tile, columns);
    if (pool->window.is_max && swap_invalid_flag(callers_flag))
        spread_nans(&tile, columns);
    return RESTRIDE_OK;
}

const struct pool_planar_kernels PER_ISA(pool_planar_kernels) = {run_item};
