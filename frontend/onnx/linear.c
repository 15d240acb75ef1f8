/* Convolutions and matrix products. */
#include "frontend/onnx/node.h"

#include "frontend/einsum.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"

#include <math.h>
#include <string.h>

enum { ANY_RANK_GEMM_OPSET = 29 };

restride_status import_convolution(struct onnx_node *node)
{
    const restride_shape *weights = &node->inputs[1]->tensor.shape;
    restride_attr kernel;
    if (take_attr(node, "kernel_shape", RESTRIDE_ATTR_INTS, &kernel) && kernel.count && weights->rank >= 0) {
        bool matches = kernel.count + 2 == (size_t)weights->rank;
        for (size_t i = 0; matches && i < kernel.count; i++)
            matches = !dims_conflict(dim_from_int(kernel.ints[i]), weights->dims[i + 2]);
        if (!matches)
            return INVALID_MODEL("kernel_shape does not match the weights' shape %s", shape_text(weights).chars);
    }
    return import_directly(node);
}

static restride_status check_gemm(const struct onnx_node *node, float alpha, float beta)
{
    const int a_rank = node->inputs[0]->tensor.shape.rank;
    const int b_rank = node->inputs[1]->tensor.shape.rank;
    if (node->importer->opset < ANY_RANK_GEMM_OPSET && a_rank >= 0 && a_rank != 2)
        return INVALID_MODEL("input 0 has rank %d, but must be a matrix", a_rank);
    if (b_rank >= 0 && b_rank != 2)
        return INVALID_MODEL("input 1 has rank %d, but must be a matrix", b_rank);
    const struct value *addend = input_or_null(node, 2);
    if (addend && a_rank >= 0 && addend->tensor.shape.rank > a_rank)
        return INVALID_MODEL("input 2 has rank %d, but the product has rank %d", addend->tensor.shape.rank, a_rank);
    if (!type_is_float(node->inputs[0]->tensor.type) && (alpha != truncf(alpha) || beta != truncf(beta)))
        return UNSUPPORTED("integers with a fractional alpha or beta are not supported");
    return RESTRIDE_OK;
}

/* The addend as a vector with an element for each column of the product, or NULL if it is no such thing. */
static struct value *as_bias(struct builder *builder, struct value *addend, const struct value *b, bool transposes_b)
{
    const restride_shape *shape = &addend->tensor.shape;
    if (b->tensor.shape.rank != 2 || shape->rank < 1 || shape->rank > 2 ||
        shape->dims[shape->rank - 1] != b->tensor.shape.dims[transposes_b ? 0 : 1])
        return NULL;
    if (shape->rank == 1)
        return addend;
    return shape->dims[0] == 1 ? BUILD(builder, OP_SQUEEZE, addend, build_ints(builder, (int64_t[]){0}, 1)) : NULL;
}

static restride_status transpose_first_input(struct onnx_node *node)
{
    int rank = 2;
    if (node->importer->opset >= ANY_RANK_GEMM_OPSET)
        TRY(known_rank(node->inputs[0], &rank));
    node->inputs[0] = build_matrix_transpose(node->builder, node->inputs[0], rank);
    return node->builder->status;
}

restride_status import_gemm(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    const float alpha = take_float(node, "alpha", 1);
    const float beta = take_float(node, "beta", 1);
    const bool transposes_a = take_int(node, "transA", 0) != 0;
    const bool transposes_b = take_int(node, "transB", 0) != 0;
    take_attribute(node, "broadcast");
    TRY(check_gemm(node, alpha, beta));

    if (transposes_a)
        TRY(transpose_first_input(node));
    struct value *a = node->inputs[0];
    struct value *b = node->inputs[1];
    struct value *addend = beta == 0 ? NULL : input_or_null(node, 2);
    struct value *bias = addend && alpha == 1 && beta == 1 ? as_bias(builder, addend, b, transposes_b) : NULL;
    struct value *product = build_op(builder, &(struct node_spec){.op = OP_MATMUL,
                                                                  SPEC_INPUTS(a, b, bias),
                                                                  SPEC_ATTRS(INT_ATTR("transpose_b", transposes_b))});
    product = build_scaled(builder, product, alpha);
    if (!addend || bias)
        return set_result(node, product);
    return set_result(node, BUILD(builder, OP_ADD, product, build_scaled(builder, addend, beta)));
}

static restride_status import_einsum(struct onnx_node *node)
{
    const char *equation = take_text(node, "equation", NULL);
    TRY(node->builder->status);
    if (!equation)
        return INVALID_MODEL("the attribute equation is missing");
    return build_einsum(node->builder, equation, node->inputs, node->input_count, &node->outputs[0]);
}

/* A depthwise convolution of the state and the input. The new state is their last (kernel - 1) * dilation steps. */
restride_status import_causal_conv(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    TRY(require_input_rank(node, 0, 3, 3));
    TRY(require_input_rank(node, 1, 3, 3));
    const int64_t *dims = node->inputs[1]->tensor.shape.dims;
    if (dims[0] < 1 || dims[2] < 1)
        return UNSUPPORTED("weights of unknown shape are not supported");
    const char *activation = take_text(node, "activation", "none");
    const bool has_swish = strcmp(activation, "silu") == 0 || strcmp(activation, "swish") == 0;
    if (!has_swish && strcmp(activation, "none") != 0)
        return UNSUPPORTED("the activation %s is not supported", activation);
    const int64_t dilation = take_int(node, "dilation", 1);
    if (dilation < 1 || dilation > INT32_MAX || dims[2] > INT32_MAX)
        return INVALID_MODEL("the dilation and the kernel's size must be from 1 to %d", INT32_MAX);
    const int64_t history = (dims[2] - 1) * dilation;
    struct value *x = node->inputs[0];
    struct value *state = input_or_null(node, 3);
    struct value *steps = state
                              ? BUILD_JOINED(builder, 2, state, x)
                              : BUILD(builder, OP_PAD, x, build_ints(builder, (int64_t[]){0, 0, history, 0, 0, 0}, 6));
    if (output_is_wanted(node, 1))
        node->outputs[1] = build_slice(builder, steps, 2, -history, history ? FAR_AFTER : 0, 1);
    if (x->tensor.shape.dims[2] == 0)
        return set_result(node, x);
    struct value *wide = widened(builder, steps);
    struct value *weights = widened(builder, node->inputs[1]);
    struct value *bias = widened(builder, input_or_null(node, 2));
    struct value *y = build_op(
        builder, &(struct node_spec){.op = OP_CONV,
                                     SPEC_INPUTS(wide, weights, bias),
                                     SPEC_ATTRS(INT_ATTR("group", dims[0]), INTS_ATTR("dilations", &dilation, 1))});
    return set_narrowed_result(node, has_swish ? BUILD(builder, OP_SWISH, y) : y);
}

/* The limits on inputs keep out the IR's own residual and bias. */
const struct onnx_op onnx_linear_ops[] = {
    {"Conv", import_convolution, OP_CONV, 2, 3},
    {"ConvTranspose", import_convolution, OP_CONV_TRANSPOSE, 2, 3},
    {"MatMul", import_directly, OP_MATMUL, 2, 2},
    {"Gemm", import_gemm, OP_MATMUL, 2, 3},
    {"Einsum", import_einsum, OP_MATMUL, 1, ANY_COUNT},
    {"CausalConvWithState", import_causal_conv, OP_CONV, 2, 4},
    {NULL},
};
