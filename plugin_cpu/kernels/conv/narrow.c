/* Conv and ConvTranspose with so few output channels that vectors of them would be mostly empty, as at the end of a
 * vocoder or a segmenter. The vectors run over the input channels instead, as they do for a depthwise ConvTranspose. */
#include "plugin_cpu/kernels/conv/conv.h"

#include "plugin_cpu/kernels/gemm/row.h"

enum { MOST_OUTPUTS = 8, FEWEST_INPUTS = 8, PIECE_PIXELS = 256 };

struct narrow_step {
    struct conv_shape shape;
    bool is_transposed;
    const struct row_kernels *kernels;
    const struct pointwise_kernels *pointwise;
    const float *weights; /* [output][tap][input], with `pitch` floats for each tap */
    int64_t pitch;
    struct epilogue epilogue;
    int output;
    struct conv_maps maps;
    int64_t pieces_per_row;
    struct parts pieces;
};

/* A part of a row of the output. */
struct piece {
    const float *image;
    int64_t z, y, first_x, end_x;
};

/* Sets the input that a tap of an output meets, which may be outside. False if it falls between two. */
static bool find_input(const struct narrow_step *step, int axis, int64_t output, int64_t tap, int64_t *input)
{
    const struct window_axis *window = &step->shape.axes[axis];
    const int64_t spread = output + window->pad_begin - tap * window->dilation;
    *input = step->is_transposed ? spread / window->stride : window_input(window, output, tap);
    return !step->is_transposed || spread % window->stride == 0;
}

static bool find_input_inside(const struct narrow_step *step, int axis, int64_t output, int64_t tap, int64_t *input)
{
    return find_input(step, axis, output, tap, input) && *input >= 0 && *input < step->shape.axes[axis].input;
}

/* Adds a term for each tap of one row of the window, and shortens the run to where the same taps are inside. */
static void list_row_terms(const struct narrow_step *step, const float *row, const float *weights, int64_t output_x,
                           struct dot_term *terms, struct dots *dots)
{
    const struct window_axis *width = &step->shape.axes[WIDTH];
    for (int64_t tap = 0, x; tap < width->kernel; tap++) {
        if (!find_input(step, WIDTH, output_x, tap, &x) || x >= width->input)
            continue;
        dots->count =
            min_i64(dots->count, ceil_div(x < 0 ? -x : width->input - x, step->is_transposed ? 1 : width->stride));
        if (x >= 0)
            terms[dots->term_count++] =
                (struct dot_term){row + x * step->maps.input.pixel_stride, weights + tap * step->pitch};
    }
}

static void list_terms(const struct narrow_step *step, const struct piece *piece, int64_t channel, int64_t x,
                       struct dot_term *terms, struct dots *dots)
{
    const struct window_axis *axes = step->shape.axes;
    const float *weights = step->weights + channel * step->shape.taps * step->pitch;
    const int64_t row_stride = axes[WIDTH].input * step->maps.input.pixel_stride;
    dots->term_count = 0;
    for (int64_t kz = 0, z; kz < axes[DEPTH].kernel; kz++)
        for (int64_t ky = 0, y; ky < axes[HEIGHT].kernel; ky++, weights += axes[WIDTH].kernel * step->pitch)
            if (find_input_inside(step, DEPTH, piece->z, kz, &z) && find_input_inside(step, HEIGHT, piece->y, ky, &y))
                list_row_terms(step, piece->image + (z * axes[HEIGHT].input + y) * row_stride, weights, x, terms, dots);
}

/* Gives one channel of the piece, or all if it is depthwise. Transposed, every stride-th output has the same taps. */
static void sum_terms(const struct narrow_step *step, const struct piece *piece, int64_t channel, const float *bias,
                      struct dot_term *terms, float *sums)
{
    const bool is_depthwise = step->shape.groups > 1;
    const int64_t pixel_stride = is_depthwise ? step->maps.output.pixel_stride : 1;
    const int64_t phases = step->is_transposed ? min_i64(step->shape.axes[WIDTH].stride, PIECE_PIXELS) : 1;
    const int64_t stride = step->shape.axes[WIDTH].stride;
    struct dots dots = {.terms = terms,
                        .length = step->shape.groups * step->shape.inputs,
                        .stride = (step->is_transposed ? 1 : stride) * step->maps.input.pixel_stride,
                        .bias = bias ? *bias : 0,
                        .to_stride = phases * pixel_stride};
    for (int64_t phase = 0; phase < phases; phase++)
        for (int64_t x = piece->first_x + phase; x < piece->end_x; x += dots.count * phases) {
            dots.count = ceil_div(piece->end_x - x, phases);
            dots.to = sums + (x - piece->first_x) * pixel_stride;
            list_terms(step, piece, channel, x, terms, &dots);
            if (is_depthwise)
                step->kernels->products(&dots, bias);
            else
                step->kernels->dots(&dots);
        }
}

static void store_channel(const struct narrow_step *step, float *sums, int64_t count, const float *residual, float *to)
{
    for (int64_t x = 0; residual && x < count; x++)
        sums[x] += residual[x * step->maps.residual.pixel_stride];
    if (step->epilogue.activation.kind != ACTIVATION_NONE)
        step->pointwise->activate_span(&step->epilogue.activation, sums, count);
    if (step->maps.output.pixel_stride == 1)
        memcpy(to, sums, (size_t)count * sizeof *to);
    else
        for (int64_t x = 0; x < count; x++)
            to[x * step->maps.output.pixel_stride] = sums[x];
}

static void run_piece(const struct narrow_step *step, void *const *operands, int64_t index, struct dot_term *terms)
{
    const struct window_axis *axes = step->shape.axes;
    const int64_t rows = axes[DEPTH].output * axes[HEIGHT].output;
    const int64_t row = index / step->pieces_per_row % rows;
    const int64_t batch = index / step->pieces_per_row / rows;
    const int64_t x = index % step->pieces_per_row * PIECE_PIXELS;
    const struct piece piece = {(const float *)operands[0] + batch * step->maps.input.batch_stride,
                                row / axes[HEIGHT].output, row % axes[HEIGHT].output, x,
                                min_i64(x + PIECE_PIXELS, axes[WIDTH].output)};
    const int64_t pixel = row * axes[WIDTH].output + x;
    const struct conv_maps *maps = &step->maps;
    float *output = (float *)operands[step->output] + pixel_offset(&maps->output, batch, pixel);
    if (step->shape.groups > 1) {
        sum_terms(step, &piece, 0, operand_or_null(operands, step->epilogue.bias, 0), terms, output);
        return;
    }
    for (int64_t channel = 0; channel < step->shape.outputs; channel++) {
        float sums[PIECE_PIXELS] = {0};
        sum_terms(step, &piece, channel, operand_or_null(operands, step->epilogue.bias, channel), terms, sums);
        store_channel(
            step, sums, piece.end_x - x,
            operand_or_null(operands, step->epilogue.residual,
                            pixel_offset(&maps->residual, batch, pixel) + channel_offset(&maps->residual, channel)),
            output + channel_offset(&maps->output, channel));
    }
}

static restride_status run_pieces(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct narrow_step *step = state;
    const struct part pieces = part_at(&step->pieces, (int64_t)item);
    for (int64_t index = pieces.first; index < pieces.end; index++)
        run_piece(step, operands, index, scratch);
    return RESTRIDE_OK;
}

/* A Conv's one panel is [tap][input][output], and each of a ConvTranspose's is [output][tap][input]. */
static void convert_panel(const void *context, const float *panel, int64_t panel_index, float *converted)
{
    const struct narrow_step *step = context;
    const struct conv_shape *shape = &step->shape;
    for (int64_t row = 0; row < shape->outputs * shape->taps; row++, converted += step->pitch) {
        if (step->is_transposed)
            memcpy(converted + panel_index * PANEL, panel + row * PANEL, PANEL * sizeof *panel);
        else
            for (int64_t input = 0; input < shape->inputs; input++)
                converted[input] = panel[(row % shape->taps * shape->inputs + input) * PANEL + row / shape->taps];
    }
}

static bool narrow_shape_of(const restride_node *node, struct conv_shape *shape)
{
    const bool is_transposed = transposed_shape_of(node, shape);
    if (!(is_transposed || conv_shape_of(node, shape)) || !node->inputs[1]->is_constant)
        return false;
    return shape->groups == 1 ? shape->outputs <= MOST_OUTPUTS && shape->inputs >= FEWEST_INPUTS
                              : is_transposed && conv_is_depthwise(shape);
}

static restride_status bind_narrow(restride_device *device, const struct candidate *candidate,
                                   const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    struct narrow_step *step;
    TRY_BIND_NEW(step, binder, 1);
    const struct conv_shape *shape = &step->shape;
    if (!narrow_shape_of(node, &step->shape))
        return UNSUPPORTED("the narrow convolution does not suit these shapes");
    step->is_transposed = node_is(node, RESTRIDE_OP_CONV_TRANSPOSE);
    if (!step->is_transposed && conv_is_pointwise(shape))
        conv_flatten_pixels(&step->shape);
    step->kernels = row_kernels_for(device->isa);
    step->pointwise = pointwise_kernels_for(device->isa);
    step->output = 1;
    step->epilogue = epilogue_bind(node, &step->output);
    step->maps = conv_maps_of(candidate, operands, &step->epilogue);
    step->pitch = round_up(shape->groups * shape->inputs, PANEL);
    step->pieces_per_row = ceil_div(shape->axes[WIDTH].output, PIECE_PIXELS);
    const int64_t pieces = shape->batch * shape->axes[DEPTH].output * shape->axes[HEIGHT].output * step->pieces_per_row;
    step->pieces = parts_of(pieces, 1, items_for_threads(device, candidate->cost));

    const int64_t rows = shape->outputs * shape->taps;
    const struct weight_matrix weights =
        step->is_transposed ? (struct weight_matrix){node->inputs[1], 1, shape->groups * shape->inputs, rows, 1, false}
                            : conv_weights(node, shape);
    const struct weight_conversion conversion = {FORM_NARROW, step->is_transposed, rows * step->pitch, convert_panel,
                                                 step};
    TRY(bind_converted_weights(device, binder, &weights, &conversion, &step->weights));
    return binder->add_task(binder->host,
                            &(restride_task){run_pieces, step, (size_t)step->pieces.count,
                                             (size_t)shape->taps * sizeof(struct dot_term), candidate->cost});
}

static const struct kernel narrow_kernel = {"conv_narrow", bind_narrow};

static double narrow_cost(const restride_device *device, const struct conv_shape *shape, bool is_transposed)
{
    const double operations_per_result = 8;
    const double operations_per_listed_tap = 40;
    const double operations_per_run = 400;
    const struct window_axis *width = &shape->axes[WIDTH];
    const int64_t lanes = isa_lanes(device->isa);
    const double outputs = (double)conv_output_pixels(shape);
    const double taps = (double)shape->taps * (is_transposed ? (double)conv_input_pixels(shape) / outputs : 1);
    const double per_result =
        1.5 * taps * (double)ceil_div(shape->groups * shape->inputs, lanes) + operations_per_result;
    /* Each pixel at a border is a run of its own, and a run's last vector is half empty. */
    const double rows = !is_transposed && conv_is_pointwise(shape) ? 1 : outputs / (double)width->output;
    const double runs =
        rows * ((double)(is_transposed ? width->stride : 1) * (double)ceil_div(width->output, PIECE_PIXELS) +
                (double)(width->kernel - 1));
    const double channels = (double)(shape->batch * shape->outputs);
    return cost_of(device, VECTOR_OPERATIONS, channels * (outputs + runs * (double)lanes / 2) * per_result) +
           cost_of(device, SCALAR_OPERATIONS,
                   channels * runs * (operations_per_run + (double)shape->taps * operations_per_listed_tap));
}

restride_status offer_narrow_conv(restride_device *device, const restride_node *node, const struct offers *offers)
{
    struct conv_shape shape;
    if (!narrow_shape_of(node, &shape))
        return RESTRIDE_OK;
    const bool is_transposed = node_is(node, RESTRIDE_OP_CONV_TRANSPOSE);
    for (restride_layout layout = shape.groups > 1 ? RESTRIDE_LAYOUT_CHANNELS_LAST : RESTRIDE_LAYOUT_PLANAR;
         layout <= RESTRIDE_LAYOUT_CHANNELS_LAST; layout++) {
        struct candidate candidate = conv_candidate(&narrow_kernel, node, &shape, layout);
        candidate.operands[0].layout = RESTRIDE_LAYOUT_CHANNELS_LAST;
        if (is_transposed)
            candidate.flops = transposed_flops(&shape);
        candidate.cost = narrow_cost(device, &shape, is_transposed) + epilogue_cost(device, device->isa, node) +
                         conv_traffic_cost(device, node->inputs[0], RESTRIDE_LAYOUT_CHANNELS_LAST) +
                         conv_traffic_cost(device, node->outputs[0], layout);
        TRY(offers->add(offers->host, &candidate));
    }
    return RESTRIDE_OK;
}
