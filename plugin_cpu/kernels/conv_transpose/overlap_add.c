/* A 1-D ConvTranspose with a long window and few output channels, such as an inverse Fourier transform. One GEMM
 * gives each input's whole window, with vectors along the taps, and the windows are added where they overlap. */
#include "plugin_cpu/kernels/conv_transpose/conv_transpose.h"

#include "plugin_cpu/kernels/conv/conv.h"
#include "plugin_cpu/kernels/gemm/row.h"

/* Neighbouring pieces both compute the windows that cross their border, so a piece is several windows long. */
enum { FEWEST_PIECE_INPUTS = 8 * TILE_ROWS, WINDOWS_IN_A_PIECE = 8, INPUTS_AT_A_TIME = 4 * TILE_ROWS };

struct overlap_step {
    struct conv_shape shape;
    const struct microkernel *gemm;
    const struct row_kernels *row;
    struct packed_weights weights; /* the columns are [output][tap] */
    struct epilogue epilogue;
    int output;
    struct conv_maps maps;
    struct parts pieces; /* of each line */
};

static int64_t window_pitch(const struct conv_shape *shape)
{
    return scratch_pitch(shape->outputs * shape->taps);
}

static void add_windows(const struct overlap_step *step, const float *windows, int64_t input, int64_t first_x,
                        int64_t end_x, float *line)
{
    const int64_t start = window_input(&step->shape.axes[WIDTH], input, 0);
    const int64_t first = max_i64(first_x, start);
    const int64_t count = min_i64(end_x, start + step->shape.taps) - first;
    for (int64_t channel = 0; count > 0 && channel < step->shape.outputs; channel++) {
        float *to = line + channel_offset(&step->maps.output, channel) + first;
        step->row->finish(windows + channel * step->shape.taps + (first - start), NULL, to, to, count);
    }
}

static restride_status run_piece(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct overlap_step *step = state;
    const struct conv_shape *shape = &step->shape;
    const struct window_axis *axis = &shape->axes[WIDTH];
    const struct part piece = parts_take(&step->pieces, &item);
    const int64_t batch = (int64_t)item, first_x = piece.first, end_x = piece.end;
    float *line = (float *)operands[step->output] + batch * step->maps.output.batch_stride;
    for (int64_t channel = 0; channel < shape->outputs; channel++) {
        const float *bias = operand_or_null(operands, step->epilogue.bias, channel);
        float *to = line + channel_offset(&step->maps.output, channel);
        for (int64_t x = first_x; x < end_x; x++)
            to[x] = bias ? *bias : 0;
    }
    struct gemm gemm = {.columns = round_up(shape->outputs * shape->taps, step->gemm->lanes),
                        .depth = shape->inputs,
                        .a_row_stride = step->maps.input.pixel_stride,
                        .panels = weights_in_run(&step->weights, operands),
                        .c = scratch,
                        .c_map = row_major_map(window_pitch(shape))};
    const int64_t end = min_i64(axis->input, ceil_div(max_i64(0, end_x + axis->pad_begin), axis->stride));
    for (int64_t input = ceil_div(max_i64(0, first_x + axis->pad_begin - shape->taps + 1), axis->stride); input < end;
         input += gemm.rows) {
        gemm.rows = min_i64(INPUTS_AT_A_TIME, end - input);
        gemm.a = (const float *)operands[0] + pixel_offset(&step->maps.input, batch, input);
        gemm_multiply(step->gemm, &gemm);
        for (int64_t row = 0; row < gemm.rows; row++)
            add_windows(step, (float *)gemm.c + row * gemm.c_map.pixel_stride, input + row, first_x, end_x, line);
    }
    return RESTRIDE_OK;
}

static bool overlap_shape_of(const restride_node *node, struct conv_shape *shape)
{
    return transposed_shape_of(node, shape) && node->inputs[0]->shape.rank == 3 && shape->groups == 1 &&
           shape->axes[WIDTH].dilation == 1 && shape->outputs < PANEL;
}

static restride_status bind_overlap_add(restride_device *device, const struct candidate *candidate,
                                        const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    struct overlap_step *step;
    TRY_BIND_NEW(step, binder, 1);
    const struct conv_shape *shape = &step->shape;
    if (!overlap_shape_of(node, &step->shape))
        return UNSUPPORTED("overlapping and adding does not suit these shapes");
    const struct window_axis *axis = &shape->axes[WIDTH];
    step->gemm = microkernel_for(device->isa, GEMM_FLOAT32);
    step->row = row_kernels_for(device->isa);
    step->output = 1;
    step->epilogue = epilogue_bind(node, &step->output);
    step->output = (int)candidate->input_count;
    step->maps = conv_maps_of(candidate, operands, &step->epilogue);
    const int64_t piece_inputs = max_i64(FEWEST_PIECE_INPUTS, WINDOWS_IN_A_PIECE * ceil_div(shape->taps, axis->stride));
    step->pieces =
        parts_of(axis->output, 1, clamp_i64(axis->input / piece_inputs, 1, items_for_threads(device, candidate->cost)));
    const struct weight_matrix weights = {node->inputs[1], 1, shape->outputs * shape->taps, shape->inputs, 1, true};
    TRY(bind_any_weights(device, binder, candidate, &weights, NULL, 0, &step->weights));
    return binder->add_task(binder->host,
                            &(restride_task){run_piece, step, (size_t)(shape->batch * step->pieces.count),
                                             (size_t)(INPUTS_AT_A_TIME * window_pitch(shape)) * sizeof(float),
                                             candidate->cost});
}

static const struct kernel overlap_add_kernel = {"conv_overlap_add", bind_overlap_add};

restride_status offer_overlap_add(restride_device *device, const restride_node *node, const struct offers *offers)
{
    const double operations_per_window = 40;
    struct conv_shape shape;
    if (!overlap_shape_of(node, &shape))
        return RESTRIDE_OK;
    const int64_t rows = shape.batch * shape.axes[WIDTH].input;
    struct candidate candidate = conv_candidate(&overlap_add_kernel, node, &shape, RESTRIDE_LAYOUT_PLANAR);
    candidate.operands[0].layout = RESTRIDE_LAYOUT_CHANNELS_LAST;
    candidate.flops = transposed_flops(&shape);
    candidate.cost = 1.1 * gemm_cost(device, rows, shape.outputs * shape.taps, shape.inputs) +
                     cost_of(device, VECTOR_OPERATIONS,
                             (double)rows * (double)shape.outputs *
                                 (operations_per_window + 4 * (double)ceil_div(shape.taps, isa_lanes(device->isa)))) +
                     conv_traffic_cost(device, node->inputs[0], RESTRIDE_LAYOUT_CHANNELS_LAST) +
                     2 * conv_traffic_cost(device, node->outputs[0], RESTRIDE_LAYOUT_PLANAR);
    offer_computed_weights(device, &candidate);
    return offers->add(offers->host, &candidate);
}
