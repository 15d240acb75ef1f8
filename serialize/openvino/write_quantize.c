/* Quantisation, in the forms from which OpenVINO derives its own integer kernels where it can. */
#include "serialize/openvino/write_ops.h"

#include "ir/base/quantization.h"
#include "ir/base/shape.h"

#include <float.h>

static bool is_single(const struct value *value)
{
    return shape_is_static(&value->tensor.shape) && shape_count(&value->tensor.shape) == 1;
}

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

/* A vector that broadcasts along an axis which `after` others follow, or a scalar. */
static struct port *along_axis(struct net *net, struct value *parameter, int after)
{
    const bool is_vector = !is_single(parameter) && rank_of(parameter) == 1;
    if (!parameter->constant || (!is_vector && !is_single(parameter)))
        return is_single(parameter) ? layer_as_scalar(net, net_value(net, parameter))
                                    : layer_framed(net, parameter, 0, is_vector ? after : 0);
    restride_shape shape = {is_vector ? 1 + (after > 0 ? after : 0) : 0};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis ? 1 : parameter->tensor.shape.dims[0];
    /* A constant of the writer's own is never compressed. In float16, the scales of biases would lose most digits. */
    if (!exporter_check(&net->exporter, value_load(parameter)))
        return &net->nowhere;
    return net_constant(net, parameter->tensor.type, &shape, parameter->tensor.data);
}

/* A scale or a zero point as a float that broadcasts over input 0. */
static struct port *spread(struct net *net, const struct node *node, size_t index, restride_type type)
{
    struct value *parameter = node->inputs[index];
    const int rank = rank_of(node->inputs[0]);
    const int64_t block = attr_int(node->attrs, "block_size");
    if (is_single(parameter))
        return layer_convert(net, along_axis(net, parameter, 0), type);
    if (!is_checked(node))
        return net_refuse(net, "the rank of its input is not known");
    const int axis = attr_axis(node->attrs, "axis", rank);
    if (!block)
        return layer_convert(net, along_axis(net, parameter, rank - 1 - axis), type);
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

static struct port *write_quantize(struct net *net, const struct node *node, struct layer_kind kind)
{
    const restride_type type = node->outputs[0]->tensor.type;
    struct port *x = net_operand(net, 0);
    double scale;
    double zero = 0;
    if (type_is_byte(type) && x->type == RESTRIDE_FLOAT32 && read_known_scalar(node->inputs[1], &scale) && scale > 0 &&
        (!node_input(node, 2) || read_known_scalar(node->inputs[2], &zero))) {
        const double low = lowest_step(type), high = highest_step(type);
        return net_convert(net,
                           LAYER(net, kind.type, kind.opset, kind.data, x,
                                 net_scalar(net, x->type, (low - zero) * scale),
                                 net_scalar(net, x->type, (high - zero) * scale), net_scalar(net, x->type, low),
                                 net_scalar(net, x->type, high)),
                           type);
    }
    x = as_float(net, layer_binary(net, "Divide", x, spread(net, node, 1, x->type)));
    if (type_is_integer(type))
        x = rounded(net, x);
    if (node_input(node, 2))
        x = layer_binary(net, "Add", x, spread(net, node, 2, x->type));
    if (type_is_integer(type))
        x = clamped(net, x, lowest_step(type), highest_step(type));
    else if (attr_int(node->attrs, "saturate"))
        x = clamped(net, x, -largest_finite(type), largest_finite(type));
    return net_convert(net, x, type);
}

static struct port *write_dequantize(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct port *x = as_float(net, net_operand(net, 0));
    if (node_input(node, 2))
        x = layer_binary(net, "Subtract", x, spread(net, node, 2, x->type));
    return layer_convert(net, layer_binary(net, kind.type, x, spread(net, node, 1, x->type)),
                         node->outputs[0]->tensor.type);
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
    struct port *steps = layer_binary(net, "Add", rounded(net, layer_binary(net, "Divide", x, scale)), zero);
    return net_convert(net, clamped(net, steps, 0, UINT8_MAX), RESTRIDE_UINT8);
}

/* A factor less its zero point, which if it is a vector lies along the axis that `after` others follow. */
static struct port *centred(struct net *net, const struct node *node, size_t factor, int after, restride_type type)
{
    struct port *x = net_convert(net, net_operand(net, factor), type);
    struct value *zero = node_input(node, 2 + factor);
    if (zero && !is_single(zero) && after && (rank_of(zero) < 0 || after < 0))
        return net_refuse(net, "the rank of its input is not known");
    return zero ? layer_binary(net, "Subtract", x, net_convert(net, along_axis(net, zero, after), type)) : x;
}

static struct port *write_matmul_integer(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct port *a = centred(net, node, 0, 1, RESTRIDE_INT32), *b = centred(net, node, 1, 0, RESTRIDE_INT32);
    return with_shape(LAYER(net, kind.type, kind.opset, kind.data, a, b), &node->outputs[0]->tensor.shape);
}

/* Conv's writer finds the factors where it looks for the node's own. */
static struct port *write_conv_integer(struct net *net, const struct node *node, struct layer_kind kind)
{
    (void)kind;
    struct value factors[2];
    struct port *own[2], *centres[2];
    for (size_t i = 0; i < 2; i++) {
        own[i] = net_operand(net, i);
        centres[i] = centred(net, node, i, rank_of(node->inputs[1]) - 1, RESTRIDE_FLOAT32);
        factors[i] = *node->inputs[i];
        factors[i].constant = NULL;
    }
    if (factors[0].id == factors[1].id)
        return net_refuse(net, "its input is also its weights");
    struct node conv = *node;
    conv.op = OP_CONV;
    conv.inputs = (struct value *[]){&factors[0], &factors[1]};
    conv.input_count = 2;
    for (size_t i = 0; i < 2; i++)
        net->ports[factors[i].id] = centres[i];
    net->node = &conv;
    const struct op_writer *writer = &openvino_window_writers[OP_CONV];
    struct port *sums = writer->write(net, &conv, writer->kind);
    net->node = node;
    for (size_t i = 0; i < 2; i++)
        net->ports[factors[i].id] = own[i];
    return net_convert(net, rounded(net, sums), RESTRIDE_INT32);
}

const struct op_writer openvino_quantize_writers[OP_COUNT] = {
    [OP_QUANTIZE] = {write_quantize, {"FakeQuantize", 1, "levels=\"256\" " NUMPY_BROADCAST}},
    [OP_DEQUANTIZE] = {write_dequantize, {"Multiply", 1}},
    [OP_DYNAMIC_QUANTIZE] = {write_dynamic_quantize},
    [OP_MATMUL_INTEGER] = {write_matmul_integer, {"MatMul", 1, "transpose_a=\"false\" transpose_b=\"false\""}},
    [OP_CONV_INTEGER] = {write_conv_integer},
};
