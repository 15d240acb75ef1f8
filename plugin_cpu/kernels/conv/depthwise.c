#include "plugin_cpu/kernels/conv/depthwise.h"

#include "plugin_cpu/kernels/gemm/partition.h"

struct depthwise_step {
    struct depthwise_conv conv;
    struct conv_maps maps;
    int output;
    struct partition partition; /* of the output's rows, and of runs of channels */
    int64_t run;                /* channels that lie side by side */
    int64_t unit;               /* channels in a unit of the partition */
};

double depthwise_cost(const restride_device *device, const restride_node *node, const struct conv_shape *shape,
                      restride_layout layout)
{
    const enum isa isa = isa_for_block(device->isa, layout_block(layout));
    const int lanes = isa_lanes(isa);
    const int64_t width = shape->axes[WIDTH].output;
    const double rows = (double)(shape->batch * shape->axes[DEPTH].output * shape->axes[HEIGHT].output);
    const int64_t channels = shape->groups * shape->outputs;
    const double taps = (double)(shape->taps * shape->inputs);
    double operations = 1.15 * (double)(width * ceil_div(channels, lanes)) * (taps + 4);
    if (is_integer_conv(node)) {
        const int in_lane = byte_depthwise_kernels_for(isa)->rows_in_lane;
        const struct window_axis *axis = &shape->axes[WIDTH];
        const int64_t layers = ceil_div(window_row_count(shape), in_lane);
        const int64_t products = axis->kernel * 4 / in_lane;
        operations =
            (double)(width * ceil_div(channels, lanes) * (layers * (products + 3 * min_i64(axis->stride, 4)) + 6) +
                     100 * ceil_div(channels, 4 * (int64_t)lanes));
    } else if (layout == RESTRIDE_LAYOUT_PLANAR)
        operations = (double)shape->groups *
                     (200 + (width < PLANAR_VECTORS * lanes ? 6 : 4) * taps * (double)ceil_div(width, lanes));
    else if (layout != RESTRIDE_LAYOUT_CHANNELS_LAST || shape->inputs > 1)
        operations += 100 * (double)ceil_div(channels, layout_block(layout) ? layout_block(layout) : PANEL);
    return cost_of(device, VECTOR_OPERATIONS, rows * operations) + epilogue_cost(device, isa, node);
}

static bool suits(const restride_device *device, const restride_node *node, const struct conv_shape *shape,
                  restride_layout layout)
{
    if (shape->inputs == 1 && shape->outputs == 1)
        return !is_integer_conv(node) || layout == RESTRIDE_LAYOUT_CHANNELS_LAST;
    /* Past this a GEMM for each group is as good. */
    const int64_t largest_group = 32;
    const int64_t lanes = isa_lanes(isa_for_block(device->isa, layout_block(layout)));
    const struct window_axis *width = &shape->axes[WIDTH];
    return shape->groups > 1 && shape->inputs == shape->outputs && shape->inputs <= largest_group &&
           (lanes % shape->inputs == 0 || shape->inputs % lanes == 0) && shape->groups * shape->inputs % lanes == 0 &&
           width->kernel == 3 && width->stride <= 2 && width->dilation == 1 && layout != RESTRIDE_LAYOUT_PLANAR &&
           !is_integer_conv(node) && !input_of(node, RESIDUAL_INPUT);
}

static void convert_panel(const void *context, const float *panel, int64_t panel_index, float *converted)
{
    const struct depthwise_conv *conv = context;
    for (int64_t tap = 0; tap < conv->shape.taps; tap++)
        memcpy(converted + tap * conv->weight_pitch + panel_index * PANEL, panel + tap * PANEL, PANEL * sizeof *panel);
}

restride_status depthwise_bind(restride_device *device, const restride_binder *binder,
                               const struct candidate *candidate, const restride_node *node, restride_layout layout,
                               int *next_operand, struct depthwise_conv *conv)
{
    if (!typed_conv_shape_of(node, &conv->shape) || !suits(device, node, &conv->shape, layout))
        return UNSUPPORTED("the depthwise convolution does not suit these shapes");
    const enum isa isa = isa_for_block(device->isa, layout_block(layout));
    const int64_t taps = conv->shape.taps;
    conv->kernels = depthwise_kernels_for(isa);
    conv->pointwise = pointwise_kernels_for(isa);
    conv->epilogue = epilogue_bind(node, next_operand);
    TRY(requantization_bind(device, binder, candidate, node, 1, &conv->epilogue));
    if (is_integer_conv(node))
        return byte_depthwise_bind(device, binder, candidate, node, conv);
    if (conv->shape.inputs > 1) {
        const struct weight_matrix panels = {node->inputs[1], 1, conv->shape.groups * conv->shape.outputs,
                                             taps * conv->shape.inputs, taps};
        conv->weight_pitch = conv->shape.inputs * PANEL;
        return bind_any_weights(device, binder, candidate, &panels, NULL, 0, &conv->weights);
    }
    conv->weight_pitch = scratch_pitch(conv->shape.groups);
    const struct weight_matrix weights = {node->inputs[1], 1, conv->shape.groups, taps, taps};
    const struct weight_conversion conversion = {FORM_DEPTHWISE, 0, taps * conv->weight_pitch, convert_panel, conv};
    return bind_any_weights(device, binder, candidate, &weights, &conversion, 0, &conv->weights);
}

struct depthwise_row depthwise_row_for(const struct depthwise_conv *conv, void *const *operands, int64_t channel,
                                       int64_t channels)
{
    return (struct depthwise_row){.width = &conv->shape.axes[WIDTH],
                                  .channels = channels,
                                  .weight_pitch = conv->weight_pitch,
                                  .bias = operand_or_null(operands, conv->epilogue.bias, channel),
                                  .low = activation_low(&conv->epilogue.activation),
                                  .high = activation_high(&conv->epilogue.activation),
                                  .group_channels = conv->shape.inputs,
                                  .first_channel = channel};
}

void depthwise_run_row(const struct depthwise_conv *conv, const struct depthwise_row *row, float *padded)
{
    if (map_is_planar(row->output_map))
        conv->kernels->planar_row(row, padded);
    else if (row->group_channels > 1)
        conv->kernels->grouped_row(row);
    else
        conv->kernels->channels_row(row);
    if (conv->epilogue.activation.kind > ACTIVATION_CLIP)
        activate_mapped(conv->pointwise, &conv->epilogue.activation, row->output, row->output_map, row->width->output,
                        row->channels);
}

static int64_t list_window_rows(const struct depthwise_step *step, const float *image, const float *weights,
                                int64_t output_row, struct window_row *rows)
{
    const struct window_axis *axes = step->conv.shape.axes;
    const int64_t output_z = output_row / axes[HEIGHT].output;
    const int64_t output_y = output_row % axes[HEIGHT].output;
    int64_t count = 0;
    for (int64_t kz = 0; kz < axes[DEPTH].kernel; kz++)
        for (int64_t ky = 0; ky < axes[HEIGHT].kernel; ky++) {
            const int64_t z = window_input(&axes[DEPTH], output_z, kz);
            const int64_t y = window_input(&axes[HEIGHT], output_y, ky);
            if (z >= 0 && z < axes[DEPTH].input && y >= 0 && y < axes[HEIGHT].input)
                rows[count++] = (struct window_row){
                    image + (z * axes[HEIGHT].input + y) * axes[WIDTH].input * step->maps.input.pixel_stride,
                    weights + (kz * axes[HEIGHT].kernel + ky) * axes[WIDTH].kernel * step->conv.weight_pitch};
        }
    return count;
}

static restride_status run_byte_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct depthwise_step *step = state;
    const struct depthwise_conv *conv = &step->conv;
    const struct conv_maps *maps = &step->maps;
    const struct block block = partition_block(&step->partition, item);
    const int64_t pixel = block.first_row * conv->shape.axes[WIDTH].output;
    const struct byte_image image = {(const uint8_t *)operands[0] + block.batch * maps->input.batch_stride,
                                     maps->input.pixel_stride, 0, INT64_MAX};
    const struct conv_target target = {
        address_of(operands[step->output], pixel_offset(&maps->output, block.batch, pixel),
                   output_bytes(conv->epilogue.requantization)),
        &maps->output, residual_or_null(&conv->epilogue, operands, pixel_offset(&maps->residual, block.batch, pixel)),
        &maps->residual};
    const struct part channels = {block.first_column * step->unit,
                                  min_i64(block.end_column * step->unit, conv->shape.groups)};
    byte_depthwise_run(conv, operands, &image, (struct part){block.first_row, block.end_row}, channels, &target,
                       scratch);
    return RESTRIDE_OK;
}

static restride_status run_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct depthwise_step *step = state;
    const struct depthwise_conv *conv = &step->conv;
    const struct block block = partition_block(&step->partition, item);
    const int64_t end = min_i64(block.end_column * step->unit, conv->shape.groups * conv->shape.outputs);
    struct window_row *rows = scratch;
    for (int64_t channel = block.first_column * step->unit; channel < end; channel += step->run) {
        const float *image = (const float *)operands[0] + block.batch * step->maps.input.batch_stride +
                             channel_offset(&step->maps.input, channel);
        struct depthwise_row row = depthwise_row_for(conv, operands, channel, min_i64(step->run, end - channel));
        const float *weights =
            (const float *)weights_in_run(&conv->weights, operands) +
            (row.group_channels > 1 ? channel / PANEL * conv->shape.taps * conv->weight_pitch + channel % PANEL
                                    : channel);
        row.rows = rows;
        row.input_map = &step->maps.input;
        row.output_map = &step->maps.output;
        row.residual_map = &step->maps.residual;
        for (int64_t y = block.first_row; y < block.end_row; y++) {
            const int64_t pixel = y * row.width->output;
            row.row_count = list_window_rows(step, image, weights, y, rows);
            row.output = (float *)operands[step->output] + pixel_offset(&step->maps.output, block.batch, pixel) +
                         channel_offset(&step->maps.output, channel);
            row.residual = operand_or_null(operands, conv->epilogue.residual,
                                           pixel_offset(&step->maps.residual, block.batch, pixel) +
                                               channel_offset(&step->maps.residual, channel));
            depthwise_run_row(conv, &row, (float *)(rows + window_row_count(&conv->shape)));
        }
    }
    return RESTRIDE_OK;
}

/* Channels-last data is cut into rows first, as the GEMMs around it are. */
static void cut_into_blocks(const restride_device *device, restride_layout layout, double cost,
                            struct depthwise_step *step)
{
    const struct conv_shape *shape = &step->conv.shape;
    const int64_t wanted = ceil_div(items_for_threads(device, cost), shape->batch);
    const bool is_channels_last = layout == RESTRIDE_LAYOUT_CHANNELS_LAST;
    step->run = !is_channels_last ? max_i64(1, layout_block(layout)) : shape->inputs > 1 ? PANEL : shape->groups;
    step->unit = is_channels_last ? 4 * PANEL : step->run;
    struct partition *partition = &step->partition;
    *partition = (struct partition){.batches = shape->batch,
                                    .rows = {shape->axes[DEPTH].output * shape->axes[HEIGHT].output, 1},
                                    .columns = {ceil_div(shape->groups * shape->outputs, step->unit), 1}};
    /* Weights that outweigh the image are shared out in its place. */
    const bool cuts_channels = layout == RESTRIDE_LAYOUT_PLANAR ||
                               (shape->inputs > 1 && shape->inputs * shape->taps > conv_input_pixels(shape));
    partition->rows.count =
        min_i64(partition->rows.total, cuts_channels ? ceil_div(wanted, partition->columns.total) : wanted);
    partition->columns.count = min_i64(partition->columns.total, ceil_div(wanted, partition->rows.count));
}

static restride_status bind_depthwise(restride_device *device, const struct candidate *candidate,
                                      const restride_desc *operands, const restride_binder *binder)
{
    struct depthwise_step *step;
    TRY_BIND_NEW(step, binder, 1);
    int next_operand = 1;
    step->output = (int)candidate->input_count;
    TRY(depthwise_bind(device, binder, candidate, candidate->nodes[0], candidate->layout, &next_operand, &step->conv));
    step->maps = conv_maps_of(candidate, operands, &step->conv.epilogue);
    cut_into_blocks(device, candidate->layout, candidate->cost, step);
    if (step->conv.epilogue.requantization)
        return binder->add_task(binder->host,
                                &(restride_task){run_byte_block, step, partition_items(&step->partition),
                                                 byte_depthwise_scratch_bytes(&step->conv.shape), candidate->cost});
    const int64_t padded_floats =
        candidate->layout == RESTRIDE_LAYOUT_PLANAR ? depthwise_padded_pitch(&step->conv.shape.axes[WIDTH]) : 0;
    const size_t scratch_bytes = (size_t)window_row_count(&step->conv.shape) *
                                 (sizeof(struct window_row) + (size_t)padded_floats * sizeof(float));
    return binder->add_task(binder->host, &(restride_task){run_block, step, partition_items(&step->partition),
                                                           scratch_bytes, candidate->cost});
}

static const struct kernel depthwise_kernel = {"conv_depthwise", bind_depthwise};
static const struct kernel grouped_kernel = {"conv_grouped", bind_depthwise};
static const struct kernel integer_kernel = {"integer_conv", bind_depthwise};

restride_status offer_depthwise_conv(restride_device *device, const restride_node *node, const struct offers *offers)
{
    struct conv_shape shape;
    if (!typed_conv_shape_of(node, &shape))
        return RESTRIDE_OK;
    for (restride_layout layout = FIRST_LAYOUT; layout <= LAST_LAYOUT; layout++) {
        if (!suits(device, node, &shape, layout))
            continue;
        struct candidate candidate = conv_candidate(is_integer_conv(node) ? &integer_kernel
                                                    : shape.inputs > 1    ? &grouped_kernel
                                                                          : &depthwise_kernel,
                                                    node, &shape, layout);
        candidate.cost = depthwise_cost(device, node, &shape, layout) +
                         (shape.inputs > 1 ? 1 : 2) * (conv_traffic_cost(device, node->inputs[0], layout) +
                                                       conv_result_cost(device, node, layout));
        offer_computed_weights(device, &candidate);
        TRY(offer_with_quantize(device, &candidate, offers));
    }
    return RESTRIDE_OK;
}
