/* What ONNX Runtime's quantiser and optimiser leave in files, as the standard operators that they were fused from. */
#include "frontend/onnx/microsoft_blocks.h"
#include "frontend/onnx/quantize.h"

/* A quantised operand is its quantised values, its scale and its zero point. */
enum { OPERAND_INPUTS = 3 };

static struct value *scaled_sums(struct builder *builder, struct value *sums, struct value *a_scale,
                                 struct value *b_scale, struct value *bias)
{
    struct value *factor = BUILD(builder, OP_MUL, build_float(builder, a_scale), build_float(builder, b_scale));
    struct value *y = BUILD(builder, OP_MUL, build_float(builder, sums), factor);
    return bias ? BUILD(builder, OP_ADD, y, build_float(builder, bias)) : y;
}

static restride_status import_dynamic_matmul(struct onnx_node *node)
{
    enum { A, B, B_SCALE, B_ZERO, BIAS };
    struct builder *builder = node->builder;
    struct value *const *in = node->inputs;
    const struct node *a =
        build_node(builder, &(struct node_spec){.op = OP_DYNAMIC_QUANTIZE, SPEC_INPUTS(in[A]), .output_count = 3});
    if (!a)
        return builder->status;
    struct value *sums =
        BUILD(builder, OP_MATMUL_INTEGER, a->outputs[0], in[B], a->outputs[2], input_or_null(node, B_ZERO));
    return set_result(node, scaled_sums(builder, sums, a->outputs[1], in[B_SCALE], input_or_null(node, BIAS)));
}

static restride_status import_matmul_to_float(struct onnx_node *node)
{
    enum { A, B, A_SCALE, B_SCALE, A_ZERO, B_ZERO, BIAS };
    struct builder *builder = node->builder;
    struct value *const *in = node->inputs;
    struct value *sums =
        BUILD(builder, OP_MATMUL_INTEGER, in[A], in[B], input_or_null(node, A_ZERO), input_or_null(node, B_ZERO));
    struct value *y = scaled_sums(builder, sums, in[A_SCALE], in[B_SCALE], input_or_null(node, BIAS));
    return set_result(node, build_cast(builder, y, in[A_SCALE]->tensor.type));
}

static restride_status import_quantized_gemm(struct onnx_node *node)
{
    enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, ADDEND, Y_SCALE };
    struct builder *builder = node->builder;
    struct value **in = node->inputs;
    const bool transpose_b = take_int(node, "transB", 0);
    if (take_int(node, "transA", 0))
        in[A] = build_matrix_transpose(builder, in[A], 2);
    in[A_SCALE] = build_scaled(builder, in[A_SCALE], take_float(node, "alpha", 1));
    struct value *a = dequantized_input(node, A, 1), *b = dequantized_input(node, B, !transpose_b);
    struct value *y = build_op(
        builder,
        &(struct node_spec){.op = OP_MATMUL, SPEC_INPUTS(a, b), SPEC_ATTRS(INT_ATTR("transpose_b", transpose_b))});
    if (input_or_null(node, ADDEND))
        y = BUILD(builder, OP_ADD, y, scaled_sums(builder, in[ADDEND], in[A_SCALE], in[B_SCALE], NULL));
    if (!y || !input_or_null(node, Y_SCALE))
        return set_result(node, y);
    return set_quantized_result(node, y, Y_SCALE, in[A]->tensor.type);
}

static restride_status import_binary(struct onnx_node *node)
{
    struct value *operands[] = {dequantized_input(node, 0, 1), dequantized_input(node, OPERAND_INPUTS, 1)};
    return set_quantized_result(node, import_on(node, operands, 2), 2 * OPERAND_INPUTS, node->inputs[0]->tensor.type);
}

static restride_status import_where(struct onnx_node *node)
{
    struct value *operands[] = {node->inputs[0], dequantized_input(node, 1, 1),
                                dequantized_input(node, 1 + OPERAND_INPUTS, 1)};
    return set_quantized_result(node, import_on(node, operands, 3), 1 + 2 * OPERAND_INPUTS, RESTRIDE_UNDEFINED);
}

static restride_status import_unary(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    const bool is_channels_last = take_int(node, "channels_last", 0);
    struct value *x = dequantized_input(node, 0, 1);
    if (is_channels_last)
        x = build_channels_moved(builder, x, false);
    x = node->row->op == OP_REDUCE_MEAN ? build_reduction(builder, OP_REDUCE_MEAN, x, build_axes_from(builder, x, 2))
                                        : import_on(node, &x, 1);
    if (is_channels_last)
        x = build_channels_moved(builder, x, true);
    return set_quantized_result(node, x, OPERAND_INPUTS, node->inputs[0]->tensor.type);
}

/* Before opset 13, Softmax ran over all axes from its own on. */
static restride_status import_softmax(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    if (take_int(node, "opset", 13) >= 13)
        return import_unary(node);
    struct value *x = dequantized_input(node, 0, 1);
    struct value *rows = BUILD(builder, OP_SOFTMAX, BUILD_ALONG(builder, OP_FLATTEN, take_int(node, "axis", -1), x));
    return set_quantized_result(node, build_reshape(builder, rows, BUILD(builder, OP_SHAPE, x)), OPERAND_INPUTS,
                                node->inputs[0]->tensor.type);
}

static restride_status import_concat(struct onnx_node *node)
{
    enum { FIRST_PART = 2 };
    if ((node->input_count - FIRST_PART) % OPERAND_INPUTS || node->input_count < FIRST_PART + OPERAND_INPUTS)
        return INVALID_MODEL("each part needs its quantised values, a scale and a zero point");
    const size_t count = (node->input_count - FIRST_PART) / OPERAND_INPUTS;
    struct value **parts;
    TRY_NEW(parts, &node->importer->arena, count);
    for (size_t i = 0; i < count; i++)
        parts[i] = dequantized_input(node, FIRST_PART + i * OPERAND_INPUTS, 1);
    return set_quantized_result(node, import_on(node, parts, count), 0, RESTRIDE_UNDEFINED);
}

/* Imports the node as the operator on floats that it was made from, with its first `count` inputs. */
static restride_status import_as(struct onnx_node *node, const char *domain, const char *name, size_t count)
{
    TRY(node->builder->status);
    Onnx__Node plain = *node->proto;
    plain.domain = (char *)domain;
    plain.op_type = (char *)name;
    TRY(onnx_find_op(node->importer, &plain, &node->row));
    if (node->row->op == OP_CUSTOM)
        return UNSUPPORTED("it cannot be computed by the custom operator %s", name);
    for (size_t i = count; i < node->input_count; i++)
        node->inputs[i] = NULL;
    node->input_count = count;
    return node->row->import ? node->row->import(node) : import_directly(node);
}

static restride_status import_attention(struct onnx_node *node)
{
    enum { X, WEIGHTS, BIAS, X_SCALE, WEIGHT_SCALE, MASK, X_ZERO, WEIGHT_ZERO, PAST };
    enum { PLAIN_MASK = BIAS + 1, PLAIN_PAST, PLAIN_INPUTS };
    struct builder *builder = node->builder;
    struct value **in = node->inputs;
    in[X] = BUILD(builder, OP_DEQUANTIZE, in[X], in[X_SCALE], input_or_null(node, X_ZERO));
    in[WEIGHTS] = BUILD(builder, OP_DEQUANTIZE, in[WEIGHTS], in[WEIGHT_SCALE], input_or_null(node, WEIGHT_ZERO));
    in[PLAIN_MASK] = input_or_null(node, MASK);
    in[PLAIN_PAST] = input_or_null(node, PAST);
    return import_as(node, node->proto->domain, "Attention", PLAIN_INPUTS);
}

/* A parameter has an element for each direction, or for each of its gates' units. */
static struct value *by_direction(struct builder *builder, struct value *parameter)
{
    return build_trailing_axes(builder, build_float(builder, parameter), 3 - parameter->tensor.shape.rank);
}

/* Only the weights are quantised here, so the result is nearer to the original model's than ONNX Runtime's is. */
static restride_status import_lstm(struct onnx_node *node)
{
    enum { W = 1, R, PLAIN_INPUTS = 8, ALL_INPUTS = 12 };
    struct builder *builder = node->builder;
    for (size_t i = W; i <= R; i++) {
        const size_t scale = PLAIN_INPUTS + 2 * (i - W), zero = scale + 1;
        if (node->input_count < ALL_INPUTS || !node->inputs[scale] || !node->inputs[zero])
            return INVALID_MODEL("the scale or the zero point of input %zu is missing", i);
        TRY(require_input_rank(node, scale, 1, 2));
        TRY(require_input_rank(node, zero, 1, 2));
        struct value *weights = build_float(builder, build_matrix_transpose(builder, node->inputs[i], 3));
        weights = BUILD(builder, OP_SUB, weights, by_direction(builder, node->inputs[zero]));
        node->inputs[i] = BUILD(builder, OP_MUL, weights, by_direction(builder, node->inputs[scale]));
    }
    return import_as(node, "", "LSTM", PLAIN_INPUTS);
}

const struct onnx_op microsoft_quantized_ops[] = {
    {"QuantizeLinear", import_quantize, OP_QUANTIZE, 2, 3},
    {"DequantizeLinear", import_dequantize, OP_DEQUANTIZE, 2, 3},
    {"DynamicQuantizeMatMul", import_dynamic_matmul, OP_MATMUL_INTEGER, 3, 5},
    {"MatMulIntegerToFloat", import_matmul_to_float, OP_MATMUL_INTEGER, 4, 7},
    {"MatMulNBits", import_matmul_nbits, OP_MATMUL, 3, 6},
    {"GatherBlockQuantized", import_gather_block_quantized, OP_GATHER, 3, 4},
    {"DynamicQuantizeLSTM", import_lstm, OP_LSTM, 3, 12},
    {"QAttention", import_attention, OP_MATMUL, 5, 9},
    {"QGemm", import_quantized_gemm, OP_MATMUL, 6, 9},
    {"QLinearConv", import_qlinear_conv, OP_CONV, 8, 9},
    {"QLinearAdd", import_binary, OP_ADD, 2, 8},
    {"QLinearMul", import_binary, OP_MUL, 2, 8},
    {"QLinearWhere", import_where, OP_WHERE, 9, 9},
    {"QLinearSigmoid", import_unary, OP_SIGMOID, 2, 5},
    {"QLinearLeakyRelu", import_unary, OP_LEAKY_RELU, 2, 5},
    {"QLinearAveragePool", import_unary, OP_AVERAGE_POOL, 2, 5},
    {"QLinearGlobalAveragePool", import_unary, OP_REDUCE_MEAN, 2, 5},
    {"QLinearSoftmax", import_softmax, OP_SOFTMAX, 2, 5},
    {"QLinearConcat", import_concat, OP_CONCAT, 5, ANY_COUNT},
    {NULL},
};
