/* MatMul(a, Transpose(weights)) becomes MatMul(a, weights) with transpose_b, so the weights can stay in their file. */
#include "passes/model/match.h"
#include "passes/model/passes.h"
#include "passes/model/permutation.h"

static restride_status fold_weight_transpose(struct rewriter *rewriter, struct node *node)
{
    /* Exporters reach weights that have equal elements through an Identity. */
    if (node->op == OP_IDENTITY)
        return replace_value(rewriter, node->outputs[0], node->inputs[0]);
    if (node->op != OP_MATMUL)
        return RESTRIDE_OK;
    const struct node *transpose = node->inputs[1]->producer;
    struct permutation permutation;
    if (!match_transpose(transpose, &permutation) || !is_constant(transpose->inputs[0]) ||
        !permutation_swaps(&permutation, permutation.rank - 2))
        return RESTRIDE_OK;
    const restride_attr flipped = INT_ATTR("transpose_b", !attr_int(node->attrs, "transpose_b"));
    TRY(node_set_attr(rewriter->graph, node, &flipped));
    return replace_input(rewriter, node, 1, transpose->inputs[0]);
}

restride_status fold_weight_transposes(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, fold_weight_transpose);
}
