/* Quantisation, in the forms from which OpenVINO derives its own integer kernels where it can. */
#include "serialize/openvino/write_ops.h"

#include "ir/semantics/quantization.h"

#include <float.h>

static struct port *as_float(struct net *net, struct port *x)
{
    return layer_convert(net, x, RESTRIDE_FLOAT32);
}

static struct port *clamped(struct net *net, struct port *x, double low, double high)
{
    return LAYER(net, "Clamp", 1, DATA(net, "min=\"%s\" max=\"%s\"", net_real_text(net, low), net_real_text(net, high)),
                 x);
}

static struct port *rounded(struct net *net, struct port *x)
{
    return LAYER(net, "Round", 5, "mode=\"half_to_even\"", x);
}

/* A scale or a zero point as a float that broadcasts over input 0. */
static struct port *spread(struct net *net, const struct node *node, size_t index, restride_type type)
{
    struct value *parameter = node->inputs[index];
    const int rank = rank_of(node->inputs[0]);
    const int64_t block = attr_int(node->attrs, "block_size");
    if (has_one_element(parameter))
        return layer_convert(net, layer_along_axis(net, parameter, 0), type);
    if (!is_checked(node))
        return net_refuse(net, "the rank of its input is not known");
    const int axis = attr_axis(node->attrs, "axis", rank);
    if (!block)
        return layer_convert(net, layer_along_axis(net, parameter, rank - 1 - axis), type);
    struct port *positions = layer_range(net, net_int(net, 0), layer_dim(net, net_operand(net, 0), axis));
    return layer_gather(net, layer_convert(net, net_value(net, parameter), type),
                        layer_binary(net, "Divide", positions, net_int(net, block)), axis);
}

/* Of a float that saturates. */
static double largest_finite(restride_type type)
{
    uint8_t element = 0;
    element_set_double(type, &element, 0, FLT_MAX);
    return element_get_double(type, &element, 0);
}

static struct port *rounded_quotient(struct net *net, const struct node *node, struct port *quotient)
{
    if (!attr_int(node->attrs, "ties_to_odd"))
        return rounded(net, quotient);
    struct port *one = net_scalar(net, quotient->type, 1);
    return layer_binary(net, "Subtract", rounded(net, layer_binary(net, "Add", quotient, one)), one);
}

static bool suits_fake_quantize(const struct node *node, double *scale, double *zero)
{
    *zero = 0;
    return type_is_byte(node->outputs[0]->tensor.type) && node->inputs[0]->tensor.type == RESTRIDE_FLOAT32 &&
           read_known_scalar(node->inputs[1], scale) && *scale > 0 &&
           (!node_input(node, 2) || read_known_scalar(node->inputs[2], zero));
}

static bool has_ties_at_even_levels(const struct node *node, double zero)
{
    return (fmod(zero, 2) != 0) == (attr_int(node->attrs, "ties_to_odd") != 0);
}

bool is_bare_fake_quantize(const struct node *node)
{
    double scale, zero;
    return node->op == OP_QUANTIZE && suits_fake_quantize(node, &scale, &zero) && has_ties_at_even_levels(node, zero);
}

/* FakeQuantize rounds ties to an even level, counted from the lowest. Where that is the wrong way it gets whole
 * numbers, and stays all the same, because OpenVINO looks for it before it uses integer kernels. */
static struct port *write_fake_quantize(struct net *net, const struct node *node, struct layer_kind kind, double scale,
                                        double zero)
{
    const restride_type type = node->outputs[0]->tensor.type;
    const double low = quantized_min(type), high = quantized_max(type);
    struct port *x = net_operand(net, 0);
    if (!has_ties_at_even_levels(node, zero)) {
        x = rounded_quotient(net, node, layer_binary(net, "Divide", x, net_scalar(net, x->type, scale)));
        scale = 1;
    }
    const double bounds[] = {(low - zero) * scale, (high - zero) * scale, low, high};
    struct port *inputs[1 + COUNT_OF(bounds)] = {x};
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        inputs[1 + i] = net_scalar(net, x->type, bounds[i]);
    return net_convert(net, net_add(net, kind, inputs, COUNT_OF(inputs), 1), type);
}

static struct port *write_quantize(struct net *net, const struct node *node, struct layer_kind kind)
{
    const restride_type type = node->outputs[0]->tensor.type;
    struct port *x = net_operand(net, 0);
    double scale, zero;
    if (suits_fake_quantize(node, &scale, &zero))
        return write_fake_quantize(net, node, kind, scale, zero);
    x = as_float(net, layer_binary(net, "Divide", x, spread(net, node, 1, x->type)));
    if (type_is_integer(type))
        x = rounded_quotient(net, node, x);
    if (node_input(node, 2))
        x = layer_binary(net, "Add", x, spread(net, node, 2, x->type));
    if (type_is_integer(type))
        x = clamped(net, x, quantized_min(type), quantized_max(type));
    else if (attr_int(node->attrs, "saturate"))
        x = clamped(net, x, -largest_finite(type), largest_finite(type));
    return net_convert(net, x, type);
}

/* The weights' shape with an axis for the blocks and one within them, or with 1 for the second. */
static restride_shape in_blocks(const restride_shape *whole, int axis, int64_t block, int64_t within)
{
    restride_shape split = {whole->rank + 1};
    for (int i = 0; i < split.rank; i++)
        split.dims[i] = whole->dims[i - (i > axis)];
    split.dims[axis] /= block;
    split.dims[axis + 1] = within;
    return split;
}

/* Whether they are constant matrices for MatMuls alone, with whole blocks along the axis that is summed over. */
static bool are_blocked_weights(const struct node *node)
{
    const restride_shape *shape = &node->inputs[0]->tensor.shape;
    const int64_t block = attr_int(node->attrs, "block_size");
    if (!block || shape->rank != 2)
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && (!node->inputs[i]->constant || has_one_element(node->inputs[i])))
            return false;
    const int axis = attr_axis(node->attrs, "axis", shape->rank);
    FOR_EACH_USE (use, node->outputs[0])
        if (use->node->op != OP_MATMUL || use->index != 1 || axis != (attr_int(use->node->attrs, "transpose_b") != 0))
            return false;
    return shape->dims[axis] % block == 0;
}

/* This is the form in which OpenVINO keeps weights compressed. */
static struct port *dequantized_blocks(struct net *net, const struct node *node)
{
    const restride_shape *whole = &node->inputs[0]->tensor.shape;
    const int axis = attr_axis(node->attrs, "axis", whole->rank);
    const int64_t block = attr_int(node->attrs, "block_size");
    const restride_shape weights = in_blocks(whole, axis, block, block), parameters = in_blocks(whole, axis, block, 1);
    struct port *x = as_float(net, net_reshaped_constant(net, node->inputs[0], &weights));
    if (node_input(node, 2))
        x = layer_binary(net, "Subtract", x, as_float(net, net_reshaped_constant(net, node->inputs[2], &parameters)));
    x = layer_binary(net, "Multiply", x, as_float(net, net_reshaped_constant(net, node->inputs[1], &parameters)));
    return layer_reshape(net, x, net_ints(net, whole->dims, (size_t)whole->rank), false);
}

static struct port *write_dequantize(struct net *net, const struct node *node, struct layer_kind kind)
{
    const restride_type type = node->outputs[0]->tensor.type;
    if (are_blocked_weights(node))
        return layer_convert(net, dequantized_blocks(net, node), type);
    struct port *x = net_operand(net, 0);
    /* OpenVINO's MatMul misreads weights of under 8 bits that have a scale for each element. */
    if (attr_int(node->attrs, "block_size") && type_bits(x->type) < 8)
        x = net_convert(net, x, type_is_integer(x->type) ? RESTRIDE_INT32 : RESTRIDE_FLOAT16);
    x = as_float(net, x);
    if (node_input(node, 2))
        x = layer_binary(net, "Subtract", x, spread(net, node, 2, x->type));
    return layer_convert(net, layer_binary(net, kind.type, x, spread(net, node, 1, x->type)), type);
}

static struct port *bound_of(struct net *net, struct port *flat, const char *reduction, const char *with_zero)
{
    struct port *bound = with_rank(LAYER(net, reduction, 1, "keep_dims=\"false\"", flat, INTS(net, 0)), 0);
    return layer_binary(net, with_zero, bound, net_scalar(net, flat->type, 0));
}

static struct port *write_dynamic_quantize(struct net *net, const struct node *node, struct layer_kind kind)
{
    (void)node, (void)kind;
    struct port *x = net_operand(net, 0);
    struct port *flat = layer_reshape(net, x, INTS(net, -1), false);
    struct port *low = bound_of(net, flat, "ReduceMin", "Minimum"), *high = bound_of(net, flat, "ReduceMax", "Maximum");
    struct port *step =
        layer_binary(net, "Divide", layer_binary(net, "Subtract", high, low), net_scalar(net, x->type, UINT8_MAX));
    struct port *scale =
        layer_select(net, layer_comparison(net, "Equal", low, high), net_scalar(net, x->type, 1), step);
    struct port *depth = layer_binary(net, "Divide", LAYER(net, "Negative", 1, NULL, low), scale);
    struct port *zero = rounded(net, clamped(net, depth, 0, UINT8_MAX));
    net_set_output(net, 1, scale);
    net_set_output(net, 2, net_convert(net, zero, RESTRIDE_UINT8));
    struct port *quantized = layer_binary(net, "Add", rounded(net, layer_binary(net, "Divide", x, scale)), zero);
    return net_convert(net, clamped(net, quantized, 0, UINT8_MAX), RESTRIDE_UINT8);
}

const struct op_writer openvino_quantize_writers[OP_COUNT] = {
    [OP_QUANTIZE] = {write_quantize, {"FakeQuantize", 1, "levels=\"256\" " NUMPY_BROADCAST}},
    [OP_DEQUANTIZE] = {write_dequantize, {"Multiply", 1}},
    [OP_DYNAMIC_QUANTIZE] = {write_dynamic_quantize},
    [OP_MATMUL_INTEGER] = {write_integer_linear, {"MatMul", 1, "transpose_a=\"false\" transpose_b=\"false\""}},
    [OP_CONV_INTEGER] = {write_integer_linear},
};
