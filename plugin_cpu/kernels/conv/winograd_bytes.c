#include "plugin_cpu/kernels/conv/winograd_bytes.h"

/* With so many, F(2, 3) is exact for any weights. */
enum { MOST_CHANNELS = (1 << 29) / (9 * 128 * UINT8_MAX), FEWEST_CHANNELS = 8 };

struct winograd_step {
    struct byte_winograd conv;
    const struct byte_winograd_kernels *kernels;
    const struct pointwise_kernels *pointwise;
    int64_t group; /* of the channels, as they are first packed */
    struct parts tiles, columns;
};

static void finish_pixels(const struct winograd_step *step, void *const *operands, int64_t batch, int64_t pixel,
                          int64_t count, struct part columns)
{
    const struct epilogue *epilogue = &step->conv.epilogue;
    const struct conv_maps *maps = &step->conv.maps;
    const int64_t bytes = output_bytes(epilogue->requantization), width = columns.end - columns.first;
    void *data =
        address_of(operands[step->conv.output], pixel_offset(&maps->output, batch, pixel) + columns.first, bytes);
    if (bytes == 1)
        requantization_finish(
            epilogue->requantization, data, maps->output.pixel_stride,
            residual_or_null(epilogue, operands, pixel_offset(&maps->residual, batch, pixel) + columns.first),
            maps->residual.pixel_stride, count, width);
    else if (epilogue->activation.kind > ACTIVATION_CLIP)
        activate_mapped(step->pointwise, &epilogue->activation, data, &maps->output, count, width);
}

static restride_status run_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct winograd_step *step = state;
    const struct byte_winograd *conv = &step->conv;
    const struct part columns = parts_take(&step->columns, &item), tiles = parts_take(&step->tiles, &item);
    step->kernels->run(conv, operands, tiles, columns, scratch);
    for (int64_t tile = tiles.first, count; tile < tiles.end; tile += count) {
        const struct tile_place place = tile_place_of(conv, tile);
        count = min_i64(tiles.end - tile, conv->tiles_across - place.x / conv->outputs);
        for (int64_t y = place.y; y < min_i64(place.y + conv->outputs, conv->height.output); y++)
            finish_pixels(step, operands, place.batch, y * conv->width.output + place.x,
                          min_i64(count * conv->outputs, conv->width.output - place.x), columns);
    }
    return RESTRIDE_OK;
}

/* Weights that are not symmetric would not fit int16 once they are transformed. */
static bool has_symmetric_weights(const restride_node *node)
{
    const restride_value *zero = weight_zero_of(node);
    struct quant_params params;
    constant_quant_params(node->inputs[1]->type, NULL, zero, &params);
    return node->inputs[1]->is_constant && (!zero || (zero->is_constant && shape_count(&zero->shape) == 1)) &&
           params.zero == SIGN_BIT;
}

static bool suits(const restride_node *node, struct conv_shape *shape)
{
    if (!is_integer_conv(node) || !typed_conv_shape_of(node, shape) || node->inputs[0]->shape.rank != 4)
        return false;
    for (int axis = HEIGHT; axis <= WIDTH; axis++)
        if (shape->axes[axis].kernel != 3 || shape->axes[axis].stride != 1 || shape->axes[axis].dilation != 1)
            return false;
    return shape->groups == 1 && shape->inputs >= FEWEST_CHANNELS && shape->inputs <= MOST_CHANNELS &&
           has_symmetric_weights(node);
}

static int64_t panel_bytes_for(int outputs, int64_t channels)
{
    return (winograd_positions(outputs) * ceil_div(channels, 2) + 1) * PANEL * (int64_t)sizeof(int32_t);
}

static int64_t tile_count(const struct conv_shape *shape, int outputs)
{
    return shape->batch * ceil_div(shape->axes[HEIGHT].output, outputs) * ceil_div(shape->axes[WIDTH].output, outputs);
}

static void convert_panel(const void *context, const float *panel, int64_t panel_index, float *converted)
{
    const struct winograd_step *step = context;
    step->kernels->transform_weights(&step->conv, (const int8_t *)panel, step->group,
                                     address_of(converted, panel_index, step->conv.panel_bytes));
}

static restride_status bind_weights(restride_device *device, const restride_binder *binder, const restride_node *node,
                                    const struct conv_shape *shape, struct winograd_step *step)
{
    struct byte_winograd *conv = &step->conv;
    struct weight_matrix matrix = conv_weights(node, shape);
    matrix.kernel = microkernel_for(device->isa, GEMM_INT8);
    step->group = matrix.kernel->depth_step;
    conv->panel_bytes = panel_bytes_for(conv->outputs, shape->inputs);
    const struct weight_conversion conversion = {FORM_WINOGRAD, (uint32_t)conv->outputs,
                                                 ceil_div(shape->outputs, PANEL) * conv->panel_bytes / 4, convert_panel,
                                                 step};
    const float *panels;
    TRY(bind_converted_weights(device, binder, &matrix, &conversion, &panels));
    conv->panels = (const char *)panels;
    return RESTRIDE_OK;
}

static bool sums_fit_26_bits(const struct byte_winograd *conv, int64_t columns)
{
    for (int64_t panel = 1; panel <= ceil_div(columns, PANEL); panel++) {
        const struct winograd_notes *notes = (const void *)(conv->panels + panel * conv->panel_bytes - 4 * PANEL);
        if ((int64_t)notes->largest_sum * UINT8_MAX >= 1 << 25)
            return false;
    }
    return true;
}

/* Small weights stay in the cache from one block of tiles to the next. Large ones are read as few times as the room for
 * the inputs allows, and are shared out among the threads if the tiles are few. */
static void cut_into_blocks(const restride_device *device, const struct conv_shape *shape, double cost,
                            struct winograd_step *step)
{
    const struct byte_winograd *conv = &step->conv;
    const int64_t tiles = tile_count(shape, conv->outputs), room = (int64_t)device->machine.l2_bytes / 2;
    const int64_t tile_bytes =
        winograd_positions(conv->outputs) * (conv->tile_pitch * 2 + step->kernels->strip_columns * 4);
    const bool has_small_weights = ceil_div(shape->outputs, PANEL) * conv->panel_bytes <= room;
    const int64_t most = has_small_weights ? 2 * WINOGRAD_TILE_ROWS : clamp_i64(room / tile_bytes, 18, 64);
    const int64_t threads = min_i64(device->threads, items_for_threads(device, cost));
    int64_t blocks = ceil_div(tiles, most);
    if (blocks > 1 || has_small_weights)
        blocks = max_i64(blocks, min_i64(round_up(blocks, threads), tiles / WINOGRAD_TILE_ROWS));
    step->tiles = parts_of(tiles, has_small_weights && blocks > 4 * threads ? WINOGRAD_TILE_ROWS : 1, blocks);
    const int64_t cuts = ceil_div(threads, step->tiles.count), strip = round_up(step->kernels->strip_columns, PANEL);
    step->columns = parts_of(shape->outputs, shape->outputs >= cuts * strip ? strip : PANEL, cuts);
}

static restride_status bind_winograd(restride_device *device, const struct candidate *candidate,
                                     const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    struct conv_shape shape;
    if (!suits(node, &shape))
        return UNSUPPORTED("Winograd's convolution does not suit these shapes");
    struct winograd_step *step;
    TRY_BIND_NEW(step, binder, 1);
    step->kernels = byte_winograd_kernels_for(device->isa);
    step->pointwise = pointwise_kernels_for(device->isa);
    struct byte_winograd *conv = &step->conv;
    int next_operand = 1;
    *conv = (struct byte_winograd){.outputs = candidate->variant,
                                   .height = shape.axes[HEIGHT],
                                   .width = shape.axes[WIDTH],
                                   .channels = shape.inputs,
                                   .pairs = ceil_div(shape.inputs, 2),
                                   .epilogue = epilogue_bind(node, &next_operand),
                                   .output = (int)candidate->input_count,
                                   .tile_pitch = scratch_pitch(round_up(shape.inputs, WORD_CHANNELS))};
    conv->tile_pitch = round_up(conv->tile_pitch, WORD_CHANNELS);
    TRY(requantization_bind(device, binder, candidate, node, shape.inputs, &conv->epilogue));
    conv->maps = conv_maps_of(candidate, operands, &conv->epilogue);
    TRY(bind_weights(device, binder, node, &shape, step));
    if (conv->outputs == 4 && !sums_fit_26_bits(conv, shape.outputs)) {
        conv->outputs = 2;
        TRY(bind_weights(device, binder, node, &shape, step));
    }
    conv->tiles_down = ceil_div(conv->height.output, conv->outputs);
    conv->tiles_across = ceil_div(conv->width.output, conv->outputs);
    cut_into_blocks(device, &shape, candidate->cost, step);

    const int64_t positions = winograd_positions(conv->outputs), tiles = largest_part(&step->tiles);
    /* An odd number of cache lines keeps the positions in different sets. */
    conv->position_pitch = (tiles * conv->tile_pitch) | WORD_CHANNELS;
    conv->sums_offset = positions * conv->position_pitch * (int64_t)sizeof(int16_t);
    const int64_t sums_bytes = positions * tiles * step->kernels->strip_columns * (int64_t)sizeof(int32_t);
    return binder->add_task(binder->host,
                            &(restride_task){run_block, step, (size_t)(step->tiles.count * step->columns.count),
                                             (size_t)(conv->sums_offset + sums_bytes), candidate->cost});
}

/* A product of int16 takes two instructions where one of bytes takes three. */
static int64_t depth_steps(const struct byte_winograd_kernels *kernels, const struct conv_shape *shape)
{
    return ceil_div(shape->inputs, kernels->multiply_adds == MULTIPLY_ADDS ? 2 : 3);
}

static double products_cost(const restride_device *device, const struct conv_shape *shape, int outputs)
{
    const struct byte_winograd_kernels *kernels = byte_winograd_kernels_for(device->isa);
    return cost_of(device, kernels->multiply_adds,
                   (double)(winograd_positions(outputs) * tile_count(shape, outputs)) *
                       (double)(shape->outputs * depth_steps(kernels, shape)) / isa_lanes(device->isa));
}

static double winograd_cost(const restride_device *device, const restride_node *node, const struct conv_shape *shape,
                            int outputs)
{
    const struct byte_winograd_kernels *kernels = byte_winograd_kernels_for(device->isa);
    const int lanes = isa_lanes(device->isa);
    const int64_t tiles = tile_count(shape, outputs), positions = winograd_positions(outputs);
    const struct microkernel tile = {.lanes = lanes,
                                     .tile_rows = WINOGRAD_TILE_ROWS,
                                     .tile_columns = kernels->strip_columns,
                                     .final_operations = 9,
                                     .multiply_adds = kernels->multiply_adds};
    const int64_t steps = depth_steps(kernels, shape);
    const double products = (double)positions * tiles_cost(device, &tile, tiles, shape->outputs, steps);
    const int64_t transforms = tiles * (8 * positions * ceil_div(shape->inputs, 2 * (int64_t)lanes) +
                                        10 * (int64_t)outputs * outputs * ceil_div(shape->outputs, lanes));
    const int64_t weight_bytes = ceil_div(shape->outputs, PANEL) * panel_bytes_for(outputs, shape->inputs);
    return overlapped_cost(products, cost_of(device, STREAMED_BYTES, (double)weight_bytes)) +
           cost_of(device, VECTOR_OPERATIONS, (double)transforms) + epilogue_cost(device, device->isa, node) +
           conv_traffic_cost(device, node->inputs[0], RESTRIDE_LAYOUT_CHANNELS_LAST) +
           conv_result_cost(device, node, RESTRIDE_LAYOUT_CHANNELS_LAST);
}

restride_status offer_byte_winograd(restride_device *device, const restride_node *node, const struct offers *offers)
{
    static const struct kernel kernels[] = {{"integer_winograd_2x3", bind_winograd},
                                            {"integer_winograd_4x3", bind_winograd}};
    struct conv_shape shape;
    if (!suits(node, &shape))
        return RESTRIDE_OK;
    for (int i = 0; i < 2; i++) {
        struct candidate candidate = conv_candidate(&kernels[i], node, &shape, RESTRIDE_LAYOUT_CHANNELS_LAST);
        candidate.variant = 2 + 2 * i;
        candidate.cost = winograd_cost(device, node, &shape, candidate.variant);
        candidate.peak_cost = products_cost(device, &shape, candidate.variant);
        TRY(offer_with_quantize(device, &candidate, offers));
    }
    return RESTRIDE_OK;
}
