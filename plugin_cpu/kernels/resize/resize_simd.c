#include "plugin_cpu/kernels/resize/resize.h"

#include "plugin_cpu/simd/transpose.h"

#define MAX_BLENDED_ROWS (RESIZE_MAX_TAPS * RESIZE_MAX_TAPS)

/* The pointwise program waits for so many adjacent results, since each call has its overhead. */
#define PROGRAM_FLOATS 1024

/* Some rows and columns of one output layer. */
struct tile {
    const struct resize *resize;
    const float *input; /* the plane, like `output` */
    float *output, *buffers;
    int64_t layer, channels;
    struct part rows, columns;
};

ALWAYS_INLINE vec add_tap(int taps, int tap, vec sum, vec value, vec weight)
{
    if (taps == 1)
        return value;
    if (tap == 0)
        return value * weight;
    return vec_fma(value, weight, sum);
}

/* Along the width */

ALWAYS_INLINE vec load_lanes(enum lane_access access, const float *from, const int32_t *offsets, int64_t inputs)
{
    ivec lanes;
    memcpy(&lanes, offsets, sizeof lanes);
    if (access == LANES_FROM_SHORT_ROW)
        return vec_permute(vec_load_first(from, (int)inputs), lanes);
    if (access == LANES_FROM_ONE_LOAD)
        return vec_permute(vec_load(from), lanes);
    if (access == LANES_FROM_TWO_LOADS)
        return vec_select(lanes < LANES, vec_permute(vec_load(from), lanes),
                          vec_permute(vec_load(from + LANES), lanes));
        /* Many cores take twice as long for a gather instruction. */
#define GATHERED(lane) from[offsets[lane]]
    return (vec){ALL_LANES(GATHERED)};
}

ALWAYS_INLINE void interpolate_lanes(enum lane_access access, int taps, const struct tile *tile, const float *row,
                                     float *to)
{
    const struct lane_taps lanes = tile->resize->lanes;
    const int64_t inputs = tile->resize->width.inputs;
    const int64_t end = ceil_div(tile->columns.end, LANES) * taps;
    for (int64_t entry = tile->columns.first / LANES * taps; entry < end; entry += taps, to += LANES) {
        vec sum = vec_zero();
        UNROLL
        for (int tap = 0; tap < taps; tap++) {
            const vec value =
                load_lanes(access, row + lanes.starts[entry + tap], lanes.offsets + (entry + tap) * LANES, inputs);
            sum = add_tap(taps, tap, sum, value, vec_load(lanes.weights + (entry + tap) * LANES));
        }
        vec_store(to, sum);
    }
}

/* A partial vector is stored whole, and the next pixel overwrites its spare lanes. */
ALWAYS_INLINE void interpolate_pixels(int taps, const struct tile *tile, const float *row, float *to)
{
    const struct resize_taps width = tile->resize->width;
    const int64_t pixel_stride = tile->resize->input.pixel, channels = tile->channels, end = tile->columns.end;
    for (int64_t x = tile->columns.first; x < end; x++, to += channels) {
        const float *pixels[RESIZE_MAX_TAPS];
        vec weights[RESIZE_MAX_TAPS];
        UNROLL
        for (int tap = 0; tap < taps; tap++) {
            pixels[tap] = row + width.indices[x * taps + tap] * pixel_stride;
            weights[tap] = vec_splat(width.weights[x * taps + tap]);
        }
        for (int64_t channel = 0; channel < channels; channel += LANES) {
            vec sum = vec_zero();
            UNROLL
            for (int tap = 0; tap < taps; tap++)
                sum = add_tap(taps, tap, sum, vec_load_up_to(pixels[tap] + channel, channels - channel), weights[tap]);
            vec_store(to + channel, sum);
        }
    }
}

ALWAYS_INLINE void interpolate_row_as(int taps, const struct tile *tile, const float *row, float *to)
{
    const struct lane_taps *lanes = &tile->resize->lanes;
    if (!lanes->starts)
        interpolate_pixels(taps, tile, row, to);
    else if (lanes->access == LANES_FROM_ONE_LOAD)
        interpolate_lanes(LANES_FROM_ONE_LOAD, taps, tile, row, to);
    else if (lanes->access == LANES_FROM_SHORT_ROW)
        interpolate_lanes(LANES_FROM_SHORT_ROW, taps, tile, row, to);
    else if (lanes->access == LANES_FROM_TWO_LOADS)
        interpolate_lanes(LANES_FROM_TWO_LOADS, taps, tile, row, to);
    else
        interpolate_lanes(LANES_GATHERED, taps, tile, row, to);
}

static __attribute__((noinline)) void interpolate_row(const struct tile *tile, const float *row, float *to)
{
    if (tile->resize->width.count == 1)
        interpolate_row_as(1, tile, row, to);
    else if (tile->resize->width.count == 2)
        interpolate_row_as(2, tile, row, to);
    else
        interpolate_row_as(4, tile, row, to);
}

/* Across rows */

struct blend {
    const float *rows[MAX_BLENDED_ROWS];
    vec weights[MAX_BLENDED_ROWS];
};

/* The output of one row: `count` runs of adjacent floats. */
struct runs {
    float *first;
    int64_t count, floats, stride;
};

ALWAYS_INLINE vec blend_at(int count, const struct blend *blend, int64_t at)
{
    vec sum = vec_zero();
    UNROLL
    for (int i = 0; i < count; i++)
        sum = add_tap(count, i, sum, vec_load(blend->rows[i] + at), blend->weights[i]);
    return sum;
}

ALWAYS_INLINE void blend_rows(int count, const struct blend *blend, struct runs runs)
{
    const int64_t whole = runs.floats / LANES * LANES;
    for (int64_t run = 0; run < runs.count; run++) {
        float *to = runs.first + run * runs.stride;
        const int64_t start = run * runs.floats;
        for (int64_t i = 0; i < whole; i += LANES)
            vec_store(to + i, blend_at(count, blend, start + i));
        if (whole < runs.floats)
            vec_store_first(to + whole, blend_at(count, blend, start + whole), (int)(runs.floats - whole));
    }
}

/* What each instantiation holds constant: the taps along the depth and the height. */
struct form {
    int layers, rows;
};

/* Names the buffered rows under an output row, and interpolates those that `held` does not list yet. */
ALWAYS_INLINE void prepare_blend(struct form form, const struct tile *tile, int64_t row, int32_t *held,
                                 struct blend *blend)
{
    const struct resize *resize = tile->resize;
    const struct resize_taps *depth = &resize->depth, *height = &resize->height;
    UNROLL
    for (int i = 0; i < form.rows; i++) {
        const int64_t y = row * form.rows + i, slot = resize->row_slots[y];
        UNROLL
        for (int j = 0; j < form.layers; j++) {
            const int64_t z = tile->layer * form.layers + j;
            float *buffer = tile->buffers + (slot * form.layers + j) * resize->buffer_pitch;
            if (held[slot] != height->indices[y]) {
                const int64_t input_row = depth->indices[z] * height->inputs + height->indices[y];
                interpolate_row(tile, tile->input + input_row * resize->width.inputs * resize->input.pixel, buffer);
            }
            blend->rows[i * form.layers + j] = buffer;
            blend->weights[i * form.layers + j] =
                vec_splat(form.layers > 1 ? depth->weights[z] * height->weights[y] : height->weights[y]);
        }
        held[slot] = height->indices[y];
    }
}

ALWAYS_INLINE void run_program(const struct pointwise_program *program, struct runs runs)
{
    if (runs.count == 1) {
        PER_ISA(pointwise_kernels).run_span(program, runs.first, runs.first, runs.floats);
        return;
    }
    const struct pointwise_source source = {runs.first, runs.stride, 1};
    const struct pointwise_target target = {runs.first, runs.stride, 1};
    PER_ISA(pointwise_kernels).run_rows(program, &source, &target, runs.count, runs.floats);
}

ALWAYS_INLINE void resize_tile_as(struct form form, const struct tile *tile)
{
    const struct resize *resize = tile->resize;
    const struct part rows = tile->rows;
    const int64_t pixel_stride = resize->output.pixel, row_stride = resize->width.outputs * pixel_stride;
    const int64_t columns = tile->columns.end - tile->columns.first;
    struct runs runs = {tile->output + (tile->layer * resize->height.outputs + rows.first) * row_stride +
                            tile->columns.first * pixel_stride,
                        columns, tile->channels, pixel_stride};
    if (pixel_stride == tile->channels)
        runs = (struct runs){runs.first, 1, columns * tile->channels, 0};
    const bool rows_are_adjacent = runs.count == 1 && runs.floats == row_stride;
    int32_t held[RESIZE_MAX_TAPS] = {-1, -1, -1, -1};
    int64_t waiting = 0;
    for (int64_t row = rows.first; row < rows.end; row++, runs.first += row_stride) {
        struct blend blend;
        prepare_blend(form, tile, row, held, &blend);
        blend_rows(form.layers * form.rows, &blend, runs);
        if (!resize->program.step_count)
            continue;
        if (rows_are_adjacent && waiting + runs.floats < PROGRAM_FLOATS && row + 1 < rows.end) {
            waiting += runs.floats;
            continue;
        }
        run_program(&resize->program,
                    (struct runs){runs.first - waiting, runs.count, runs.floats + waiting, runs.stride});
        waiting = 0;
    }
}

/* Each axis has either one tap or as many as the mode says. */
ALWAYS_INLINE void resize_tile_by_taps(int taps, const struct tile *tile)
{
    if (tile->resize->depth.count == 1)
        resize_tile_as((struct form){1, taps}, tile);
    else if (tile->resize->height.count == 1)
        resize_tile_as((struct form){taps, 1}, tile);
    else
        resize_tile_as((struct form){taps, taps}, tile);
}

static __attribute__((noinline)) void resize_tile(const struct tile *tile)
{
    const int64_t taps = max_i64(tile->resize->depth.count, tile->resize->height.count);
    if (taps == 1)
        resize_tile_as((struct form){1, 1}, tile);
    else if (taps == 2)
        resize_tile_by_taps(2, tile);
    else
        resize_tile_by_taps(4, tile);
}

static restride_status run_item(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct resize *resize = state;
    const struct part columns = parts_take(&resize->columns, &item);
    const struct part rows = parts_take(&resize->rows, &item);
    const struct part layers = parts_take(&resize->layers, &item);
    for (int64_t index = layers.first; index < layers.end; index++) {
        const int64_t all_planes = index / resize->depth.outputs;
        const int64_t image = all_planes / resize->planes, plane = all_planes % resize->planes;
        struct tile tile = {
            .resize = resize,
            .input = (const float *)operands[0] + image * resize->input.image + plane * resize->input.plane,
            .output = (float *)operands[1] + image * resize->output.image + plane * resize->output.plane,
            .buffers = scratch,
            .layer = index % resize->depth.outputs,
            .channels = min_i64(resize->pixel_floats, resize->channels - plane * resize->pixel_floats),
            .rows = rows};
        for (int64_t x = columns.first; x < columns.end; x += resize->tile_columns) {
            tile.columns = (struct part){x, min_i64(columns.end, x + resize->tile_columns)};
            resize_tile(&tile);
        }
    }
    return RESTRIDE_OK;
}

const struct resize_kernels PER_ISA(resize_kernels) = {run_item};
