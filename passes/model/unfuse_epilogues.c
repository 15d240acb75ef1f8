/* Gives the residual and the activation of a Conv or a MatMul, and the guard of a Softmax, nodes of their own, as other
 * formats have them. */
#include "ir/semantics/activation.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"

static enum op op_of_activation(enum activation_kind kind)
{
    enum op op = 0;
    while (op_def(op)->activation != (kind == ACTIVATION_GELU_TANH ? ACTIVATION_GELU : kind))
        op++;
    return op;
}

static restride_status apply_activation(struct rewriter *rewriter, struct node *place, struct activation activation,
                                        struct value **value)
{
    const enum op op = op_of_activation(activation.kind);
    restride_attr parameters[] = {FLOAT_ATTR("alpha", activation.alpha), FLOAT_ATTR("beta", activation.beta)};
    struct value *inputs[3] = {*value};
    if (op == OP_GELU)
        parameters[0] = (restride_attr)TEXT_ATTR("approximate", activation.kind == ACTIVATION_GELU ? "none" : "tanh");
    if (activation.kind == ACTIVATION_CLIP) {
        TRY(graph_add_scalar(rewriter->graph, (*value)->tensor.type, activation.alpha, &inputs[1]));
        TRY(graph_add_scalar(rewriter->graph, (*value)->tensor.type, activation.beta, &inputs[2]));
    }
    const struct node_spec spec = {.op = op,
                                   .inputs = inputs,
                                   .input_count = inputs[1] ? 3 : 1,
                                   .attrs = parameters,
                                   .attr_count = op_def(op)->attr_count};
    return insert_op(rewriter, place, spec, value);
}

static restride_status unfuse_nan_guard(struct rewriter *rewriter, struct node *softmax)
{
    const struct node_spec bare = {.op = OP_SOFTMAX,
                                   SPEC_INPUTS(softmax->inputs[0]),
                                   SPEC_ATTRS(INT_ATTR("axis", attr_int(softmax->attrs, "axis")))};
    struct value *weights;
    struct value *is_nan;
    struct value *zero;
    TRY(insert_op(rewriter, softmax, bare, &weights));
    TRY(insert_op(rewriter, softmax, (struct node_spec){.op = OP_IS_NAN, SPEC_INPUTS(weights)}, &is_nan));
    TRY(graph_add_scalar(rewriter->graph, weights->tensor.type, 0, &zero));
    return replace_node(rewriter, softmax, (struct node_spec){.op = OP_WHERE, SPEC_INPUTS(is_nan, zero, weights)});
}

static restride_status unfuse(struct rewriter *rewriter, struct node *node)
{
    if (node->op == OP_SOFTMAX && attr_int(node->attrs, "nan_to_zero"))
        return unfuse_nan_guard(rewriter, node);
    if (!op_has(node->op, TRAIT_HAS_EPILOGUE) || !(has_residual(node) || has_activation(node)))
        return RESTRIDE_OK;
    struct value **inputs;
    TRY_ALLOC(inputs = arena_copy(&rewriter->scratch, node->inputs, node->input_count, sizeof *inputs));
    if (has_residual(node))
        inputs[3] = NULL;
    const struct node_spec bare = {.op = node->op,
                                   .inputs = inputs,
                                   .input_count = node->input_count,
                                   .attrs = node->attrs.items,
                                   .attr_count = node->attrs.count};
    const restride_attr cleared[] = {TEXT_ATTR("activation", "none"), FLOAT_ATTR("activation_alpha", 0),
                                     FLOAT_ATTR("activation_beta", 0)};
    struct value *result;
    TRY(insert_op(rewriter, node, bare, &result));
    for (size_t i = 0; i < COUNT_OF(cleared); i++)
        TRY(node_set_attr(rewriter->graph, result->producer, &cleared[i]));
    if (has_residual(node))
        TRY(insert_op(rewriter, node, (struct node_spec){.op = OP_ADD, SPEC_INPUTS(result, node->inputs[3])}, &result));
    if (has_activation(node))
        TRY(apply_activation(rewriter, node, activation_from_attrs(node->attrs), &result));
    return replace_value(rewriter, node->outputs[0], result);
}

restride_status unfuse_epilogues(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, unfuse);
}
