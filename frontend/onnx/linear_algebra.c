/* The feed-forward parts of language models: products with chosen experts, and gated units. */
#include "frontend/onnx/node.h"

#include "ir/ops/rules.h"

static restride_status import_grouped_matmul(struct onnx_node *node)
{
    enum { TOKENS, WEIGHTS, CHOICES, BIAS };
    struct builder *builder = node->builder;
    TRY(require_input_rank(node, TOKENS, 2, 2));
    TRY(require_input_rank(node, WEIGHTS, 3, 3));
    TRY(require_input_rank(node, CHOICES, 2, 2));
    const bool transposes = take_int(node, "transB", 0) != 0;
    struct value *weights = node->inputs[WEIGHTS], *bias = input_or_null(node, BIAS);
    if (!weights->constant || weights->tensor.type == RESTRIDE_FLOAT64)
        return set_narrowed_result(node, build_expert_products(builder, node->inputs[TOKENS], weights, transposes,
                                                               node->inputs[CHOICES], bias));
    struct value *tokens = widened(builder, node->inputs[TOKENS]);
    struct value *choices = build_cast(builder, node->inputs[CHOICES], RESTRIDE_INT64);
    weights = widened(builder, transposes ? weights : build_matrix_transpose(builder, weights, 3));
    return set_narrowed_result(node,
                               BUILD(builder, OP_EXPERT_MATMUL, tokens, weights, choices, widened(builder, bias)));
}

static restride_status import_gated_unit(struct onnx_node *node, restride_attr attr)
{
    struct builder *builder = node->builder;
    if (shapes_conflict(&node->inputs[0]->tensor.shape, &node->inputs[1]->tensor.shape))
        return INVALID_MODEL("its inputs must have the same shape");
    struct value *gate = widened(builder, node->inputs[0]);
    gate = build_op(builder, &(struct node_spec){.op = node->row->op, SPEC_INPUTS(gate), SPEC_ATTRS(attr)});
    return set_narrowed_result(node, BUILD(builder, OP_MUL, gate, widened(builder, node->inputs[1])));
}

static restride_status import_geglu(struct onnx_node *node)
{
    return import_gated_unit(node, (restride_attr)TEXT_ATTR("approximate", take_text(node, "approximate", "none")));
}

static restride_status import_swiglu(struct onnx_node *node)
{
    return import_gated_unit(node, (restride_attr)FLOAT_ATTR("alpha", take_float(node, "alpha", 1)));
}

const struct onnx_op onnx_linear_algebra_ops[] = {
    {"GroupedMatMul", import_grouped_matmul, OP_MATMUL, 3, 4},
    {"GeGLU", import_geglu, OP_GELU, 2, 2},
    {"SwiGLU", import_swiglu, OP_SWISH, 2, 2},
    {NULL},
};
