/* FlexAttention: attention with subgraphs that change the scores and the probabilities. */
#include "frontend/onnx/attention.h"

#include "ir/ops/rules.h"

static restride_status apply_modifier(struct onnx_node *node, const char *name, struct value **x)
{
    TRY(node->builder->status);
    const Onnx__Attribute *attribute = take_attribute(node, name);
    if (!attribute)
        return RESTRIDE_OK;
    if (!attribute->graph || attribute->graph->n_inputs != 1 || attribute->graph->n_outputs != 1)
        return INVALID_MODEL("the attribute %s must be a graph with one input and one output", name);
    struct value *changed = NULL;
    TRY_IN(onnx_inline_graph(node, attribute->graph, x, 1, &changed), "%s", name);
    if (!changed || changed->tensor.type != (*x)->tensor.type ||
        shapes_conflict(&changed->tensor.shape, &(*x)->tensor.shape))
        return INVALID_MODEL("%s must keep the type and the shape of its input", name);
    *x = changed;
    return RESTRIDE_OK;
}

static restride_status import_flex_attention(struct onnx_node *node)
{
    enum { QUERY, KEY, VALUE };
    struct builder *builder = node->builder;
    for (size_t i = QUERY; i <= VALUE; i++)
        TRY(require_input_rank(node, i, 4, 4));
    struct value *query = widened(builder, node->inputs[QUERY]);
    TRY(builder->status);
    const restride_type type = query->tensor.type;
    restride_type softmax_type = type;
    TRY(take_type(node, "softmax_precision", &softmax_type));
    restride_attr given;
    struct value *scale = take_attr(node, "scale", RESTRIDE_ATTR_FLOAT, &given)
                              ? build_scalar(builder, type, given.real)
                              : build_attention_scale(builder, query);
    struct value *keys = widened(builder, for_each_query_head(builder, node->inputs[KEY], query));
    struct value *scores = BUILD(builder, OP_MATMUL, query, build_matrix_transpose(builder, keys, 4));
    scores = build_cast(builder, BUILD(builder, OP_MUL, scores, scale), softmax_type);
    TRY(apply_modifier(node, "score_mod", &scores));
    struct value *weights = BUILD(builder, OP_SOFTMAX, scores);
    TRY(apply_modifier(node, "prob_mod", &weights));
    struct value *values = build_cast(builder, for_each_query_head(builder, node->inputs[VALUE], query), type);
    return set_narrowed_result(node, BUILD(builder, OP_MATMUL, build_cast(builder, weights, type), values));
}

const struct onnx_op onnx_flex_attention_ops[] = {
    {"FlexAttention", import_flex_attention, OP_MATMUL, 3, 3},
    {NULL},
};
