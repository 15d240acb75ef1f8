/* Quantisation to 8 and 16 bits, and the products of quantised tensors, whose sums are exact. */
#include "frontend/onnx/node.h"

#include "ir/base/element.h"

#include <inttypes.h>

/* float32 holds any sum of this many products of two differences of bytes. */
enum { EXACT_DEPTH = 256, MOST_PIECES = 64 };

static struct value *as_float(struct builder *builder, struct value *x)
{
    return build_cast(builder, x, RESTRIDE_FLOAT32);
}

static bool is_per_tensor(const struct value *parameter)
{
    const restride_shape *shape = &parameter->tensor.shape;
    return shape->rank == 0 || (shape->rank == 1 && shape->dims[0] == 1);
}

/* Shapes a scale or a zero point to broadcast along an axis that `later_axes` others follow. NULL stays NULL. */
static struct value *along_axis(struct builder *builder, struct value *parameter, int later_axes)
{
    if (!parameter || parameter->tensor.shape.rank != 1)
        return parameter;
    return is_per_tensor(parameter) ? BUILD(builder, OP_SQUEEZE, parameter)
                                    : build_trailing_axes(builder, parameter, later_axes);
}

static struct value *without_zero_point(struct builder *builder, struct value *x, struct value *zero_point)
{
    x = as_float(builder, x);
    return zero_point ? BUILD(builder, OP_SUB, x, as_float(builder, zero_point)) : x;
}

static struct value *saturated(struct builder *builder, struct value *steps, struct value *zero_point,
                               restride_type type)
{
    if (!type_is_integer(type) || type_bits(type) > 16) {
        if (builder->status == RESTRIDE_OK)
            builder->status = UNSUPPORTED("quantising to %s is not supported", type_name(type));
        return NULL;
    }
    const double levels = (double)(1U << type_bits(type));
    const double lowest = type_is_signed_integer(type) ? -levels / 2 : 0;
    struct value *x = BUILD(builder, OP_ROUND, as_float(builder, steps));
    if (zero_point)
        x = BUILD(builder, OP_ADD, x, as_float(builder, zero_point));
    struct value *low = build_scalar_like(builder, x, lowest);
    return build_cast(builder, BUILD(builder, OP_CLIP, x, low, build_scalar_like(builder, x, lowest + levels - 1)),
                      type);
}

/* Makes inputs 1 and 2 broadcast over input 0. */
static restride_status spread_parameters(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    const int64_t block = take_int(node, "block_size", 0);
    if (block < 0)
        return INVALID_MODEL("block_size cannot be %" PRId64, block);
    const bool is_shared = is_per_tensor(node->inputs[1]);
    int rank = 1;
    int axis = 0;
    if (!is_shared) {
        TRY(known_rank(node->inputs[0], &rank));
        TRY(take_axis(node, 1, rank, &axis));
        TRY(require_input_rank(node, 1, block ? rank : 1, block ? rank : 1));
    }
    take_attribute(node, "axis");
    struct value *blocks = NULL;
    if (block && !is_shared)
        blocks = BUILD(builder, OP_DIV, build_iota(builder, build_size(builder, node->inputs[0], axis)),
                       build_int(builder, block));
    for (size_t i = 1; i < node->input_count; i++)
        node->inputs[i] = blocks ? BUILD_ALONG(builder, OP_GATHER, axis, node->inputs[i], blocks)
                                 : along_axis(builder, node->inputs[i], rank - 1 - axis);
    return builder->status;
}

static restride_status import_quantize(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    TRY(spread_parameters(node));
    struct value *scale = node->inputs[1];
    struct value *zero_point = input_or_null(node, 2);
    restride_type type = zero_point ? zero_point->tensor.type : RESTRIDE_UINT8;
    restride_type precision = type_is_float(scale->tensor.type) ? scale->tensor.type : RESTRIDE_FLOAT64;
    TRY(take_type(node, "output_dtype", &type));
    TRY(take_type(node, "precision", &precision));
    struct value *x = build_cast(builder, node->inputs[0], precision);
    return set_result(
        node, saturated(builder, BUILD(builder, OP_DIV, x, build_cast(builder, scale, precision)), zero_point, type));
}

static restride_status import_dequantize(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    TRY(spread_parameters(node));
    restride_type type = node->inputs[1]->tensor.type;
    TRY(take_type(node, "output_dtype", &type));
    struct value *steps = without_zero_point(builder, node->inputs[0], input_or_null(node, 2));
    return set_result(node,
                      build_cast(builder, BUILD(builder, OP_MUL, steps, as_float(builder, node->inputs[1])), type));
}

static restride_status import_dynamic_quantize(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct value *x = node->inputs[0];
    struct value *zero = build_scalar_like(builder, x, 0);
    struct value *low = BUILD(builder, OP_MIN, reduce_to_scalar(builder, OP_REDUCE_MIN, x), zero);
    struct value *high = BUILD(builder, OP_MAX, reduce_to_scalar(builder, OP_REDUCE_MAX, x), zero);
    struct value *range = BUILD(builder, OP_SUB, high, low);
    struct value *step = BUILD(builder, OP_DIV, range, build_scalar_like(builder, x, UINT8_MAX));
    struct value *is_flat = BUILD(builder, OP_EQUAL, range, zero);
    struct value *scale = BUILD(builder, OP_WHERE, is_flat, build_scalar_like(builder, x, 1), step);
    struct value *zero_point =
        saturated(builder, BUILD(builder, OP_DIV, BUILD(builder, OP_NEG, low), scale), NULL, RESTRIDE_UINT8);
    if (output_is_wanted(node, 1))
        node->outputs[1] = scale;
    if (output_is_wanted(node, 2))
        node->outputs[2] = zero_point;
    return set_result(node, saturated(builder, BUILD(builder, OP_DIV, x, scale), zero_point, RESTRIDE_UINT8));
}

/* Multiplies on the float32 kernels, in pieces of the depth that keep the sums exact. Gives int32. */
static struct value *exact_product(struct builder *builder, struct value *a, struct value *b)
{
    if (!a || !b)
        return NULL;
    const int rank = b->tensor.shape.rank;
    const int axis = rank > 1 ? rank - 2 : 0;
    const int64_t depth = rank > 0 ? b->tensor.shape.dims[axis] : DIM_UNKNOWN;
    if (depth < 0 || depth > EXACT_DEPTH * MOST_PIECES) {
        a = build_cast(builder, a, RESTRIDE_INT32);
        return BUILD(builder, OP_MATMUL, a, build_cast(builder, b, RESTRIDE_INT32));
    }
    if (depth <= EXACT_DEPTH)
        return build_cast(builder, BUILD(builder, OP_MATMUL, a, b), RESTRIDE_INT32);
    struct value *sum = NULL;
    for (int64_t start = 0; start < depth; start += EXACT_DEPTH) {
        const int64_t end = start + EXACT_DEPTH < depth ? start + EXACT_DEPTH : FAR_AFTER;
        struct value *left = build_slice(builder, a, -1, start, end, 1);
        struct value *piece = BUILD(builder, OP_MATMUL, left, build_slice(builder, b, axis, start, end, 1));
        piece = build_cast(builder, piece, RESTRIDE_INT32);
        sum = sum ? BUILD(builder, OP_ADD, sum, piece) : piece;
    }
    return sum;
}

static struct value *integer_product(struct builder *builder, struct value *a, struct value *a_zero, struct value *b,
                                     struct value *b_zero)
{
    a = without_zero_point(builder, a, along_axis(builder, a_zero, 1));
    return exact_product(builder, a, without_zero_point(builder, b, along_axis(builder, b_zero, 0)));
}

static restride_status import_matmul_integer(struct onnx_node *node)
{
    return set_result(node, integer_product(node->builder, node->inputs[0], input_or_null(node, 2), node->inputs[1],
                                            input_or_null(node, 3)));
}

static restride_status import_qlinear_matmul(struct onnx_node *node)
{
    enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, Y_SCALE, Y_ZERO };
    struct builder *builder = node->builder;
    struct value *const *in = node->inputs;
    struct value *sums = as_float(builder, integer_product(builder, in[A], in[A_ZERO], in[B], in[B_ZERO]));
    struct value *factor = as_float(builder, along_axis(builder, in[A_SCALE], 1));
    factor = BUILD(builder, OP_MUL, factor, as_float(builder, along_axis(builder, in[B_SCALE], 0)));
    factor = BUILD(builder, OP_DIV, factor, as_float(builder, along_axis(builder, in[Y_SCALE], 1)));
    struct value *steps = BUILD(builder, OP_MUL, sums, factor);
    return set_result(node, saturated(builder, steps, along_axis(builder, in[Y_ZERO], 1), in[Y_ZERO]->tensor.type));
}

const struct onnx_op onnx_quantize_ops[] = {
    {"QuantizeLinear", import_quantize, OP_CAST, 2, 3},
    {"DequantizeLinear", import_dequantize, OP_MUL, 2, 3},
    {"DynamicQuantizeLinear", import_dynamic_quantize, OP_CAST, 1, 1},
    {"MatMulInteger", import_matmul_integer, OP_MATMUL, 2, 4},
    {"QLinearMatMul", import_qlinear_matmul, OP_MATMUL, 8, 8},
    {NULL},
};
