#include "plugin_cpu/kernels/quantized/integer_step.h"

#include "ir/base/memory.h"

/* One work item. */
struct job {
    const struct integer_step *step;
    void *const *operands;
    char *scratch;
    int64_t batch, row, rows;
    struct quant_params a_params;
    const uint8_t *a;         /* the batch's */
    const uint8_t *rows_of_a; /* the item's, as the product reads them */
    int64_t a_stride;
    bool has_row_sums;
};

/* Rows this far apart would share the sets of the L1 cache. */
static int64_t copied_stride(int64_t depth)
{
    const int64_t stride = round_up(depth, QUAD);
    return stride % (16 * CACHE_LINE_BYTES) ? stride : stride + CACHE_LINE_BYTES;
}

static void find_taps_at_border(const struct integer_window *window, const int64_t *position, const uint8_t *input,
                                const uint8_t *padding, const uint8_t **taps)
{
    int64_t tap[MOST_WINDOW_AXES] = {0};
    for (int64_t t = 0; t < window->taps; t++) {
        int64_t offset = 0;
        bool is_inside = true;
        for (int axis = 0; axis < MOST_WINDOW_AXES && is_inside; axis++) {
            const int64_t at = window_input(&window->axes[axis], position[axis], tap[axis]);
            is_inside = at >= 0 && at < window->axes[axis].input;
            offset += is_inside ? at * window->strides[axis] : 0;
        }
        taps[t] = is_inside ? input + offset : padding;
        for (int axis = MOST_WINDOW_AXES - 1; axis >= 0 && ++tap[axis] == window->axes[axis].kernel; axis--)
            tap[axis] = 0;
    }
}

/* The pixel under each tap of each of the item's rows. */
static const uint8_t **find_taps(const struct job *job, const uint8_t *padding)
{
    const struct integer_window *window = job->step->window;
    const uint8_t **all = (const uint8_t **)(job->scratch + job->step->taps_at), **taps = all;
    int64_t position[MOST_WINDOW_AXES], rest = job->row;
    for (int axis = MOST_WINDOW_AXES - 1; axis >= 0; rest /= window->axes[axis--].output)
        position[axis] = rest % window->axes[axis].output;
    for (int64_t row = 0; row < job->rows; row++, taps += window->taps) {
        int64_t offset = 0;
        bool is_inside = true;
        for (int axis = 0; axis < MOST_WINDOW_AXES && is_inside; axis++) {
            const struct window_axis *along = &window->axes[axis];
            const int64_t at = window_input(along, position[axis], 0);
            is_inside = at >= 0 && at + window_span(along, 1) <= along->input;
            offset += is_inside ? at * window->strides[axis] : 0;
        }
        for (int64_t t = 0; is_inside && t < window->taps; t++)
            taps[t] = job->a + offset + window->tap_offsets[t];
        if (!is_inside)
            find_taps_at_border(window, position, job->a, padding, taps);
        for (int axis = MOST_WINDOW_AXES - 1; axis >= 0 && ++position[axis] == window->axes[axis].output; axis--)
            position[axis] = 0;
    }
    return all;
}

static void copy_unsigned(const struct job *job, const uint8_t *from, uint8_t *to, int64_t count)
{
    if (job->a_params.flip)
        job->step->kernels->copy_flipped(from, to, count);
    else
        memcpy(to, from, (size_t)count);
}

/* Taps that follow each other in memory are copied together, which matters when there are few channels. */
static void copy_taps(const struct job *job, const uint8_t *const *taps, int64_t channels, uint8_t *to)
{
    const int64_t count = job->step->window->taps;
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        if (!taps[first]) {
            memset(to + first * channels, job->a_params.zero, (size_t)channels);
            continue;
        }
        while (end < count && taps[end] == taps[end - 1] + channels)
            end++;
        copy_unsigned(job, taps[first], to + first * channels, (end - first) * channels);
    }
}

/* What follows a row in its last quad meets weights of zero. */
static void find_rows(struct job *job)
{
    const struct integer_step *step = job->step;
    if (!step->copies_rows) {
        job->rows_of_a = job->a + job->row * step->a.row;
        job->a_stride = step->a.row;
        return;
    }
    const int64_t depth = step->shape.depth;
    const int64_t tap_count = step->window ? step->window->taps : 1, channels = depth / tap_count;
    const uint8_t *const *taps = step->window ? find_taps(job, NULL) : NULL;
    uint8_t *to = (uint8_t *)job->scratch + step->a_at;
    job->rows_of_a = to;
    job->a_stride = copied_stride(depth);
    for (int64_t row = 0; row < job->rows; row++, to += job->a_stride)
        if (taps)
            copy_taps(job, taps + row * tap_count, channels, to);
        else
            copy_unsigned(job, job->a + (job->row + row) * step->a.row, to, depth);
}

/* What belongs to each column of a strip. */
struct strip {
    int64_t first, count;
    _Alignas(64) float scales[STRIP], biases[STRIP];
    int32_t zeros[STRIP]; /* of the weights as they are packed */
    bool has_zeros;
};

static void describe_strip(const struct job *job, struct strip *strip)
{
    const struct integer_step *step = job->step;
    const int64_t first = job->batch % step->groups * step->shape.columns + strip->first;
    const float *bias = operand_or_null(job->operands, step->epilogue.bias, first);
    for (int64_t i = 0; i < strip->count; i++) {
        const struct quant_params params = quant_params_at(
            &step->b_params, job->operands, (first + i) * step->scale_step, (first + i) * step->zero_step);
        strip->scales[i] = job->a_params.scale * params.scale;
        strip->biases[i] = bias ? bias[i] : 0;
        strip->zeros[i] = params.zero - SIGN_BIT;
        strip->has_zeros |= params.zero != SIGN_BIT;
    }
}

static const int8_t *panels_of(const struct job *job, const struct strip *strip)
{
    const struct integer_step *step = job->step;
    const struct product_shape *shape = &step->shape;
    if (step->panels)
        return step->panels + job->batch % step->groups * packed_bytes(shape->depth, shape->columns) +
               packed_bytes(shape->depth, strip->first);
    const uint8_t *b = (const uint8_t *)job->operands[1] + batch_offset(&shape->batch, &step->b, job->batch) +
                       strip->first * step->b.column;
    int8_t *panels = (int8_t *)job->scratch + step->b_at;
    step->kernels->pack(&(struct byte_matrix){b, shape->depth, strip->count, step->b.row, step->b.column,
                                              step->window ? step->window->taps : 1, step->b_params.flip ^ SIGN_BIT},
                        panels, packed_bytes(shape->depth, PANEL));
    for (int64_t column = 0; column < strip->count; column += PANEL)
        step->kernels->annotate(panels + packed_bytes(shape->depth, column), shape->depth);
    return panels;
}

static void sum_strip(struct job *job, const struct strip *strip)
{
    const struct integer_step *step = job->step;
    const struct integer_gemm gemm = {
        job->rows,          strip->count,  step->shape.depth,     job->rows_of_a,
        job->a_params.zero, job->a_stride, panels_of(job, strip), (int32_t *)job->scratch};
    step->kernels->multiply(&gemm);
    if (!strip->has_zeros)
        return;
    int32_t *row_sums = (int32_t *)(job->scratch + step->row_sums_at);
    for (int64_t row = 0; !job->has_row_sums && row < job->rows; row++)
        row_sums[row] = (int32_t)(step->kernels->sum_row(gemm.a + row * gemm.a_stride, gemm.depth) -
                                  (uint32_t)(gemm.depth * gemm.a_zero));
    job->has_row_sums = true;
    step->kernels->subtract_zeros(gemm.sums, row_sums, strip->zeros, job->rows);
}

static void sum_depthwise_strip(const struct job *job, const struct strip *strip)
{
    const struct integer_step *step = job->step;
    const int64_t taps = step->shape.depth, panel_stride = packed_bytes(taps, PANEL);
    const int8_t *panels = panels_of(job, strip);
    int32_t *weights = (int32_t *)(job->scratch + step->b_at + packed_bytes(taps, STRIP));
    for (int64_t tap = 0; tap < taps; tap++) {
        const int8_t *row = panels + tap / QUAD * QUAD_BYTES + tap % QUAD;
        for (uint64_t i = 0; i < (uint64_t)strip->count; i++)
            weights[tap * STRIP + i] = (uint16_t)(row[i / PANEL * panel_stride + i % PANEL * QUAD] - strip->zeros[i]);
    }
    step->kernels->multiply_depthwise(&(struct integer_depthwise){
        job->rows, strip->count, taps, (const uint8_t *const *)(job->scratch + step->taps_at), strip->first, weights,
        job->a_params, (int32_t *)job->scratch});
}

static int64_t offset_in(const struct job *job, const struct matrix_strides *strides, const struct strip *strip)
{
    return batch_offset(&job->step->shape.batch, strides, job->batch) + job->row * strides->row + strip->first;
}

static void store_strip(const struct job *job, const struct strip *strip)
{
    const struct integer_step *step = job->step;
    const int32_t *sums = (const int32_t *)job->scratch;
    void *output = job->operands[step->output];
    const int64_t offset = offset_in(job, &step->c, strip);
    if (step->output_type == RESTRIDE_INT32) {
        for (int64_t row = 0; row < job->rows; row++)
            memcpy((int32_t *)output + offset + row * step->c.row, sums + row * STRIP,
                   (size_t)strip->count * sizeof *sums);
        return;
    }
    const bool quantizes = step->output_type != RESTRIDE_FLOAT32;
    const struct activation *activation = &step->epilogue.activation;
    const bool takes_two_passes = quantizes && activation->kind > ACTIVATION_CLIP;
    const struct quant_params params =
        quantizes ? quant_params_from(&step->c_params, job->operands) : (struct quant_params){0};
    uint8_t *to = (uint8_t *)output + offset * (quantizes ? 1 : (int64_t)sizeof(float));
    const struct integer_finish finish = {
        .rows = job->rows,
        .columns = strip->count,
        .sums = sums,
        .scales = strip->scales,
        .biases = strip->biases,
        .residual = operand_or_null(job->operands, step->epilogue.residual, offset_in(job, &step->residual, strip)),
        .residual_stride = step->residual.row,
        .low = activation_low(activation),
        .high = activation_high(activation),
        .to = takes_two_passes ? (void *)job->scratch : to,
        .to_stride = takes_two_passes ? STRIP : step->c.row,
        .params = quantizes && !takes_two_passes ? &params : NULL,
    };
    step->kernels->finish(&finish);
    if (activation->kind > ACTIVATION_CLIP)
        step->pointwise->activate_rows(activation, finish.to, finish.to_stride, job->rows, strip->count);
    for (int64_t row = 0; takes_two_passes && row < job->rows; row++)
        step->quantize_kernels->quantize((const float *)finish.to + row * STRIP, to + row * step->c.row, strip->count,
                                         params);
}

static restride_status run_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct integer_step *step = state;
    const struct product_shape *shape = &step->shape;
    const struct block block = partition_block(&step->partition, item);
    struct job job = {step, operands, scratch, block.batch, block.first_row * TILE_ROWS};
    job.rows = min_i64(block.end_row * TILE_ROWS, shape->rows) - job.row;
    job.a_params = quant_params_from(&step->a_params, operands);
    job.a = (const uint8_t *)operands[0] + batch_offset(&shape->batch, &step->a, block.batch);
    if (step->is_depthwise)
        find_taps(&job,
                  memset(job.scratch + step->a_at, job.a_params.zero ^ job.a_params.flip, (size_t)shape->columns));
    else
        find_rows(&job);
    const int64_t end = min_i64(block.end_column * step->columns_per_unit, shape->columns);
    for (int64_t column = block.first_column * step->columns_per_unit; column < end; column += STRIP) {
        struct strip strip = {column, min_i64(STRIP, end - column)};
        describe_strip(&job, &strip);
        if (step->is_depthwise)
            sum_depthwise_strip(&job, &strip);
        else
            sum_strip(&job, &strip);
        store_strip(&job, &strip);
    }
    return RESTRIDE_OK;
}

static int64_t take_bytes(int64_t *total, int64_t count, size_t size)
{
    const int64_t start = *total;
    *total += round_up(count * (int64_t)size, CACHE_LINE_BYTES);
    return start;
}

restride_task integer_task(struct integer_step *step, double cost)
{
    const int64_t rows =
        min_i64(step->shape.rows, ceil_div(step->partition.row_units, step->partition.row_blocks) * TILE_ROWS);
    const int64_t depth = step->shape.depth;
    int64_t total = 0;
    take_bytes(&total, rows * STRIP, sizeof(int32_t));
    step->row_sums_at = take_bytes(&total, rows, sizeof(int32_t));
    step->taps_at = take_bytes(&total, step->window ? rows * step->window->taps : 0, sizeof(uint8_t *));
    step->copies_rows = step->window || step->a_params.flip || depth % QUAD;
    step->a_at = take_bytes(
        &total, step->is_depthwise ? step->shape.columns : step->copies_rows * rows * copied_stride(depth), 1);
    step->b_at = take_bytes(&total, step->panels && !step->is_depthwise ? 0 : packed_bytes(depth, STRIP), 1);
    take_bytes(&total, step->is_depthwise ? depth * STRIP : 0, sizeof(int32_t));
    return (restride_task){run_block, step, partition_items(&step->partition), (size_t)total, cost};
}
