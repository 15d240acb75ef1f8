/* Operators on the numbers of classes: one-hot codes and the losses. */
#include "frontend/onnx/node.h"

#include <string.h>

enum { SINGLE_AXIS_HARDMAX_OPSET = 13, NEGATIVE_CLASSES_OPSET = 11 };

static restride_status import_one_hot(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    int axis;
    TRY(require_input_rank(node, 0, 0, RESTRIDE_MAX_RANK - 1));
    TRY(take_axis(node, -1, node->inputs[0]->tensor.shape.rank + 1, &axis));
    const bool wraps = node->importer->opset >= NEGATIVE_CLASSES_OPSET;
    struct value *depth = BUILD(builder, OP_SQUEEZE, node->inputs[1]);
    struct value *is_hot = build_one_hot(builder, node->inputs[0], depth, axis, wraps);
    struct value *off = build_slice(builder, node->inputs[2], 0, 0, 1, 1);
    return set_result(node, BUILD(builder, OP_WHERE, is_hot, build_slice(builder, node->inputs[2], 0, 1, 2, 1), off));
}

static struct value *first_maximum(struct builder *builder, struct value *x, int axis)
{
    struct value *best = build_op(
        builder, &(struct node_spec){
                     .op = OP_ARG_MAX, SPEC_INPUTS(x), SPEC_ATTRS(INT_ATTR("axis", axis), INT_ATTR("keepdims", 0))});
    return build_one_hot(builder, best, build_size(builder, x, axis), axis, false);
}

/* Before opset 13, it ran over all the axes from `axis` on, as one. */
static restride_status import_hardmax(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct value *x = node->inputs[0];
    const bool flattens = node->importer->opset < SINGLE_AXIS_HARDMAX_OPSET;
    int rank;
    int axis;
    TRY(known_rank(x, &rank));
    TRY(take_axis(node, flattens ? 1 : -1, rank, &axis));
    if (!flattens)
        return set_narrowed_result(node, first_maximum(builder, x, axis));
    struct value *rows = first_maximum(builder, BUILD_ALONG(builder, OP_FLATTEN, axis, x), 1);
    return set_narrowed_result(node, build_reshape(builder, rows, BUILD(builder, OP_SHAPE, x)));
}

static restride_status reduce_losses(struct onnx_node *node, struct value *losses, struct value *weights)
{
    struct builder *builder = node->builder;
    const char *reduction = take_text(node, "reduction", "mean");
    if (strcmp(reduction, "none") == 0)
        return set_narrowed_result(node, losses);
    struct value *sum = reduce_to_scalar(builder, OP_REDUCE_SUM, losses);
    if (strcmp(reduction, "sum") == 0)
        return set_narrowed_result(node, sum);
    if (strcmp(reduction, "mean") != 0)
        return INVALID_MODEL("the attribute reduction cannot be \"%s\"", reduction);
    return set_narrowed_result(node, BUILD(builder, OP_DIV, sum, reduce_to_scalar(builder, OP_REDUCE_SUM, weights)));
}

static restride_status import_loss_of(struct onnx_node *node, struct value *log_probabilities)
{
    struct builder *builder = node->builder;
    struct value *classes = build_cast(builder, node->inputs[1], RESTRIDE_INT64);
    struct value *is_ignored = NULL;
    restride_attr ignored;
    if (take_attr(node, "ignore_index", RESTRIDE_ATTR_INT, &ignored)) {
        is_ignored = BUILD(builder, OP_EQUAL, classes, build_attr_value(builder, &ignored));
        classes = BUILD(builder, OP_WHERE, is_ignored, build_scalar_like(builder, classes, 0), classes);
    }
    struct value *axis = build_int(builder, 1);
    struct value *picked =
        BUILD_ALONG(builder, OP_GATHER_ELEMENTS, 1, log_probabilities, BUILD(builder, OP_UNSQUEEZE, classes, axis));
    struct value *losses = BUILD(builder, OP_NEG, BUILD(builder, OP_SQUEEZE, picked, axis));
    struct value *weights = widened(builder, input_or_null(node, 2));
    if (weights) {
        weights = BUILD(builder, OP_GATHER, weights, classes);
        losses = BUILD(builder, OP_MUL, losses, weights);
    } else {
        struct value *one = build_scalar_like(builder, losses, 1);
        weights = BUILD(builder, OP_EXPAND, one, BUILD(builder, OP_SHAPE, classes));
    }
    if (is_ignored) {
        struct value *zero = build_scalar_like(builder, losses, 0);
        losses = BUILD(builder, OP_WHERE, is_ignored, zero, losses);
        weights = BUILD(builder, OP_WHERE, is_ignored, zero, weights);
    }
    return reduce_losses(node, losses, weights);
}

static restride_status import_likelihood_loss(struct onnx_node *node)
{
    return import_loss_of(node, widened(node->builder, node->inputs[0]));
}

static restride_status import_cross_entropy(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct value *logarithms = BUILD_ALONG(builder, OP_LOG_SOFTMAX, 1, widened(builder, node->inputs[0]));
    if (output_is_wanted(node, 1))
        node->outputs[1] = build_cast(builder, logarithms, node->inputs[0]->tensor.type);
    return import_loss_of(node, logarithms);
}

const struct onnx_op onnx_class_ops[] = {
    {"OneHot", import_one_hot, OP_WHERE, 3, 3},
    {"Hardmax", import_hardmax, OP_ARG_MAX, 1, 1},
    {"NegativeLogLikelihoodLoss", import_likelihood_loss, OP_GATHER_ELEMENTS, 2, 3},
    {"SoftmaxCrossEntropyLoss", import_cross_entropy, OP_LOG_SOFTMAX, 2, 3},
    {NULL},
};
