/* Offers and binds MatMulInteger, ConvInteger, QuantizedMatMul and QuantizedConv. The last two may end in the
 * QuantizeLinear that follows them. */
#include "plugin_cpu/kernels/quantized/quantized.h"

#include "plugin_cpu/kernels/gemm/weights.h"
#include "plugin_cpu/kernels/quantized/integer_step.h"

static bool is_conv(const restride_node *node)
{
    return node_is(node, "ConvInteger") || node_is(node, "QuantizedConv");
}

static bool gives_integers(const restride_node *node)
{
    return node_is(node, "MatMulInteger") || node_is(node, "ConvInteger");
}

static const restride_value *zero_of(const restride_node *node, size_t factor)
{
    if (gives_integers(node))
        return input_of(node, 2 + factor);
    return input_of(node, factor ? B_ZERO_INPUT : A_ZERO_INPUT);
}

static bool varies(const restride_value *parameter)
{
    return parameter && shape_count(&parameter->shape) > 1;
}

static bool is_depthwise(const restride_node *node)
{
    const restride_shape *weights = &node->inputs[1]->shape;
    return is_conv(node) && weights->dims[1] == 1 && weights->dims[0] == attr_int(node->attrs, "group");
}

static bool has_weights(const restride_node *node)
{
    return is_conv(node) ? node->inputs[1]->is_constant : has_constant_matrix(node);
}

static bool shape_of_product(const restride_node *node, struct product_shape *shape)
{
    if (!is_conv(node) && !gives_integers(node) && !node_is(node, "QuantizedMatMul"))
        return false;
    const restride_shape *a = &node->inputs[0]->shape, *b = &node->inputs[1]->shape;
    const restride_shape *output = &node->outputs[0]->shape;
    if (shape_count(b) > INT32_MAX)
        return false;
    if (is_conv(node)) {
        const int64_t groups = is_depthwise(node) ? 1 : attr_int(node->attrs, "group");
        *shape = (struct product_shape){{2, {a->dims[0], groups}},
                                        shape_product(output, 2, output->rank),
                                        b->dims[0] / groups,
                                        shape_product(b, 1, b->rank)};
        return a->rank - 2 <= MOST_WINDOW_AXES;
    }
    *shape = matrix_product_shape(node);
    const restride_value *b_zero = zero_of(node, 1);
    const bool zeros_follow_columns =
        !varies(b_zero) || !gives_integers(node) || shape_product(&b_zero->shape, 0, b_zero->shape.rank - 1) == 1;
    return !varies(zero_of(node, 0)) && zeros_follow_columns;
}

static double product_cost(const restride_device *device, const restride_node *node, const struct product_shape *shape)
{
    const double batches = (double)shape_count(&shape->batch);
    const double outputs = (double)shape_count(&node->outputs[0]->shape);
    const int64_t finishing_depth = 8;
    return overlapped_cost(batches *
                               gemm_cost(device->isa, shape->rows, shape->columns, shape->depth / 2 + finishing_depth),
                           weight_cost((double)shape_count(&node->inputs[1]->shape))) +
           traffic_cost(device, (double)shape_count(&node->inputs[0]->shape) + outputs) / 2;
}

static struct matrix_strides pixel_strides(const restride_desc *desc, int64_t group_channels)
{
    struct matrix_strides strides = {{desc->strides[0], group_channels}, .column = 1};
    for (int axis = 2; axis < desc->shape.rank; axis++)
        if (desc->shape.dims[axis] > 1)
            strides.row = desc->strides[axis];
    return strides;
}

static restride_status bind_window(const restride_node *node, const restride_desc *input, const restride_binder *binder,
                                   struct integer_step *step)
{
    const restride_shape *weights = &node->inputs[1]->shape;
    const int skipped = MOST_WINDOW_AXES - (weights->rank - 2);
    struct integer_window *window;
    int64_t *offsets;
    TRY_BIND_NEW(window, binder, 1);
    window->taps = shape_product(weights, 2, weights->rank);
    TRY_BIND_NEW(offsets, binder, window->taps);
    window->tap_offsets = offsets;
    bool is_pointwise = window->taps == 1 && !step->is_depthwise;
    int64_t later_taps = window->taps;
    for (int axis = 0; axis < MOST_WINDOW_AXES; axis++) {
        struct window_axis *along = &window->axes[axis];
        *along = (struct window_axis){1, 1, 1, 1, 1};
        if (axis < skipped)
            continue;
        *along = window_axis_of(node->attrs, &input->shape, &node->outputs[0]->shape, axis - skipped,
                                weights->dims[2 + axis - skipped]);
        window->strides[axis] = input->strides[2 + axis - skipped];
        is_pointwise &= along->stride == 1 && !along->pad_begin && along->input == along->output;
        later_taps /= along->kernel;
        for (int64_t tap = 0; window_span(along, 1) <= along->input && tap < window->taps; tap++)
            offsets[tap] += tap / later_taps % along->kernel * along->dilation * window->strides[axis];
    }
    step->window = is_pointwise ? NULL : window;
    return RESTRIDE_OK;
}

static restride_status bind_conv_operands(const restride_node *node, const restride_desc *operands,
                                          const restride_binder *binder, struct integer_step *step)
{
    const struct product_shape *shape = &step->shape;
    step->groups = shape->batch.dims[1];
    step->is_depthwise = is_depthwise(node);
    step->a = pixel_strides(&operands[0], node->inputs[1]->shape.dims[1]);
    step->b = (struct matrix_strides){{0, shape->columns * shape->depth}, 1, shape->depth};
    step->c = pixel_strides(&operands[step->output], shape->columns);
    if (step->epilogue.residual != NO_OPERAND)
        step->residual = pixel_strides(&operands[step->epilogue.residual], shape->columns);
    return bind_window(node, &operands[0], binder, step);
}

static void bind_matmul_operands(const restride_node *node, const restride_desc *operands, struct integer_step *step)
{
    struct product_shape *shape = &step->shape;
    const bool has_rows = node->inputs[0]->shape.rank > 1, has_columns = node->inputs[1]->shape.rank > 1;
    step->groups = 1;
    step->a = matrix_strides_of(&operands[0], &shape->batch, has_rows, true);
    step->c = matrix_strides_of(&operands[step->output], &shape->batch, has_rows, has_columns);
    if (step->epilogue.residual != NO_OPERAND)
        step->residual = matrix_strides_of(&operands[step->epilogue.residual], &shape->batch, has_rows, has_columns);
    if (has_weights(node))
        merge_batch_into_rows(shape, &step->a, &step->c, &step->residual);
    else
        step->b = b_strides_of(node, &operands[1], &shape->batch);
}

static void bind_parameters(const restride_candidate *candidate, struct integer_step *step)
{
    const restride_node *node = candidate->nodes[0], *last = candidate_last_node(candidate);
    int next = has_weights(node) ? 1 : 2;
    step->epilogue = gives_integers(node) ? (struct epilogue){NO_OPERAND, NO_OPERAND} : epilogue_bind(node, &next);
    step->a_params = quant_source_of(candidate, node->inputs[0]->type, input_of(node, A_SCALE_INPUT), zero_of(node, 0));
    step->b_params = quant_source_of(candidate, node->inputs[1]->type, input_of(node, B_SCALE_INPUT), zero_of(node, 1));
    step->scale_step = varies(input_of(node, B_SCALE_INPUT));
    step->zero_step = varies(zero_of(node, 1));
    step->output = (int)candidate->input_count;
    step->output_type = last->outputs[0]->type;
    if (last != node)
        step->c_params = quant_source_after(candidate, last);
}

static restride_status bind_weights(restride_device *device, const restride_node *node, const restride_binder *binder,
                                    struct integer_step *step)
{
    const bool depth_is_outer =
        !is_conv(node) && node->inputs[1]->shape.rank > 1 && !attr_int(node->attrs, "transpose_b");
    const struct weight_matrix weights = {
        node->inputs[1], step->groups, step->shape.columns, step->shape.depth, step->window ? step->window->taps : 1,
        depth_is_outer};
    return bind_packed_bytes(device, binder, &weights, &step->panels);
}

static restride_status bind_product(restride_device *device, const restride_candidate *candidate,
                                    const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    struct integer_step *step;
    TRY_BIND_NEW(step, binder, 1);
    const struct product_shape *shape = &step->shape;
    if (!shape_of_product(node, &step->shape) || (candidate->node_count > 1 && !is_plain_quantize(candidate->nodes[1])))
        return UNSUPPORTED("the product does not suit these shapes");
    step->kernels = integer_kernels_for(device->isa);
    step->quantize_kernels = quantize_kernels_for(device->isa);
    step->pointwise = pointwise_kernels_for(device->isa);
    bind_parameters(candidate, step);
    if (is_conv(node))
        TRY(bind_conv_operands(node, operands, binder, step));
    else
        bind_matmul_operands(node, operands, step);
    if (has_weights(node))
        TRY(bind_weights(device, node, binder, step));

    /* The partition counts in floats. */
    const int64_t batches = shape_count(&shape->batch);
    const double cost = product_cost(device, node, shape);
    step->columns_per_unit = unit_of_columns(device, PANEL, batches * shape->rows, shape->columns);
    step->partition = partition_product(
        device, &(struct product_size){batches, ceil_div(shape->rows, TILE_ROWS), min_i64(shape->rows, TILE_ROWS),
                                       ceil_div(shape->columns, step->columns_per_unit), step->columns_per_unit,
                                       ceil_div(shape->depth, QUAD), ceil_div(shape->depth, QUAD), cost});
    const restride_task task = integer_task(step, cost);
    return binder->add_task(binder->host, &task);
}

static const struct kernel matmul_kernel = {"integer_matmul", bind_product};
static const struct kernel conv_kernel = {"integer_conv", bind_product};

static restride_status offer_ending_in(restride_device *device, const restride_node *node, const restride_node *last,
                                       const struct product_shape *shape, const restride_offers *offers)
{
    const bool convolves = is_conv(node);
    const restride_layout layout = convolves ? RESTRIDE_LAYOUT_CHANNELS_LAST : RESTRIDE_LAYOUT_PLANAR;
    const restride_spacing spacing = convolves ? RESTRIDE_CHANNEL_GAPS : RESTRIDE_INNER_CONTIGUOUS;
    restride_candidate candidate = candidate_for(convolves ? &conv_kernel : &matmul_kernel, node, RESTRIDE_LAYOUT_AUTO);
    candidate_reads(&candidate, node->inputs[0], layout, spacing);
    if (!has_weights(node))
        candidate_reads(&candidate, node->inputs[1], RESTRIDE_LAYOUT_PLANAR,
                        convolves ? RESTRIDE_DENSE : RESTRIDE_ANY_STRIDES);
    if (!gives_integers(node))
        epilogue_offer(&candidate, node, layout, spacing);
    candidate_reads_parameters(&candidate, node, gives_integers(node) ? 2 : A_SCALE_INPUT, B_ZERO_INPUT);
    if (last != node) {
        candidate.nodes[candidate.node_count++] = last;
        candidate.overwritable_inputs = 0;
        candidate_reads_parameters(&candidate, last, 1, 2);
    }
    const restride_value *result = last->outputs[0];
    candidate_writes(&candidate, result, layout, spacing);
    candidate.cost = product_cost(device, node, shape) +
                     traffic_cost(device, (double)shape_count(&result->shape) * (double)type_bytes(result->type)) / 2;
    candidate.flops = product_flops(shape);
    return offers->add(offers->host, &candidate);
}

restride_status offer_integer_product(restride_device *device, const restride_node *node, const restride_offers *offers)
{
    struct product_shape shape;
    if (!shape_of_product(node, &shape))
        return RESTRIDE_OK;
    const restride_node *next = data_consumer(node);
    if (is_plain_quantize(next))
        TRY(offer_ending_in(device, node, next, &shape, offers));
    return offer_ending_in(device, node, node, &shape, offers);
}
