/* Matrix products and attention. */
#include "frontend/einsum.h"
#include "frontend/openvino/importer.h"
#include "ir/ops/tensor.h"

enum { QUERY, KEY, VALUE, MASK, SCALE, SINK };

static restride_status transpose_matrices(struct ov_node *node, size_t index)
{
    int rank;
    TRY(ov_rank(node, index, &rank));
    node->inputs[index] = build_matrix_transpose(node->builder, node->inputs[index], rank);
    return node->builder->status;
}

static restride_status import_matmul(struct ov_node *node)
{
    if (ov_bool(node, "transpose_a", false))
        TRY(transpose_matrices(node, 0));
    if (!ov_bool(node, "transpose_b", false))
        return ov_import_directly(node);
    /* Weights are packed from where they lie. Any other Transpose is a view, and merges with the one before it. */
    const int rank = node->inputs[1]->tensor.shape.rank;
    if (rank < 0 || (node->layer->inputs[1].source->layer->is_constant && rank >= 2))
        return ov_import_with(node, &(restride_attr)INT_ATTR("transpose_b", 1), 1);
    TRY(transpose_matrices(node, 1));
    return ov_import_directly(node);
}

/* Query i sees the keys up to i, whatever their numbers. */
static struct value *causal_mask(struct builder *builder, struct value *scores)
{
    struct value *diagonals =
        build_diagonals(builder, build_size(builder, scores, -2), build_size(builder, scores, -1));
    return BUILD(builder, OP_LESS_OR_EQUAL, diagonals, build_scalar_like(builder, diagonals, 0));
}

static struct value *masked(struct builder *builder, struct value *scores, struct value *mask)
{
    /* A scalar stands for no mask. */
    if (!scores || !mask || mask->tensor.shape.rank == 0)
        return scores;
    if (mask->tensor.type == RESTRIDE_BOOL)
        mask = build_mask_bias(builder, mask, scores, lowest_finite(scores->tensor.type));
    return BUILD(builder, OP_ADD, scores, mask);
}

/* A sink takes part in the Softmax as one more key, which has no value. */
static struct value *attention_weights(struct builder *builder, struct value *scores, struct value *sink)
{
    if (!sink)
        return BUILD(builder, OP_SOFTMAX, scores);
    struct value *rows = build_dims(builder, scores, 0, -1);
    struct value *column = BUILD(builder, OP_EXPAND, sink, BUILD_JOINED(builder, 0, rows, build_int(builder, 1)));
    return build_slice(builder, BUILD(builder, OP_SOFTMAX, BUILD_JOINED(builder, -1, scores, column)), -1, 0, -1, 1);
}

static restride_status import_attention(struct ov_node *node)
{
    struct builder *builder = node->builder;
    struct value *const *in = node->inputs;
    TRY(transpose_matrices(node, KEY));
    struct value *scale = in[SCALE] ? in[SCALE] : build_attention_scale(builder, in[QUERY]);
    struct value *scores = BUILD(builder, OP_MUL, BUILD(builder, OP_MATMUL, in[QUERY], in[KEY]), scale);
    scores = masked(builder, scores, ov_bool(node, "causal", false) ? causal_mask(builder, scores) : in[MASK]);
    return ov_result(node, BUILD(builder, OP_MATMUL, attention_weights(builder, scores, in[SINK]), in[VALUE]));
}

static restride_status import_einsum(struct ov_node *node)
{
    const char *equation;
    TRY(read_text_attribute(node->layer->data, "equation", &equation));
    return build_einsum(node->builder, equation, node->inputs, node->input_count, &node->outputs[0]);
}

const struct ov_op ov_linear_ops[] = {
    {"MatMul", import_matmul, 2, 2, OP_MATMUL},
    {"ScaledDotProductAttention", import_attention, 3, 6},
    {"Einsum", import_einsum, 1, ANY_COUNT},
    {NULL},
};
