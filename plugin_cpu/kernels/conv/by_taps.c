/* Convolution one tap at a time, each over just the outputs for which it falls inside the input. Where a wide dilation
 * puts most taps in the padding, that spares most of the arithmetic and all of the padded copy. */
#include "plugin_cpu/kernels/conv/conv.h"

#include "plugin_cpu/kernels/gemm/partition.h"

struct by_taps_step {
    struct conv_shape shape;
    const struct microkernel *gemm;
    const struct pointwise_kernels *pointwise;
    const float *panels;
    int64_t whole_tap;
    struct epilogue epilogue;
    int output;
    struct conv_maps maps;
    struct partition partition;
    int64_t channels_per_unit;
};

struct output_range {
    int64_t first, end;
};

static struct output_range outputs_reached(const struct window_axis *axis, int64_t tap)
{
    const int64_t offset = window_input(axis, 0, tap);
    const int64_t first = ceil_div(max_i64(0, -offset), axis->stride);
    return (struct output_range){
        first, max_i64(first, min_i64(axis->output, ceil_div(max_i64(0, axis->input - offset), axis->stride)))};
}

static int64_t outputs_of_tap(const struct conv_shape *shape, int64_t tap)
{
    const struct output_range rows = outputs_reached(&shape->axes[HEIGHT], tap / shape->axes[WIDTH].kernel);
    const struct output_range columns = outputs_reached(&shape->axes[WIDTH], tap % shape->axes[WIDTH].kernel);
    return (rows.end - rows.first) * (columns.end - columns.first);
}

/* A tap that reaches every output, and so can bring in the bias and the residual; -1 if there is none. */
static int64_t find_whole_tap(const struct conv_shape *shape)
{
    const struct window_axis *depth = &shape->axes[DEPTH];
    if (shape->groups > 1 || depth->input > 1 || depth->output > 1 || depth->kernel > 1 || depth->pad_begin)
        return -1;
    for (int64_t tap = 0; tap < shape->taps; tap++)
        if (outputs_of_tap(shape, tap) == conv_output_pixels(shape))
            return tap;
    return -1;
}

static void add_tap(const struct by_taps_step *step, void *const *operands, const struct block *block, int64_t channel,
                    int64_t channels, int64_t tap)
{
    const struct window_axis *height = &step->shape.axes[HEIGHT];
    const struct window_axis *width = &step->shape.axes[WIDTH];
    const struct output_range rows = outputs_reached(height, tap / width->kernel);
    const struct output_range columns = outputs_reached(width, tap % width->kernel);
    const int64_t end_row = min_i64(rows.end, block->end_row);
    const bool rows_join =
        columns.end - columns.first == width->output && height->stride * width->input == width->stride * width->output;
    const int64_t depth = step->shape.taps * step->shape.inputs;
    struct gemm gemm = {.columns = channels,
                        .depth = step->shape.inputs,
                        .packed_depth = depth,
                        .a_row_stride = width->stride * step->maps.input.pixel_stride,
                        .panels = step->panels + channel * depth + tap * step->shape.inputs * PANEL,
                        .c_map = step->maps.output};
    for (int64_t y = max_i64(rows.first, block->first_row); y < end_row && columns.first < columns.end;
         y = rows_join ? end_row : y + 1) {
        const int64_t source = window_input(height, y, tap / width->kernel) * width->input +
                               window_input(width, columns.first, tap % width->kernel);
        const int64_t pixel = y * width->output + columns.first;
        gemm.rows = (columns.end - columns.first) * (rows_join ? end_row - y : 1);
        gemm.a = (const float *)operands[0] + pixel_offset(&step->maps.input, block->batch, source);
        gemm.residual = gemm.c =
            (float *)operands[step->output] + pixel_offset(&step->maps.output, block->batch, pixel) + channel;
        gemm.residual_map = step->maps.output;
        if (tap == step->whole_tap) {
            gemm.bias = operand_or_null(operands, step->epilogue.bias, channel);
            gemm.residual = operand_or_null(operands, step->epilogue.residual,
                                            pixel_offset(&step->maps.residual, block->batch, pixel) + channel);
            gemm.residual_map = step->maps.residual;
        }
        gemm_multiply(step->gemm, &gemm);
    }
}

static restride_status run_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct by_taps_step *step = state;
    const struct block block = partition_block(&step->partition, item);
    const int64_t width = step->shape.axes[WIDTH].output;
    for (int64_t unit = block.first_column; unit < block.end_column; unit++) {
        const int64_t channel = unit * step->channels_per_unit;
        const int64_t channels = min_i64(step->channels_per_unit, step->shape.outputs - channel);
        for (int64_t i = 0; i < step->shape.taps; i++)
            add_tap(step, operands, &block, channel, channels, (step->whole_tap + i) % step->shape.taps);
        float *result = (float *)operands[step->output] +
                        pixel_offset(&step->maps.output, block.batch, block.first_row * width) + channel;
        if (step->epilogue.activation.kind != ACTIVATION_NONE)
            activate_mapped(step->pointwise, &step->epilogue.activation, result, &step->maps.output,
                            (block.end_row - block.first_row) * width, channels);
    }
    return RESTRIDE_OK;
}

static restride_status bind_by_taps(restride_device *device, const struct candidate *candidate,
                                    const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    struct by_taps_step *step;
    TRY_BIND_NEW(step, binder, 1);
    const struct conv_shape *shape = &step->shape;
    step->whole_tap = conv_shape_of(node, &step->shape) ? find_whole_tap(shape) : -1;
    if (step->whole_tap < 0)
        return UNSUPPORTED("no tap reaches every output at these shapes");
    step->gemm = microkernel_for(device->isa, GEMM_FLOAT32);
    step->pointwise = pointwise_kernels_for(device->isa);
    step->output = 1;
    step->epilogue = epilogue_bind(node, &step->output);
    step->maps = conv_maps_of(candidate, operands, &step->epilogue);
    step->channels_per_unit = max_i64(step->gemm->tile_columns, 2 * PANEL);
    step->partition = partition_gemm(
        device, &(struct gemm_size){shape->batch, shape->axes[HEIGHT].output, shape->axes[WIDTH].output,
                                    ceil_div(shape->outputs, step->channels_per_unit), step->channels_per_unit,
                                    shape->inputs, shape->inputs, candidate->cost});
    const struct weight_matrix weights = conv_weights(node, shape);
    TRY(bind_packed_weights(device, binder, &weights, &step->panels));
    return binder->add_task(binder->host,
                            &(restride_task){run_block, step, partition_items(&step->partition), 0, candidate->cost});
}

static const struct kernel by_taps_kernel = {"conv_by_taps", bind_by_taps};

restride_status offer_conv_by_taps(restride_device *device, const restride_node *node, const struct offers *offers)
{
    struct conv_shape shape;
    if (!conv_shape_of(node, &shape) || !conv_is_padded(&shape) || node->inputs[0]->shape.rank != 4 ||
        find_whole_tap(&shape) < 0)
        return RESTRIDE_OK;
    const restride_layout layout = RESTRIDE_LAYOUT_CHANNELS_LAST;
    const double call_cost = cost_of(device, CALLS, (double)ceil_div(shape.outputs, 2 * PANEL));
    struct candidate candidate = conv_candidate(&by_taps_kernel, node, &shape, layout);
    candidate.cost = conv_traffic_cost(device, node->inputs[0], layout) +
                     2 * conv_traffic_cost(device, node->outputs[0], layout) + epilogue_cost(device, device->isa, node);
    for (int64_t tap = 0; tap < shape.taps; tap++) {
        const struct output_range columns = outputs_reached(&shape.axes[WIDTH], tap % shape.axes[WIDTH].kernel);
        const int64_t pixels = outputs_of_tap(&shape, tap);
        if (pixels == 0)
            continue;
        /* Nothing is fetched ahead here, so the weights' time adds to the arithmetic. */
        const int64_t rows = shape.batch * pixels / (columns.end - columns.first);
        candidate.cost +=
            (double)rows *
                (1.15 * gemm_cost(device, columns.end - columns.first, shape.outputs, shape.inputs) + call_cost) +
            cost_of(device, STREAMED_BYTES, (double)packed_floats(shape.inputs, shape.outputs) * sizeof(float));
    }
    return offers->add(offers->host, &candidate);
}
