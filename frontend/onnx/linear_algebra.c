/* The feed-forward parts of language models: products with chosen experts, and gated units. */
#include "frontend/onnx/node.h"

#include "ir/ops/rules.h"

static struct value *product(struct builder *builder, struct value *x, struct value *weights, bool transposes)
{
    return BUILD(builder, OP_MATMUL, x,
                 transposes && weights ? build_matrix_transpose(builder, weights, weights->tensor.shape.rank)
                                       : weights);
}

/* Few tokens get copies of their experts' weights. Otherwise every expert sees every token, which costs arithmetic but
 * needs no such copy for each token. */
static restride_status import_grouped_matmul(struct onnx_node *node)
{
    enum { TOKENS, WEIGHTS, CHOICES, BIAS };
    struct builder *builder = node->builder;
    TRY(require_input_rank(node, TOKENS, 2, 2));
    TRY(require_input_rank(node, WEIGHTS, 3, 3));
    TRY(require_input_rank(node, CHOICES, 2, 2));
    const bool transposes = take_int(node, "transB", 0) != 0;
    struct value *tokens = widened(builder, node->inputs[TOKENS]);
    struct value *weights = node->inputs[WEIGHTS];
    struct value *choices = node->inputs[CHOICES];
    const int64_t choice_count = dims_product(builder->graph->dims, &choices->tensor.shape, 0, 2);
    struct value *result;
    if (dim_is_integer(choice_count) && choice_count < weights->tensor.shape.dims[0]) {
        tokens = BUILD(builder, OP_UNSQUEEZE, tokens, build_ints(builder, (int64_t[]){1, 2}, 2));
        result = product(builder, tokens, widened(builder, BUILD(builder, OP_GATHER, weights, choices)), transposes);
        result = BUILD(builder, OP_SQUEEZE, result, build_int(builder, 2));
    } else {
        result = product(builder, tokens, widened(builder, weights), transposes);
        result = build_transpose(builder, result, (int64_t[]){1, 0, 2}, 3);
        struct value *indices = build_trailing_axes(builder, build_cast(builder, choices, RESTRIDE_INT64), 1);
        result = build_op(builder, &(struct node_spec){.op = OP_GATHER_ND,
                                                       SPEC_INPUTS(result, indices),
                                                       SPEC_ATTRS(INT_ATTR("batch_dims", 1))});
    }
    if (input_or_null(node, BIAS))
        result =
            BUILD(builder, OP_ADD, result, widened(builder, BUILD(builder, OP_GATHER, node->inputs[BIAS], choices)));
    return set_narrowed_result(node, result);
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
