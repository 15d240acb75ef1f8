/* Quantisation. The QLinear operators become the operator on floats between DequantizeLinear and QuantizeLinear, in
 * which the passes find the integer product again. */
#include "frontend/onnx/quantize.h"

#include "ir/tensor/element.h"

struct value *build_float(struct builder *builder, struct value *x)
{
    return build_cast(builder, x, RESTRIDE_FLOAT32);
}

struct value *import_on(struct onnx_node *node, struct value *const *inputs, size_t count)
{
    struct onnx_node inner = *node;
    inner.inputs = (struct value **)inputs;
    inner.input_count = count;
    if (node->builder->status != RESTRIDE_OK || !build_check(node->builder, import_directly(&inner)))
        return NULL;
    return node->outputs[0];
}

restride_status import_quantize(struct onnx_node *node)
{
    const restride_type given = node->inputs[1]->tensor.type;
    restride_type precision = type_is_float(given) ? given : RESTRIDE_FLOAT64;
    if (type_bits(precision) <= 8)
        precision = RESTRIDE_FLOAT32;
    TRY(take_type(node, "precision", &precision));
    for (size_t i = 0; i < 2; i++)
        node->inputs[i] = build_cast(node->builder, node->inputs[i], precision);
    return import_directly(node);
}

restride_status import_dequantize(struct onnx_node *node)
{
    restride_type type = node->inputs[1]->tensor.type;
    TRY(take_type(node, "output_dtype", &type));
    if (type != node->inputs[1]->tensor.type)
        node->inputs[1] = build_float(node->builder, node->inputs[1]);
    return set_result(node, build_cast(node->builder, import_on(node, node->inputs, node->input_count), type));
}

static restride_status import_dynamic_quantize(struct onnx_node *node)
{
    const struct node *built = build_node(
        node->builder, &(struct node_spec){.op = OP_DYNAMIC_QUANTIZE, SPEC_INPUTS(node->inputs[0]), .output_count = 3});
    for (size_t i = 0; built && i < built->output_count; i++)
        if (output_is_wanted(node, i))
            node->outputs[i] = built->outputs[i];
    return node->builder->status;
}

struct value *dequantized_input(struct onnx_node *node, size_t first, int64_t axis)
{
    struct builder *builder = node->builder;
    if (!input_or_null(node, first) || !input_or_null(node, first + 1)) {
        if (builder->status == RESTRIDE_OK)
            builder->status = INVALID_MODEL("input %zu or its scale is missing", first);
        return NULL;
    }
    return BUILD_ALONG(builder, OP_DEQUANTIZE, axis, node->inputs[first], build_float(builder, node->inputs[first + 1]),
                       input_or_null(node, first + 2));
}

restride_status set_quantized_result(struct onnx_node *node, struct value *x, size_t first, restride_type type)
{
    struct builder *builder = node->builder;
    TRY(builder->status);
    if (!input_or_null(node, first))
        return INVALID_MODEL("input %zu is missing", first);
    struct value *zero = input_or_null(node, first + 1);
    return set_result(node, BUILD(builder, OP_QUANTIZE, x, build_float(builder, node->inputs[first]),
                                  zero ? zero : build_scalar(builder, type, 0)));
}

struct value *build_channels_moved(struct builder *builder, struct value *x, bool to_the_end)
{
    int rank;
    if (!x || !build_check(builder, known_rank(x, &rank)))
        return NULL;
    int64_t order[RESTRIDE_MAX_RANK] = {0};
    for (int axis = 1; axis < rank; axis++)
        order[axis] = 1 + (to_the_end ? axis : axis + rank - 3) % (rank - 1);
    return build_transpose(builder, x, order, (size_t)rank);
}

/* The weights give the kernel's shape. */
static restride_status import_conv_integer(struct onnx_node *node)
{
    take_attribute(node, "kernel_shape");
    return import_directly(node);
}

enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, Y_SCALE, Y_ZERO, BIAS };

restride_status import_qlinear_conv(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct value **in = node->inputs;
    take_attribute(node, "kernel_shape");
    const bool is_channels_last = take_int(node, "channels_last", 0);
    if (is_channels_last)
        in[A] = build_channels_moved(builder, in[A], false);
    struct value *operands[] = {dequantized_input(node, A, 1), dequantized_input(node, B, 0), NULL};
    if (input_or_null(node, BIAS))
        operands[2] =
            BUILD_ALONG(builder, OP_DEQUANTIZE, 0, in[BIAS], BUILD(builder, OP_MUL, in[A_SCALE], in[B_SCALE]));
    TRY(set_quantized_result(node, import_on(node, operands, COUNT_OF(operands)), Y_SCALE, RESTRIDE_UNDEFINED));
    return is_channels_last ? set_result(node, build_channels_moved(builder, node->outputs[0], true)) : RESTRIDE_OK;
}

/* Shapes a parameter that has an element for each row to broadcast over matrices. */
static struct value *along_rows(struct builder *builder, struct value *parameter)
{
    if (parameter->tensor.shape.rank != 1)
        return parameter;
    return parameter->tensor.shape.dims[0] == 1 ? BUILD(builder, OP_SQUEEZE, parameter)
                                                : build_trailing_axes(builder, parameter, 1);
}

/* The sums meet one combined factor, as the specification has it, so that ties round alike. */
static restride_status import_qlinear_matmul(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct value *const *in = node->inputs;
    struct value *sums = build_float(builder, BUILD(builder, OP_MATMUL_INTEGER, in[A], in[B], in[A_ZERO], in[B_ZERO]));
    struct value *factor = build_float(builder, along_rows(builder, in[A_SCALE]));
    factor = BUILD(builder, OP_MUL, factor, build_float(builder, in[B_SCALE]));
    factor = BUILD(builder, OP_DIV, factor, build_float(builder, along_rows(builder, in[Y_SCALE])));
    struct value *quantized = BUILD(builder, OP_MUL, sums, factor);
    struct value *one = build_scalar(builder, RESTRIDE_FLOAT32, 1);
    struct value *zero = along_rows(builder, in[Y_ZERO]);
    if (zero && zero->tensor.shape.rank != 0) {
        quantized = BUILD(builder, OP_ADD, BUILD(builder, OP_ROUND, quantized), build_float(builder, zero));
        zero = build_scalar_like(builder, zero, 0);
    }
    return set_result(node, BUILD(builder, OP_QUANTIZE, quantized, one, zero));
}

const struct onnx_op onnx_quantize_ops[] = {
    {"QuantizeLinear", import_quantize, OP_QUANTIZE, 2, 3},
    {"DequantizeLinear", import_dequantize, OP_DEQUANTIZE, 2, 3},
    {"DynamicQuantizeLinear", import_dynamic_quantize, OP_DYNAMIC_QUANTIZE, 1, 1},
    {"ConvInteger", import_conv_integer, OP_CONV_INTEGER, 2, 4},
    {"QLinearConv", import_qlinear_conv, OP_CONV, 8, 9},
    {"QLinearMatMul", import_qlinear_matmul, OP_MATMUL_INTEGER, 8, 8},
    {NULL},
};
