/* ConvTranspose in channels-last. A piece of an output row starts as the bias, and each tap that reaches it adds a
 * GEMM of neighbouring inputs to every stride-th pixel. So no zeros are multiplied, and the piece stays in the
 * cache. */
#include "plugin_cpu/kernels/conv_transpose/conv_transpose.h"

#include "plugin_cpu/kernels/conv/conv.h"
#include "plugin_cpu/kernels/gemm/partition.h"

/* Input pixels in a piece of a long row. */
enum { PIECE_INPUTS = 8 * TILE_ROWS };

struct transpose_step {
    struct conv_shape shape;
    const struct microkernel *gemm;
    struct packed_weights weights; /* for each tap, over the input channels of all groups */
    int bias, output;
    struct channel_map input_map, output_map;
    int64_t pieces_per_row;
    struct partition partition; /* of pieces, and of each group's units of channels */
    int64_t channels_per_unit, units_per_group;
};

struct piece {
    int64_t z, y, first_x, end_x;
    int64_t group, channel, channels; /* the channel counts within the group */
    const float *panels;
    const float *input; /* the image, at the group's first channel */
    float *output;      /* the row, at the piece's first channel */
};

/* The input from which a tap reaches an output, or -1. */
static int64_t input_reaching(const struct window_axis *axis, int64_t output, int64_t tap)
{
    const int64_t spread = output + axis->pad_begin - tap * axis->dilation;
    return spread >= 0 && spread % axis->stride == 0 && spread / axis->stride < axis->input ? spread / axis->stride
                                                                                            : -1;
}

static void add_window_row(const struct transpose_step *step, const struct piece *piece, int64_t input_row,
                           int64_t first_tap)
{
    const struct conv_shape *shape = &step->shape;
    const struct window_axis *width = &shape->axes[WIDTH];
    const int64_t all_inputs = shape->groups * shape->inputs;
    struct gemm gemm = {.columns = piece->channels,
                        .depth = shape->inputs,
                        .packed_depth = all_inputs,
                        .a_row_stride = step->input_map.pixel_stride,
                        .c_map = row_major_map(width->stride * step->output_map.pixel_stride)};
    gemm.residual_map = gemm.c_map;
    for (int64_t tap = 0; tap < width->kernel; tap++) {
        const int64_t shift = window_input(width, 0, tap);
        const int64_t first = ceil_div(max_i64(0, piece->first_x - shift), width->stride);
        gemm.rows = min_i64(width->input, ceil_div(max_i64(0, piece->end_x - shift), width->stride)) - first;
        if (gemm.rows <= 0)
            continue;
        gemm.a = piece->input + (input_row * width->input + first) * step->input_map.pixel_stride;
        gemm.panels = piece->panels + (first_tap + tap) * packed_floats(all_inputs, shape->outputs) +
                      piece->channel * all_inputs + piece->group * shape->inputs * PANEL;
        gemm.next_panels =
            tap + 1 < width->kernel ? (const float *)gemm.panels + packed_floats(all_inputs, shape->outputs) : NULL;
        gemm.residual = gemm.c = piece->output + window_input(width, first, tap) * step->output_map.pixel_stride;
        gemm_multiply(step->gemm, &gemm);
    }
}

static void compute_piece(const struct transpose_step *step, const struct piece *piece, const float *bias)
{
    const struct window_axis *axes = step->shape.axes;
    const size_t bytes = (size_t)piece->channels * sizeof(float);
    for (int64_t x = piece->first_x; x < piece->end_x; x++) {
        float *pixel = piece->output + x * step->output_map.pixel_stride;
        if (bias)
            memcpy(pixel, bias, bytes);
        else
            memset(pixel, 0, bytes);
    }
    for (int64_t kz = 0; kz < axes[DEPTH].kernel; kz++) {
        const int64_t z = input_reaching(&axes[DEPTH], piece->z, kz);
        for (int64_t ky = 0; z >= 0 && ky < axes[HEIGHT].kernel; ky++) {
            const int64_t y = input_reaching(&axes[HEIGHT], piece->y, ky);
            if (y >= 0)
                add_window_row(step, piece, z * axes[HEIGHT].input + y,
                               (kz * axes[HEIGHT].kernel + ky) * axes[WIDTH].kernel);
        }
    }
}

static restride_status run_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct transpose_step *step = state;
    const struct conv_shape *shape = &step->shape;
    const int64_t width = shape->axes[WIDTH].output;
    const struct block block = partition_block(&step->partition, item);
    for (int64_t unit = block.first_column; unit < block.end_column; unit++) {
        struct piece piece = {.panels = weights_in_run(&step->weights, operands),
                              .group = unit / step->units_per_group,
                              .channel = unit % step->units_per_group * step->channels_per_unit};
        const int64_t channel = piece.group * shape->outputs + piece.channel;
        piece.channels = min_i64(step->channels_per_unit, shape->outputs - piece.channel);
        piece.input =
            (const float *)operands[0] + block.batch * step->input_map.batch_stride + piece.group * shape->inputs;
        for (int64_t index = block.first_row; index < block.end_row; index++) {
            const int64_t row = index / step->pieces_per_row;
            piece.z = row / shape->axes[HEIGHT].output;
            piece.y = row % shape->axes[HEIGHT].output;
            const struct part columns =
                part_at(&(struct parts){width, 1, step->pieces_per_row}, index % step->pieces_per_row);
            piece.first_x = columns.first;
            piece.end_x = columns.end;
            piece.output =
                (float *)operands[step->output] + pixel_offset(&step->output_map, block.batch, row * width) + channel;
            compute_piece(step, &piece, operand_or_null(operands, step->bias, channel));
        }
    }
    return RESTRIDE_OK;
}

static restride_status bind_conv_transpose(restride_device *device, const struct candidate *candidate,
                                           const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    struct transpose_step *step;
    TRY_BIND_NEW(step, binder, 1);
    const struct conv_shape *shape = &step->shape;
    if (!transposed_shape_of(node, &step->shape))
        return UNSUPPORTED("the transposed convolution does not suit these shapes");
    const struct window_axis *width = &shape->axes[WIDTH];
    step->gemm = microkernel_for(device->isa, GEMM_FLOAT32);
    step->bias = input_of(node, BIAS_INPUT) ? 1 : NO_OPERAND;
    step->output = (int)candidate->input_count;
    step->input_map = channel_map_of(&operands[0]);
    step->output_map = channel_map_of(&operands[step->output]);
    step->pieces_per_row = ceil_div(width->output, PIECE_INPUTS * width->stride);
    step->channels_per_unit = 4 * PANEL;
    step->units_per_group = ceil_div(shape->outputs, step->channels_per_unit);
    step->partition = partition_gemm(
        device,
        &(struct gemm_size){shape->batch, shape->axes[DEPTH].output * shape->axes[HEIGHT].output * step->pieces_per_row,
                            ceil_div(width->input, step->pieces_per_row), shape->groups * step->units_per_group,
                            step->channels_per_unit, shape->inputs, shape->inputs * shape->taps, candidate->cost});
    const struct weight_matrix weights = {node->inputs[1], 1,   shape->outputs, shape->groups * shape->inputs,
                                          shape->taps,     true};
    TRY(bind_any_weights(device, binder, candidate, &weights, NULL, 0, &step->weights));
    return binder->add_task(binder->host,
                            &(restride_task){run_block, step, partition_items(&step->partition), 0, candidate->cost});
}

static const struct kernel conv_transpose_kernel = {"conv_transpose", bind_conv_transpose};

restride_status offer_conv_transpose(restride_device *device, const restride_node *node, const struct offers *offers)
{
    struct conv_shape shape;
    if (!transposed_shape_of(node, &shape))
        return RESTRIDE_OK;
    TRY(offer_overlap_add(device, node, offers));
    const restride_layout layout = RESTRIDE_LAYOUT_CHANNELS_LAST;
    struct candidate candidate = candidate_for(&conv_transpose_kernel, node, layout);
    candidate_reads(&candidate, node->inputs[0], layout, RESTRIDE_CHANNEL_GAPS);
    epilogue_offer(&candidate, node, layout, RESTRIDE_CHANNEL_GAPS);
    candidate_writes(&candidate, node->outputs[0], layout, RESTRIDE_CHANNEL_GAPS);
    const int64_t width = shape.axes[WIDTH].input;
    const int64_t rows = shape.batch * conv_input_pixels(&shape) / width;
    const double products = (double)rows * (double)(shape.groups * shape.taps);
    candidate.flops = transposed_flops(&shape);
    candidate.cost =
        products * (1.1 * gemm_cost(device, width, shape.outputs, shape.inputs) + cost_of(device, CALLS, 1)) +
        conv_traffic_cost(device, node->inputs[0], layout) + 2 * conv_traffic_cost(device, node->outputs[0], layout);
    offer_computed_weights(device, &candidate);
    return offers->add(offers->host, &candidate);
}
