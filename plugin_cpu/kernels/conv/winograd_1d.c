/* A work item takes a block of tiles through both transforms and the GEMMs, inside the cache. A LeakyRelu before the
 * Conv, as vocoders have it, is done on the way in. */
#include "plugin_cpu/kernels/conv/winograd_1d.h"

#include "plugin_cpu/kernels/gemm/partition.h"

enum { FEWEST_CHANNELS = 16, CHANNELS_AT_A_TIME = 4 * PANEL, MOST_EXTRA_TILES = 256 };

struct line_shape {
    struct conv_shape conv;
    struct window_axis axis;
    int points;
    int64_t parts;              /* of the window */
    int64_t tiles, extra_tiles; /* of a line; and what the later parts read beyond a block */
};

struct line_step {
    struct line_shape shape;
    const struct winograd_1d_kernels *kernels;
    const struct microkernel *gemm;
    const struct pointwise_kernels *pointwise;
    const float *weights; /* [point][panel][part][channel] */
    struct winograd_guard guard;
    int32_t *depth_offsets;
    float slope;
    struct conv_maps maps;
    struct epilogue epilogue;
    int output;
    struct partition partition;
    int64_t input_pitch, input_point_stride, product_point_stride;
    int64_t most_tiles; /* of the input, in a block */
};

/* Other frameworks write a line as an image of width 1, so the axis may be any. */
static bool line_shape_of(const restride_node *node, struct line_shape *shape)
{
    const struct conv_shape *conv = &shape->conv;
    if (!conv_shape_of(node, &shape->conv) || conv->groups > 1 || conv->taps < 3 || node->inputs[1]->has_exact_filter ||
        min_i64(conv->inputs, conv->outputs) < FEWEST_CHANNELS)
        return false;
    int long_axes = 0;
    for (const struct window_axis *axis = conv->axes; axis < conv->axes + SPATIAL_AXES; axis++)
        if (axis->input > 1 || axis->output > 1 || axis->kernel > 1 || axis->pad_begin) {
            shape->axis = *axis;
            long_axes++;
        }
    if (long_axes != 1 || shape->axis.stride != 1)
        return false;
    shape->parts = ceil_div(conv->taps - 1, LINE_TILE_OUTPUTS);
    const int64_t last_part = conv->taps - (shape->parts - 1) * LINE_TILE_OUTPUTS;
    shape->points = (int)max_i64(last_part, shape->parts > 1 ? LINE_TILE_OUTPUTS : 0) + LINE_TILE_OUTPUTS - 1;
    shape->tiles = winograd_tiles(&shape->axis, LINE_TILE_OUTPUTS);
    shape->extra_tiles = (shape->parts - 1) * shape->axis.dilation;
    return shape->extra_tiles <= MOST_EXTRA_TILES && conv->inputs < INT32_MAX / 2 / MOST_EXTRA_TILES;
}

static int64_t floats_per_point(const struct line_shape *shape)
{
    return packed_floats(shape->parts * shape->conv.inputs, shape->conv.outputs);
}

static void multiply_points(const struct line_step *step, const float *inputs, int64_t channel,
                            const struct line_tiles *products)
{
    const struct line_shape *shape = &step->shape;
    struct gemm gemm = {.rows = products->count,
                        .columns = round_up(products->channels, step->gemm->lanes),
                        .depth = shape->parts * shape->conv.inputs,
                        .a_row_stride = step->input_pitch,
                        .depth_offsets = step->depth_offsets,
                        .c_map = row_major_map(products->pitch)};
    const float *weights = step->weights + channel * gemm.depth;
    const float *afterwards = channel + products->channels < shape->conv.outputs
                                  ? weights + packed_floats(gemm.depth, products->channels)
                                  : step->weights;
    for (int point = 0; point < shape->points; point++) {
        gemm.a = inputs + point * step->input_point_stride;
        gemm.panels = weights + point * floats_per_point(shape);
        gemm.next_panels =
            point + 1 < shape->points ? (const float *)gemm.panels + floats_per_point(shape) : afterwards;
        gemm.c = products->transformed + point * products->point_stride;
        gemm_multiply(step->gemm, &gemm);
    }
}

/* Tiles that follow each other have neighbouring pixels only until the dilation's phases start again. */
static void activate_tiles(const struct line_step *step, const struct line_tiles *tiles, int64_t first, int64_t end)
{
    const int64_t dilation = tiles->axis->dilation;
    for (int64_t tile = first, count; tile < end; tile += count) {
        const int64_t phase = tile % dilation;
        const bool has_all_phases = phase == 0 && end - tile >= dilation;
        count = has_all_phases ? (end - tile) / dilation * dilation : min_i64(end - tile, dilation - phase);
        const int runs = has_all_phases ? 1 : LINE_TILE_OUTPUTS;
        int64_t x = (tile - phase) * LINE_TILE_OUTPUTS + phase;
        for (int run = 0; run < runs && x < tiles->axis->output; run++, x += dilation)
            activate_mapped(step->pointwise, &step->epilogue.activation, tiles->line + x * tiles->pixel_stride,
                            &step->maps.output, min_i64(count * LINE_TILE_OUTPUTS / runs, tiles->axis->output - x),
                            tiles->channels);
    }
}

static void activate_balanced_tiles(const struct line_step *step, const struct line_tiles *tiles)
{
    for (int64_t first = 0, end; first < tiles->count; first = end + 1) {
        const bool *unbalanced = memchr(tiles->is_balanced + first, false, (size_t)(tiles->count - first));
        end = unbalanced ? unbalanced - tiles->is_balanced : tiles->count;
        activate_tiles(step, tiles, tiles->first + first, tiles->first + end);
    }
}

static void compute_tile_directly(const struct line_step *step, void *const *operands, int64_t batch, int64_t tile,
                                  int64_t channel, int64_t channels, float *scratch)
{
    static const struct window_axis single_row = {1, 1, 1, 1, 1, 0, 0};
    const struct window_axis *axis = &step->shape.axis;
    const int64_t phase = tile % axis->dilation;
    const int64_t x = (tile - phase) * LINE_TILE_OUTPUTS + phase;
    compute_directly(&step->guard,
                     &(struct direct_outputs){&single_row, axis, step->shape.conv.inputs, step->slope, &step->maps,
                                              &step->epilogue, step->output, batch, 0, x,
                                              min_i64(LINE_TILE_OUTPUTS, ceil_div(axis->output - x, axis->dilation)),
                                              channel, channels},
                     operands, scratch);
}

/* Direct sums use this room afterwards. */
static int64_t product_floats(const struct line_step *step)
{
    return max_i64(step->shape.points * step->product_point_stride,
                   direct_outputs_scratch_floats(&step->guard, &step->shape.conv));
}

static restride_status run_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct line_step *step = state;
    const struct line_shape *shape = &step->shape;
    const struct conv_maps *maps = &step->maps;
    const struct block block = partition_block(&step->partition, item);
    const int64_t first = block.first_row * TILE_ROWS;
    const int64_t count = min_i64(block.end_row * TILE_ROWS, shape->tiles) - first;
    float *inputs = (float *)scratch + product_floats(step);
    float *energies = inputs + shape->points * step->input_point_stride;
    bool *is_balanced = (bool *)(energies + step->most_tiles);
    const struct line_tiles input_tiles = {shape->points,
                                           &shape->axis,
                                           first,
                                           count + shape->extra_tiles,
                                           shape->conv.inputs,
                                           inputs,
                                           step->input_pitch,
                                           step->input_point_stride,
                                           (float *)operands[0] + block.batch * maps->input.batch_stride,
                                           maps->input.pixel_stride,
                                           step->slope,
                                           step->guard.energies,
                                           energies,
                                           is_balanced};
    step->kernels->transform_inputs(&input_tiles);
    const bool are_all_balanced = step->kernels->find_balanced(&input_tiles, count, shape->parts);
    const int64_t unit = round_up(step->gemm->tile_columns, PANEL);
    const int64_t end = min_i64(block.end_column * unit, shape->conv.outputs);
    for (int64_t channel = block.first_column * unit; channel < end; channel += CHANNELS_AT_A_TIME) {
        const int64_t channels = min_i64(CHANNELS_AT_A_TIME, end - channel);
        const struct line_tiles products = {
            .points = shape->points,
            .axis = &shape->axis,
            .first = first,
            .count = count,
            .channels = channels,
            .transformed = scratch,
            .pitch = round_up(channels, PANEL),
            .point_stride = step->product_point_stride,
            .line = (float *)operands[step->output] + block.batch * maps->output.batch_stride + channel,
            .pixel_stride = maps->output.pixel_stride,
            .is_balanced = is_balanced,
            .bias = operand_or_null(operands, step->epilogue.bias, channel),
            .residual =
                operand_or_null(operands, step->epilogue.residual, block.batch * maps->residual.batch_stride + channel),
            .residual_stride = maps->residual.pixel_stride,
            .low = activation_low(&step->epilogue.activation),
            .high = activation_high(&step->epilogue.activation),
        };
        multiply_points(step, inputs, channel, &products);
        step->kernels->transform_outputs(&products);
        if (step->epilogue.activation.kind > ACTIVATION_CLIP)
            activate_balanced_tiles(step, &products);
    }
    for (int64_t tile = 0; !are_all_balanced && tile < count; tile++)
        if (!is_balanced[tile])
            compute_tile_directly(step, operands, block.batch, first + tile, block.first_column * unit,
                                  end - block.first_column * unit, scratch);
    return RESTRIDE_OK;
}

/* A part's value at a point is the sum of its taps times these. They hold the divisor of Lagrange's formula too. */
static void factors_at(int points, int point, double *factors)
{
    static const double finite[] = {0, 1, -1, 2, -2, 0.5, -0.5};
    const int finite_count = points == 6 ? 5 : 7;
    const int window = points - LINE_TILE_OUTPUTS + 1;
    if (point == finite_count) {
        factors[window - 1] = 1;
        return;
    }
    factors[0] = 1;
    for (int other = 0; other < finite_count; other++)
        factors[0] /= other == point ? 1 : finite[point] - finite[other];
    for (int tap = 1; tap < window; tap++)
        factors[tap] = factors[tap - 1] * finite[point];
}

static void convert_panel(const void *context, const float *panel, int64_t panel_index, float *converted)
{
    const struct line_shape *shape = context;
    const int64_t tap_floats = shape->conv.inputs * PANEL;
    for (int point = 0; point < shape->points; point++) {
        double factors[MOST_LINE_POINTS] = {0};
        factors_at(shape->points, point, factors);
        float *to = converted + point * floats_per_point(shape) + panel_index * shape->parts * tap_floats;
        for (int64_t part = 0; part < shape->parts; part++) {
            const float *from = panel + part * LINE_TILE_OUTPUTS * tap_floats;
            const int64_t taps =
                part + 1 < shape->parts ? LINE_TILE_OUTPUTS : shape->conv.taps - part * LINE_TILE_OUTPUTS;
            for (int64_t row = 0; row < tap_floats; row += PANEL, to += PANEL) {
                double sums[PANEL] = {0};
                for (int64_t tap = 0; tap < taps; tap++)
                    for (int i = 0; i < PANEL; i++)
                        sums[i] += factors[tap] * from[tap * tap_floats + row + i];
                for (int i = 0; i < PANEL; i++)
                    to[i] = (float)sums[i];
            }
        }
    }
}

static restride_status make_depth_offsets(const restride_binder *binder, struct line_step *step)
{
    const struct line_shape *shape = &step->shape;
    if (shape->parts == 1)
        return RESTRIDE_OK;
    TRY_BIND_NEW(step->depth_offsets, binder, shape->parts * shape->conv.inputs);
    int32_t *offset = step->depth_offsets;
    for (int64_t part = 0; part < shape->parts; part++)
        for (int64_t channel = 0; channel < shape->conv.inputs; channel++)
            *offset++ = (int32_t)(part * shape->axis.dilation * step->input_pitch + channel);
    return RESTRIDE_OK;
}

static void cut_into_blocks(const restride_device *device, double cost, struct line_step *step)
{
    const struct line_shape *shape = &step->shape;
    const int64_t unit = round_up(step->gemm->tile_columns, PANEL);
    const int64_t product_pitch = min_i64(CHANNELS_AT_A_TIME, round_up(shape->conv.outputs, PANEL));
    step->input_pitch = scratch_pitch(shape->conv.inputs);
    step->partition =
        partition_gemm(device, &(struct gemm_size){shape->conv.batch, ceil_div(shape->tiles, TILE_ROWS), TILE_ROWS,
                                                   ceil_div(shape->conv.outputs, unit), unit,
                                                   2 * shape->points * (step->input_pitch + product_pitch),
                                                   shape->points * shape->parts * shape->conv.inputs, cost});
    const int64_t rows = largest_part(&step->partition.rows) * TILE_ROWS;
    step->most_tiles = rows + shape->extra_tiles;
    /* An odd number of cache lines, so that the points of a tile fall in different sets. */
    step->input_point_stride = step->most_tiles * step->input_pitch | PANEL;
    step->product_point_stride = rows * product_pitch | PANEL;
}

static restride_status bind_line(restride_device *device, const struct candidate *candidate,
                                 const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate_last_node(candidate);
    struct line_step *step;
    TRY_BIND_NEW(step, binder, 1);
    const struct line_shape *shape = &step->shape;
    if (!line_shape_of(node, &step->shape))
        return UNSUPPORTED("Winograd's convolution along one axis does not suit these shapes");
    step->kernels = winograd_1d_kernels_for(device->isa);
    step->gemm = microkernel_for(device->isa, GEMM_FLOAT32);
    step->pointwise = pointwise_kernels_for(device->isa);
    step->slope = candidate->node_count > 1 ? attr_float(candidate->nodes[0]->attrs, "alpha") : 1;
    step->output = 1;
    step->epilogue = epilogue_bind(node, &step->output);
    step->maps = conv_maps_of(candidate, operands, &step->epilogue);
    cut_into_blocks(device, candidate->cost, step);
    TRY(make_depth_offsets(binder, step));
    const struct weight_matrix weights = conv_weights(node, &shape->conv);
    const struct weight_conversion conversion = {FORM_WINOGRAD_1D, 0, shape->points * floats_per_point(shape),
                                                 convert_panel, shape};
    TRY(bind_converted_weights(device, binder, &weights, &conversion, &step->weights));
    step->guard.kernel = microkernel_for(device->isa, gemm_type_of(node, MOST_TILE_OUTPUTS));
    TRY(bind_winograd_guard(device, binder, node, &shape->conv, &step->guard));
    const int64_t scratch_floats =
        product_floats(step) + shape->points * step->input_point_stride + 2 * step->most_tiles;
    return binder->add_task(binder->host, &(restride_task){run_block, step, partition_items(&step->partition),
                                                           (size_t)scratch_floats * sizeof(float), candidate->cost});
}

static const struct kernel line_kernel = {"winograd_1d", bind_line};

static double line_cost(const restride_device *device, const struct line_shape *shape)
{
    const double operations_per_point = 8;
    const double usual_block = 64;
    const struct conv_shape *conv = &shape->conv;
    const double lines = (double)(conv->batch * shape->points);
    const double products = lines * gemm_cost(device, shape->tiles, conv->outputs, shape->parts * conv->inputs);
    const double vectors =
        (double)ceil_div(conv->inputs, isa_lanes(device->isa)) * (1 + (double)shape->extra_tiles / usual_block) +
        (double)ceil_div(conv->outputs, isa_lanes(device->isa));
    return overlapped_cost(
               1.05 * products,
               cost_of(device, STREAMED_BYTES, (double)(shape->points * floats_per_point(shape)) * sizeof(float))) +
           cost_of(device, VECTOR_OPERATIONS, operations_per_point * lines * (double)shape->tiles * vectors);
}

restride_status offer_winograd_1d(restride_device *device, const restride_node *first, const struct offers *offers)
{
    const restride_node *node = node_is(first, RESTRIDE_OP_LEAKY_RELU) ? data_consumer(first) : first;
    struct line_shape shape;
    if (!line_shape_of(node, &shape))
        return RESTRIDE_OK;
    const restride_layout layout = RESTRIDE_LAYOUT_CHANNELS_LAST;
    struct candidate candidate = conv_candidate(&line_kernel, node, &shape.conv, layout);
    if (first != node) {
        candidate.nodes[0] = first;
        candidate.nodes[candidate.node_count++] = node;
        candidate.operands[0].value = first->inputs[0];
    }
    candidate.peak_cost = flops_cost(device, 2 * (double)(shape.conv.batch * shape.points * shape.tiles) *
                                                 (double)(shape.conv.outputs * shape.parts * shape.conv.inputs));
    candidate.cost = line_cost(device, &shape) + conv_traffic_cost(device, node->inputs[0], layout) +
                     conv_traffic_cost(device, node->outputs[0], layout) + epilogue_cost(device, device->isa, node);
    return offers->add(offers->host, &candidate);
}
