#include "plugin_cpu/kernels/conv/conv.h"

bool typed_conv_shape_of(const restride_node *node, struct conv_shape *shape)
{
    if (is_integer_conv(node) ? !requantization_suits(node) : !node_is(node, RESTRIDE_OP_CONV) || !is_all_float32(node))
        return false;
    const restride_shape *input = &node->inputs[0]->shape;
    const restride_shape *weights = &node->inputs[1]->shape;
    const int missing = 2 + SPATIAL_AXES - input->rank;
    if (missing < 0 || missing >= SPATIAL_AXES || shape_count(input) == 0 || shape_count(&node->outputs[0]->shape) == 0)
        return false;
    shape->batch = input->dims[0];
    shape->groups = attr_int(node->attrs, "group");
    shape->inputs = weights->dims[1];
    shape->outputs = weights->dims[0] / shape->groups;
    shape->taps = shape_product(weights, 2, weights->rank);

    /* Offsets within an image, padded or not, have to fit in 32 bits. Binding checks again, with the gaps. */
    double padded_floats = (double)scratch_pitch(input->dims[1]);
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        struct window_axis *window = &shape->axes[axis];
        *window = axis < missing ? (struct window_axis){1, 1, 1, 1, 1, 0, 0}
                                 : window_axis_of(node->attrs, input, &node->outputs[0]->shape, axis - missing,
                                                  weights->dims[2 + axis - missing]);
        window->stride = window->output == 1 ? 1 : window->stride;
        window->dilation = window->kernel == 1 ? 1 : window->dilation;
        padded_floats *= (double)window->input + (double)window->pad_begin + (double)window->pad_end;
    }
    return padded_floats < INT32_MAX;
}

bool any_conv_shape_of(const restride_node *node, struct conv_shape *shape)
{
    return node_is(node, RESTRIDE_OP_CONV) && typed_conv_shape_of(node, shape);
}

bool conv_shape_of(const restride_node *node, struct conv_shape *shape)
{
    return any_conv_shape_of(node, shape) && node->inputs[1]->is_constant;
}

bool transposed_shape_of(const restride_node *node, struct conv_shape *shape)
{
    if (!node_is(node, RESTRIDE_OP_CONV_TRANSPOSE) || !is_all_float32(node))
        return false;
    const restride_shape *input = &node->inputs[0]->shape;
    const restride_shape *weights = &node->inputs[1]->shape;
    const int missing = 2 + SPATIAL_AXES - input->rank;
    const int64_t groups = attr_int(node->attrs, "group");
    *shape = (struct conv_shape){input->dims[0], groups, input->dims[1] / groups, weights->dims[1],
                                 shape_product(weights, 2, weights->rank)};
    for (int axis = 0; missing >= 0 && axis < SPATIAL_AXES; axis++)
        shape->axes[axis] = axis < missing
                                ? (struct window_axis){1, 1, 1, 1, 1, 0, 0}
                                : transposed_window_axis_of(node->attrs, input, &node->outputs[0]->shape,
                                                            axis - missing, weights->dims[2 + axis - missing]);
    return missing >= 0;
}

bool conv_is_padded(const struct conv_shape *shape)
{
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        const struct window_axis *window = &shape->axes[axis];
        if (window->pad_begin || window_span(window, window->output) > window->input)
            return true;
    }
    return false;
}

bool conv_is_pointwise(const struct conv_shape *shape)
{
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        if (shape->axes[axis].stride != 1 || shape->axes[axis].input != shape->axes[axis].output)
            return false;
    return shape->taps == 1 && !conv_is_padded(shape);
}

void conv_flatten_pixels(struct conv_shape *shape)
{
    const int64_t pixels = conv_output_pixels(shape);
    shape->axes[DEPTH] = shape->axes[HEIGHT] = (struct window_axis){1, 1, 1, 1, 1, 0, 0};
    shape->axes[WIDTH] = (struct window_axis){pixels, pixels, 1, 1, 1, 0, 0};
}

bool conv_is_depthwise(const struct conv_shape *shape)
{
    return shape->groups > 1 && shape->inputs == 1 && shape->outputs == 1;
}

double conv_flops(const struct conv_shape *shape)
{
    return 2.0 * (double)(shape->batch * conv_output_pixels(shape)) *
           (double)(shape->groups * shape->outputs * shape->inputs * shape->taps);
}

double transposed_flops(const struct conv_shape *shape)
{
    return conv_flops(shape) / (double)conv_output_pixels(shape) * (double)conv_input_pixels(shape);
}

struct weight_matrix conv_weights(const restride_node *node, const struct conv_shape *shape)
{
    return (struct weight_matrix){node->inputs[1], shape->groups, shape->outputs, shape->inputs * shape->taps,
                                  shape->taps,     false};
}

void offer_computed_weights(const restride_device *device, struct candidate *candidate)
{
    const restride_value *weights = candidate_last_node(candidate)->inputs[1];
    if (weights->is_constant)
        return;
    candidate->operands[candidate->input_count + 1] = candidate->operands[candidate->input_count];
    candidate_reads(candidate, weights, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    candidate->cost += 2 * traffic_cost(device, value_bytes(weights));
}

double conv_traffic_cost(const restride_device *device, const restride_value *value, restride_layout layout)
{
    static const double weights[] = {[RESTRIDE_LAYOUT_PLANAR] = 0.6,
                                     [RESTRIDE_LAYOUT_CHANNELS_LAST] = 0.5,
                                     [RESTRIDE_LAYOUT_BLOCKED8] = 0.7,
                                     [RESTRIDE_LAYOUT_BLOCKED16] = 0.6};
    return weights[layout] * traffic_cost(device, value_bytes(value));
}

struct conv_maps conv_maps_of(const struct candidate *candidate, const restride_desc *operands,
                              const struct epilogue *epilogue)
{
    struct conv_maps maps = {.input = map_in_layout(&operands[0], candidate->operands[0].layout),
                             .output = map_in_layout(&operands[candidate->input_count], candidate->layout)};
    if (epilogue->residual != NO_OPERAND)
        maps.residual = map_in_layout(&operands[epilogue->residual], candidate->layout);
    return maps;
}

struct candidate conv_candidate(const struct kernel *kernel, const restride_node *node, const struct conv_shape *shape,
                                restride_layout layout)
{
    struct candidate candidate = candidate_for(kernel, node, layout);
    candidate_reads(&candidate, node->inputs[0], layout, RESTRIDE_CHANNEL_GAPS);
    epilogue_offer(&candidate, node, layout, RESTRIDE_CHANNEL_GAPS);
    candidate_writes(&candidate, node->outputs[0], layout, RESTRIDE_CHANNEL_GAPS);
    candidate.flops = conv_flops(shape);
    return candidate;
}
