/* With many tiles, a work item takes a block of them through both transforms and the GEMMs, inside the cache. With
 * few tiles and large weights, the input is transformed once for all, and an item takes a share of the output channels.
 * Such weights may also be transformed on every run, which costs less than fetching four times as many from memory. */
#include "plugin_cpu/kernels/conv/winograd.h"

#include "plugin_cpu/kernels/gemm/partition.h"

#include <math.h>

enum variant { F4X3, F2X3, F2X5, F4X3_UNSTORED };

static const struct winograd_form forms[] = {{4, 3, 6}, {2, 3, 4}, {2, 5, 6}, {4, 3, 6}};

/* In a block, where the input is shared. */
enum { MOST_TILES = 9 * TILE_ROWS };

struct winograd_step {
    struct conv_shape shape;
    struct winograd_form form;
    const struct winograd_kernels *kernels;
    const struct winograd_weight_kernels *weight_kernels;
    const struct microkernel *gemm;
    const struct pointwise_kernels *pointwise;
    const struct float_microkernels *floats;
    bool is_stored;
    const float *weights; /* if stored, [position][panel][channel] */
    struct winograd_guard guard;
    struct conv_maps maps;
    struct epilogue epilogue;
    int output;

    int64_t tiles_across, tiles_per_image, tile_count;
    struct partition partition; /* of tiles, and of units of output channels */
    int64_t channels_per_unit;
    bool shares_input;
    struct parts input_tiles;
    int64_t input_pitch, input_position_stride, chunk_stride;
    int64_t product_pitch, product_position_stride;
    int64_t input_floats; /* after which lies a flag for each tile: whether it is balanced */
};

/* Of a block's tiles. */
struct transformed_inputs {
    float *inputs;
    bool *is_balanced;
};

static struct transformed_inputs inputs_in(const struct winograd_step *step, float *memory, int64_t first_tile)
{
    return (struct transformed_inputs){memory + first_tile * step->input_pitch,
                                       (bool *)(memory + step->input_floats) + first_tile};
}

static int64_t positions_of(struct winograd_form form)
{
    return (int64_t)form.points * form.points;
}

struct tile_place {
    int64_t batch, y, x; /* of its first output */
};

/* Under a dilation of d, every d-th row and column make an image of their own. The tiles of those images take turns. */
static int64_t first_output(const struct window_axis *axis, int outputs, int64_t tile)
{
    return axis->dilation == 1 ? tile * outputs
                               : tile % axis->dilation + tile / axis->dilation * outputs * axis->dilation;
}

static int64_t tiles_along(const struct conv_shape *shape, struct winograd_form form, int axis)
{
    return winograd_tiles(&shape->axes[axis], form.outputs);
}

static struct tile_place place_of(const struct winograd_step *step, int64_t tile)
{
    const int64_t in_image = tile % step->tiles_per_image;
    return (struct tile_place){
        tile / step->tiles_per_image,
        first_output(&step->shape.axes[HEIGHT], step->form.outputs, in_image / step->tiles_across),
        first_output(&step->shape.axes[WIDTH], step->form.outputs, in_image % step->tiles_across)};
}

static uint32_t dilated_bits_inside(const struct window_axis *axis, int64_t first, int count, int64_t size)
{
    if (axis->dilation == 1)
        return bits_inside(first, count, size);
    const int64_t before = ceil_div(max_i64(0, -first), axis->dilation);
    return bits_inside(-before, count, max_i64(0, ceil_div(max_i64(0, size - first), axis->dilation) - before));
}

static int outputs_inside(const struct window_axis *axis, int64_t first, int outputs)
{
    return __builtin_ctz(~dilated_bits_inside(axis, first, outputs, axis->output));
}

static struct channel_map dilated_map(const struct winograd_step *step, struct channel_map map)
{
    map.pixel_stride *= step->shape.axes[WIDTH].dilation;
    return map;
}

static void transform_inputs(const struct winograd_step *step, void *const *operands, int64_t first, int64_t end,
                             struct transformed_inputs to)
{
    const struct window_axis *height = &step->shape.axes[HEIGHT];
    const struct window_axis *width = &step->shape.axes[WIDTH];
    const struct channel_map map = dilated_map(step, step->maps.input);
    struct winograd_tile tile = {.form = step->form,
                                 .channels = step->shape.inputs,
                                 .position_stride = step->input_position_stride,
                                 .chunk_stride = step->chunk_stride,
                                 .image = operands[0],
                                 .map = &map,
                                 .energies = step->guard.energies,
                                 .row_stride = height->dilation * width->input * step->maps.input.pixel_stride};
    for (int64_t index = first; index < end; index++) {
        const struct tile_place place = place_of(step, index);
        const int64_t y = place.y - height->pad_begin;
        const int64_t x = place.x - width->pad_begin;
        tile.transformed = to.inputs + (index - first) * step->input_pitch;
        tile.corner = pixel_offset(&step->maps.input, place.batch, y * width->input + x);
        tile.rows_inside = dilated_bits_inside(height, y, step->form.points, height->input);
        tile.columns_inside = dilated_bits_inside(width, x, step->form.points, width->input);
        tile.output_rows = outputs_inside(height, place.y, step->form.outputs);
        tile.output_columns = outputs_inside(width, place.x, step->form.outputs);
        to.is_balanced[index - first] = step->kernels->transform_input(&tile);
    }
}

static void compute_unbalanced_tiles(const struct winograd_step *step, void *const *operands, const struct block *block,
                                     const bool *is_balanced, float *scratch)
{
    const struct window_axis *height = &step->shape.axes[HEIGHT];
    const struct window_axis *width = &step->shape.axes[WIDTH];
    const int64_t channel = block->first_column * step->channels_per_unit;
    const int64_t channels = min_i64(block->end_column * step->channels_per_unit, step->shape.outputs) - channel;
    for (int64_t index = block->first_row; index < block->end_row; index++) {
        if (is_balanced[index - block->first_row])
            continue;
        const struct tile_place place = place_of(step, index);
        for (int row = 0; row < outputs_inside(height, place.y, step->form.outputs); row++)
            compute_directly(
                &step->guard,
                &(struct direct_outputs){height, width, step->shape.inputs, 1, &step->maps, &step->epilogue,
                                         step->output, place.batch, place.y + row * height->dilation, place.x,
                                         outputs_inside(width, place.x, step->form.outputs), channel, channels},
                operands, scratch);
    }
}

static void transform_outputs(const struct winograd_step *step, void *const *operands, const struct block *block,
                              const bool *is_balanced, int64_t channel, int64_t channels, float *products)
{
    const int64_t height = step->shape.axes[HEIGHT].output;
    const int64_t width = step->shape.axes[WIDTH].output;
    const struct activation *activation = &step->epilogue.activation;
    const struct channel_map map = dilated_map(step, step->maps.output);
    const struct channel_map residual_map = dilated_map(step, step->maps.residual);
    const int64_t pixels_down = step->shape.axes[HEIGHT].dilation * width;
    const float *residual =
        operand_or_null(operands, step->epilogue.residual, channel_offset(&step->maps.residual, channel));
    struct winograd_tile tile = {
        .form = step->form,
        .channels = channels,
        .position_stride = step->product_position_stride,
        .image = (float *)operands[step->output] + channel_offset(&step->maps.output, channel),
        .map = &map,
        .row_stride = pixels_down * step->maps.output.pixel_stride,
        .bias = operand_or_null(operands, step->epilogue.bias, channel),
        .residual = step->epilogue.residual_is_late ? NULL : residual,
        .residual_map = &residual_map,
        .residual_row_stride = pixels_down * step->maps.residual.pixel_stride,
        .low = activation_low(activation),
        .high = activation_high(activation),
    };
    for (int64_t index = block->first_row; index < block->end_row; index++) {
        if (!is_balanced[index - block->first_row])
            continue;
        const struct tile_place place = place_of(step, index);
        tile.transformed = products + (index - block->first_row) * step->product_pitch;
        tile.corner = pixel_offset(&step->maps.output, place.batch, place.y * width + place.x);
        tile.residual_corner = pixel_offset(&step->maps.residual, place.batch, place.y * width + place.x);
        tile.rows_inside = dilated_bits_inside(&step->shape.axes[HEIGHT], place.y, step->form.outputs, height);
        tile.columns_inside = dilated_bits_inside(&step->shape.axes[WIDTH], place.x, step->form.outputs, width);
        step->kernels->transform_output(&tile);
        for (int y = 0; activation->kind > ACTIVATION_CLIP && tile.rows_inside >> y & 1; y++)
            activate_mapped(step->pointwise, activation, tile.image + tile.corner + y * tile.row_stride, &map,
                            __builtin_popcount(tile.columns_inside), channels);
        for (int y = 0; step->epilogue.residual_is_late && tile.rows_inside >> y & 1; y++)
            step->floats->add_mapped(tile.image + tile.corner + y * tile.row_stride, &map,
                                     residual + tile.residual_corner + y * tile.residual_row_stride, &residual_map,
                                     __builtin_popcount(tile.columns_inside), channels);
    }
}

static void multiply_stored(const struct winograd_step *step, const float *inputs, int64_t tiles, int64_t channel,
                            int64_t channels, float *products)
{
    const int64_t positions = positions_of(step->form);
    const int64_t weight_stride = packed_floats(step->shape.inputs, step->shape.outputs);
    /* The panels are padded with zeros, and whole vectors are quicker to store. */
    struct gemm gemm = {.rows = tiles,
                        .columns = round_up(channels, step->gemm->lanes),
                        .depth = step->shape.inputs,
                        .a_row_stride = step->input_pitch,
                        .c_map = row_major_map(step->product_pitch)};
    const float *weights = step->weights + channel * gemm.depth;
    const float *afterwards = weights + (step->shares_input ? packed_floats(gemm.depth, channels) : 0);
    for (int64_t position = 0; position < positions; position++) {
        gemm.a = inputs + position * step->input_position_stride;
        gemm.panels = weights + position * weight_stride;
        gemm.next_panels = position + 1 < positions ? (const float *)gemm.panels + weight_stride : afterwards;
        gemm.c = products + position * step->product_position_stride;
        gemm_multiply(step->gemm, &gemm);
    }
}

static void multiply_unstored(const struct winograd_step *step, const float *inputs, int64_t tiles, int64_t channel,
                              int64_t channels, float *products)
{
    const int64_t depth = step->shape.inputs * step->shape.taps;
    const float *panels = step->weights + channel / PANEL * PANEL * depth + channel % PANEL;
    step->weight_kernels->multiply_unstored(
        &(struct unstored_gemm){.panels = panels,
                                .next_panels = channel + channels < step->shape.outputs
                                                   ? panels - channel % PANEL + packed_floats(depth, channels)
                                                   : step->weights,
                                .channels = step->shape.inputs,
                                .columns = channels,
                                .tiles = tiles,
                                .inputs = inputs,
                                .input_position_stride = step->input_position_stride,
                                .chunk_stride = step->chunk_stride,
                                .products = products,
                                .product_position_stride = step->product_position_stride});
}

/* Direct sums use this room afterwards. */
static int64_t product_floats(const struct winograd_step *step)
{
    return max_i64(positions_of(step->form) * step->product_position_stride,
                   direct_outputs_scratch_floats(&step->guard, &step->shape));
}

static restride_status run_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct winograd_step *step = state;
    const struct block block = partition_block(&step->partition, item);
    float *products = scratch;
    const struct transformed_inputs transformed = step->shares_input
                                                      ? inputs_in(step, operands[step->output + 1], block.first_row)
                                                      : inputs_in(step, products + product_floats(step), 0);
    if (!step->shares_input)
        transform_inputs(step, operands, block.first_row, block.end_row, transformed);

    const int64_t end = min_i64(block.end_column * step->channels_per_unit, step->shape.outputs);
    for (int64_t channel = block.first_column * step->channels_per_unit; channel < end;
         channel += step->product_pitch) {
        const int64_t channels = min_i64(step->product_pitch, end - channel);
        (step->is_stored ? multiply_stored : multiply_unstored)(
            step, transformed.inputs, block.end_row - block.first_row, channel, channels, products);
        transform_outputs(step, operands, &block, transformed.is_balanced, channel, channels, products);
    }
    compute_unbalanced_tiles(step, operands, &block, transformed.is_balanced, products);
    return RESTRIDE_OK;
}

static restride_status transform_shared_inputs(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct winograd_step *step = state;
    const struct part tiles = part_at(&step->input_tiles, (int64_t)item);
    transform_inputs(step, operands, tiles.first, tiles.end, inputs_in(step, operands[step->output + 1], tiles.first));
    return RESTRIDE_OK;
}

static void convert_panel(const void *context, const float *panel, int64_t panel_index, float *converted)
{
    const struct winograd_step *step = context;
    const int64_t channels = step->shape.inputs;
    step->weight_kernels->transform(step->form, panel, channels, converted + panel_index * channels * PANEL,
                                    packed_floats(channels, step->shape.outputs));
}

/* An odd number of cache lines, so that the positions of a tile fall in different sets. */
static int64_t position_stride(int64_t rows, int64_t pitch)
{
    return rows * pitch | PANEL;
}

/* Every block of tiles streams the weights again, at the price of a few tiles. So with many threads there are only as
 * many as make the last thread finish first. */
static int64_t quickest_tile_blocks(const restride_device *device, const struct partition *partition, int64_t least,
                                    int64_t most)
{
    int64_t best = least, best_time = INT64_MAX;
    for (int64_t blocks = least; blocks <= most; blocks++) {
        const int64_t turns = ceil_div(blocks * partition->columns.count, device->threads);
        const int64_t time = turns * (ceil_div(partition->rows.total, blocks) + TILE_ROWS);
        if (time < best_time) {
            best = blocks;
            best_time = time;
        }
    }
    return best;
}

static void cut_into_blocks(const restride_device *device, double cost, struct winograd_step *step)
{
    const struct conv_shape *shape = &step->shape;
    const int64_t cached_floats = (int64_t)(device->machine.l2_bytes / sizeof(float));
    const int64_t positions = positions_of(step->form);
    const int64_t wanted = items_for_threads(device, cost);
    step->channels_per_unit =
        unit_of_columns(device, step->is_stored ? step->gemm->tile_columns : step->weight_kernels->strip_columns,
                        step->tile_count, shape->outputs);
    struct partition *partition = &step->partition;
    *partition = (struct partition){.batches = 1,
                                    .rows = {step->tile_count, 1},
                                    .columns = {ceil_div(shape->outputs, step->channels_per_unit), 1, 1},
                                    .columns_outermost = true};

    /* Each block streams all its weights, which takes a few tiles' worth of rows to hide. */
    const int64_t rows =
        clamp_i64(cached_floats / (positions * (shape->inputs + shape->outputs)) / TILE_ROWS, 3, 8) * TILE_ROWS;
    partition->rows.count = ceil_div(step->tile_count, rows);
    const int64_t even_blocks = round_up(partition->rows.count, min_i64(wanted, device->threads));
    /* Sharing spares each thread most of the weights, but passes the whole transformed input between the cores. */
    const int64_t fewest_rows = shape->outputs > 4 * step->tile_count ? 2 * TILE_ROWS : TILE_ROWS;
    step->shares_input = !step->is_stored || (even_blocks > 1 && step->tile_count < even_blocks * fewest_rows);
    if (!step->shares_input) {
        partition->rows.count =
            clamp_i64(wanted, even_blocks,
                      max_i64(even_blocks, step->tile_count / (3 * TILE_ROWS) / device->threads * device->threads));
        return;
    }
    partition->rows.count = ceil_div(step->tile_count, MOST_TILES);
    partition->columns.count = min_i64(partition->columns.total, ceil_div(wanted, partition->rows.count));
    const int64_t one_each = ceil_div(min_i64(wanted, device->threads), partition->columns.count);
    const int64_t least = max_i64(partition->rows.count, min_i64(step->tile_count, one_each));
    const int64_t most =
        max_i64(least, min_i64(ceil_div(wanted, partition->columns.count), ceil_div(step->tile_count, TILE_ROWS)));
    partition->rows.count = device->threads > 2 ? quickest_tile_blocks(device, partition, least, most) : most;
}

static bool suits(const struct conv_shape *shape, struct winograd_form form)
{
    for (int axis = HEIGHT; axis <= WIDTH; axis++)
        if (shape->axes[axis].kernel != form.window || shape->axes[axis].stride != 1)
            return false;
    const struct window_axis *depth = &shape->axes[DEPTH];
    return depth->input == 1 && depth->output == 1 && depth->kernel == 1 && depth->pad_begin == 0 &&
           shape->groups == 1 && min_i64(shape->inputs, shape->outputs) >= FEWEST_WINOGRAD_CHANNELS;
}

static restride_status add_tasks(const restride_device *device, const restride_binder *binder, double cost,
                                 struct winograd_step *step)
{
    const struct partition *partition = &step->partition;
    const int64_t positions = positions_of(step->form);
    const int64_t rows = largest_part(&partition->rows);
    const int64_t columns = min_i64(step->shape.outputs, largest_part(&partition->columns) * step->channels_per_unit);
    step->input_pitch = step->is_stored ? scratch_pitch(step->shape.inputs) : CHUNK;
    step->input_position_stride = position_stride(step->shares_input ? step->tile_count : rows, step->input_pitch);
    step->chunk_stride = step->is_stored ? CHUNK : positions * step->input_position_stride;
    step->product_pitch = step->is_stored ? scratch_pitch(columns) : step->weight_kernels->strip_columns;
    step->product_position_stride = position_stride(rows, step->product_pitch);
    const int64_t chunks = step->is_stored ? 1 : ceil_div(step->shape.inputs, CHUNK);
    step->input_floats = chunks * positions * step->input_position_stride;
    const size_t input_bytes =
        (size_t)step->input_floats * sizeof(float) + (size_t)(step->shares_input ? step->tile_count : rows);
    const size_t product_bytes = (size_t)product_floats(step) * sizeof(float);
    if (step->shares_input) {
        const double input_cost = 4 * traffic_cost(device, (double)input_bytes);
        step->input_tiles = parts_of(step->tile_count, 1, items_for_threads(device, input_cost));
        binder->reserve_shared_scratch(binder->host, input_bytes);
        TRY(binder->add_task(binder->host, &(restride_task){transform_shared_inputs, step,
                                                            (size_t)step->input_tiles.count, 0, input_cost}));
    }
    return binder->add_task(binder->host,
                            &(restride_task){run_block, step, partition_items(partition),
                                             product_bytes + (step->shares_input ? 0 : input_bytes), cost});
}

static restride_status bind_winograd(restride_device *device, const struct candidate *candidate,
                                     const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    const enum isa isa = isa_for_block(device->isa, layout_block(candidate->layout));
    struct winograd_step *step;
    TRY_BIND_NEW(step, binder, 1);
    step->form = forms[candidate->variant];
    if (!conv_shape_of(node, &step->shape) || !suits(&step->shape, step->form))
        return UNSUPPORTED("Winograd's convolution does not suit these shapes");
    step->kernels = winograd_kernels_for(isa);
    step->weight_kernels = winograd_weight_kernels_for(device->isa);
    step->gemm = microkernel_for(device->isa, GEMM_FLOAT32);
    step->is_stored = candidate->variant != F4X3_UNSTORED;
    step->pointwise = pointwise_kernels_for(isa);
    step->floats = float_microkernels_for(isa);
    step->output = (int)candidate->input_count;
    step->epilogue = epilogue_bind(node, &(int){1});
    TRY(late_residual_bind(candidate, &step->epilogue));
    step->maps = conv_maps_of(candidate, operands, &step->epilogue);
    step->tiles_across = tiles_along(&step->shape, step->form, WIDTH);
    step->tiles_per_image = step->tiles_across * tiles_along(&step->shape, step->form, HEIGHT);
    step->tile_count = step->shape.batch * step->tiles_per_image;
    cut_into_blocks(device, candidate->cost, step);

    struct weight_matrix weights = conv_weights(node, &step->shape);
    weights.taps = 1; /* keeps each channel's taps together */
    const struct weight_conversion conversion = {
        FORM_WINOGRAD, (uint32_t)candidate->variant,
        positions_of(step->form) * packed_floats(step->shape.inputs, step->shape.outputs), convert_panel, step};
    step->guard.kernel = microkernel_for(isa, step->is_stored ? gemm_type_of(node, MOST_TILE_OUTPUTS) : GEMM_FLOAT32);
    TRY(bind_winograd_guard(device, binder, node, &step->shape, &step->guard));
    step->weights = step->guard.panels;
    if (step->is_stored)
        TRY(bind_converted_weights(device, binder, &weights, &conversion, &step->weights));
    return add_tasks(device, binder, candidate->cost, step);
}

static const struct kernel kernels[] = {{"winograd_4x3", bind_winograd},
                                        {"winograd_2x3", bind_winograd},
                                        {"winograd_2x5", bind_winograd},
                                        {"winograd_4x3_unstored", bind_winograd}};

static int64_t tile_count(const struct conv_shape *shape, struct winograd_form form)
{
    return shape->batch * tiles_along(shape, form, HEIGHT) * tiles_along(shape, form, WIDTH);
}

static double gemms_cost(const restride_device *device, const struct conv_shape *shape, enum variant variant,
                         int64_t tiles)
{
    const double positions = (double)positions_of(forms[variant]);
    const double panel_floats = (double)packed_floats(shape->inputs, shape->outputs);
    const double products = positions * gemm_cost(device, tiles, shape->outputs, shape->inputs);
    if (variant != F4X3_UNSTORED)
        return overlapped_cost(1.05 * products,
                               cost_of(device, STREAMED_BYTES, positions * panel_floats * sizeof(float)));
    const double transforms =
        cost_of(device, TRANSFORMED_WEIGHTS,
                positions * (double)ceil_div(tiles, MOST_TILES) * panel_floats / isa_lanes(device->isa));
    return overlapped_cost(1.1 * products + transforms,
                           cost_of(device, STREAMED_BYTES, (double)shape->taps * panel_floats * sizeof(float)));
}

static double winograd_cost(const restride_device *device, const restride_node *node, const struct conv_shape *shape,
                            enum variant variant, restride_layout layout)
{
    const double operations_per_position = 8;
    const struct winograd_form form = forms[variant];
    const enum isa isa = isa_for_block(device->isa, layout_block(layout));
    const int64_t tiles = tile_count(shape, form);
    const int64_t vectors = ceil_div(shape->inputs, isa_lanes(isa)) + ceil_div(shape->outputs, isa_lanes(isa));
    return gemms_cost(device, shape, variant, tiles) +
           cost_of(device, VECTOR_OPERATIONS,
                   operations_per_position * (double)(positions_of(form) * tiles * vectors)) +
           conv_traffic_cost(device, node->inputs[0], layout) + conv_traffic_cost(device, node->outputs[0], layout) +
           epilogue_cost(device, isa, node);
}

restride_status offer_winograd_conv(restride_device *device, const restride_node *node, const struct offers *offers)
{
    TRY(offer_winograd_1d(device, node, offers));
    struct conv_shape shape;
    if (!conv_shape_of(node, &shape) || node->inputs[1]->has_exact_filter)
        return RESTRIDE_OK;
    for (size_t f = 0; f < COUNT_OF(forms); f++)
        for (restride_layout layout = RESTRIDE_LAYOUT_CHANNELS_LAST; suits(&shape, forms[f]) && layout <= LAST_LAYOUT;
             layout++) {
            struct candidate candidate = conv_candidate(&kernels[f], node, &shape, layout);
            candidate.variant = (int32_t)f;
            candidate.cost = winograd_cost(device, node, &shape, (enum variant)f, layout);
            const int64_t products = positions_of(forms[f]) * tile_count(&shape, forms[f]);
            candidate.peak_cost = flops_cost(device, 2 * (double)products * (double)(shape.inputs * shape.outputs));
            TRY(offer_with_late_residual(device, &candidate, offers));
        }
    return RESTRIDE_OK;
}
