/* Exporters scale the queries, the keys, the scores or all three. This leaves one Mul of the scores, so that a plugin
 * has one form of attention to look for: MatMul, Mul, perhaps Add, Softmax, MatMul. For the same reason the Softmax
 * takes in a guard against NaN after it. */
#include "passes/model/match.h"
#include "passes/model/passes.h"

#include <math.h>

/* A factor far from 1 may be what keeps the product from overflowing. */
static struct value *match_moderate_scaling(const struct node *node, double *factor)
{
    struct value *operand = match_scaling(node, factor);
    return operand && fabs(*factor) >= 0x1p-10 && fabs(*factor) <= 0x1p10 ? operand : NULL;
}

static bool leads_to_softmax(const struct value *scores)
{
    const struct node *masking = private_consumer_if(scores, OP_ADD);
    return private_consumer_if(masking ? masking->outputs[0] : scores, OP_SOFTMAX) != NULL;
}

/* Removes the nearest scaling of an operand, looking through a few changes of shape, and multiplies `*scale` by it. */
static restride_status take_scaling(struct rewriter *rewriter, struct value *operand, double *scale)
{
    const int most_steps = 4;
    for (int step = 0; step < most_steps && is_private(operand) && operand->producer; step++) {
        const struct node *node = operand->producer;
        double factor;
        struct value *unscaled = match_moderate_scaling(node, &factor);
        if (unscaled) {
            *scale *= factor;
            return replace_value(rewriter, operand, unscaled);
        }
        if (node->op != OP_TRANSPOSE && !op_has(node->op, TRAIT_RESHAPES))
            break;
        operand = node->inputs[0];
    }
    return RESTRIDE_OK;
}

static restride_status hoist(struct rewriter *rewriter, struct node *matmul)
{
    if (matmul->op != OP_MATMUL || matmul->input_count > 2 || has_activation(matmul) ||
        is_constant(matmul->inputs[0]) || is_constant(matmul->inputs[1]) || !is_private(matmul->outputs[0]))
        return RESTRIDE_OK;
    struct value *product = matmul->outputs[0];
    struct node *next = product->uses->node;
    double scale;
    const bool next_scales = match_moderate_scaling(next, &scale) == product;
    if (!next_scales)
        scale = 1;
    struct value *scores = next_scales ? next->outputs[0] : product;
    if (!leads_to_softmax(scores))
        return RESTRIDE_OK;
    const double scale_after = scale;
    TRY(take_scaling(rewriter, matmul->inputs[0], &scale));
    TRY(take_scaling(rewriter, matmul->inputs[1], &scale));
    if (scale == scale_after && (!next_scales || next->op == OP_MUL))
        return RESTRIDE_OK;

    const struct use use = *scores->uses;
    struct value *factor;
    struct value *scaled;
    TRY(graph_add_scalar(rewriter->graph, RESTRIDE_FLOAT32, scale, &factor));
    const struct node_spec spec = {
        .op = OP_MUL, SPEC_INPUTS(product, factor), .like = next_scales ? next : matmul, .before = matmul->next};
    TRY(graph_add_op(rewriter->graph, &spec, &scaled));
    TRY(node_set_input(rewriter->graph, use.node, use.index, scaled));
    return release_value(rewriter, scores, scaled->producer);
}

/* PyTorch writes Where(IsNaN(weights), 0, weights), for queries whose keys are all masked. */
static restride_status absorb_nan_guard(struct rewriter *rewriter, struct node *where)
{
    if (where->op != OP_WHERE)
        return RESTRIDE_OK;
    struct value *weights = where->inputs[2];
    struct node *softmax = producer_if(weights, OP_SOFTMAX);
    const struct node *test = private_producer_if(where->inputs[0], OP_IS_NAN);
    if (!softmax || !test || test->inputs[0] != weights || weights->use_count != 2 || weights->output_count ||
        !is_scalar_equal_to(where->inputs[1], 0) || !same_shape(weights, where->outputs[0]))
        return RESTRIDE_OK;
    TRY(node_set_attr(rewriter->graph, softmax, &(restride_attr)INT_ATTR("nan_to_zero", 1)));
    return replace_value(rewriter, where->outputs[0], weights);
}

restride_status hoist_attention_scales(struct rewriter *rewriter)
{
    TRY(rewrite_each_node(rewriter, absorb_nan_guard));
    return rewrite_each_node(rewriter, hoist);
}
