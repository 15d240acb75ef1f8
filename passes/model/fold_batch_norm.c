/* BatchNormalization with constant parameters scales and shifts each channel, and so do Mul, Div, Add and Sub by a
 * constant for each channel. After a convolution a chain of them goes into the weights and the bias. Elsewhere
 * BatchNormalization becomes Mul and Add, which fuse with their neighbours. */
#include "ir/tensor/shape.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"

#include <math.h>

/* x * scales[channel] + shifts[channel] */
struct affine {
    int64_t channels;
    double *scales, *shifts;
};

static restride_status affine_identity(struct rewriter *rewriter, int64_t channels, struct affine *affine)
{
    affine->channels = channels;
    TRY_NEW(affine->scales, &rewriter->scratch, (size_t)channels);
    TRY_NEW(affine->shifts, &rewriter->scratch, (size_t)channels);
    for (int64_t c = 0; c < channels; c++)
        affine->scales[c] = 1;
    return RESTRIDE_OK;
}

static bool is_constant_batch_norm(const struct node *node)
{
    if (node->op != OP_BATCH_NORM || shape_of(node->inputs[0])->rank < 2)
        return false;
    for (size_t i = 1; i < node->input_count; i++)
        if (!is_constant(node->inputs[i]) ||
            shape_count(shape_of(node->inputs[i])) != shape_of(node->inputs[0])->dims[1])
            return false;
    return true;
}

static bool is_affine_in(const struct node *node, const struct value *x)
{
    if (node->op == OP_BATCH_NORM)
        return node->inputs[0] == x && is_constant_batch_norm(node);
    const bool is_affine = node->op == OP_MUL || node->op == OP_ADD ||
                           ((node->op == OP_DIV || node->op == OP_SUB) && node->inputs[0] == x);
    return is_affine && is_constant_along(other_operand(node, x), shape_of(x), 1);
}

struct channel_step {
    double scale, shift;
};

static struct channel_step step_of(const struct node *node, const struct value *x, float epsilon, int64_t channel)
{
    if (node->op == OP_BATCH_NORM) {
        const double scale =
            constant_along(node->inputs[1], channel) / sqrt(constant_along(node->inputs[4], channel) + epsilon);
        return (struct channel_step){scale, constant_along(node->inputs[2], channel) -
                                                scale * constant_along(node->inputs[3], channel)};
    }
    const double operand = constant_along(other_operand(node, x), channel);
    if (node->op == OP_MUL || node->op == OP_DIV)
        return (struct channel_step){node->op == OP_MUL ? operand : 1 / operand, 0};
    return (struct channel_step){1, node->op == OP_ADD ? operand : -operand};
}

/* Sets `after` to the node applied to `before`. Infinities would give NaNs in other places than the model does. */
static restride_status apply_node(const struct node *node, const struct value *x, const struct affine *before,
                                  const struct affine *after, bool *is_finite)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] != x)
            TRY(value_load(node->inputs[i]));
    const float epsilon = attr_float_or(node->attrs, "epsilon", 0);
    *is_finite = true;
    for (int64_t c = 0; c < before->channels; c++) {
        const struct channel_step step = step_of(node, x, epsilon, c);
        after->scales[c] = before->scales[c] * step.scale;
        after->shifts[c] = before->shifts[c] * step.scale + step.shift;
        *is_finite = *is_finite && isfinite((float)after->scales[c]) && isfinite((float)after->shifts[c]);
    }
    return RESTRIDE_OK;
}

static bool any_differs(const double *numbers, int64_t count, double neutral)
{
    for (int64_t i = 0; i < count; i++)
        if (numbers[i] != neutral)
            return true;
    return false;
}

static restride_status scale_weights(struct rewriter *rewriter, struct node *conv, const struct affine *affine)
{
    const struct value *old = conv->inputs[1];
    const restride_shape *shape = shape_of(old);
    struct value *scaled;
    TRY(graph_add_constant(rewriter->graph, old->name, RESTRIDE_FLOAT32, shape, NULL, &scaled));
    float *weight = scaled->tensor.data;
    TRY_IN(constant_read(old->constant, 0, old->constant->bytes, weight), "constant \"%s\"", old->name);
    /* Conv's weights are [outputs, inputs of a group, ...], and ConvTranspose's [inputs, outputs of a group, ...]. */
    const bool is_transposed = conv->op == OP_CONV_TRANSPOSE;
    const int64_t columns = is_transposed ? shape->dims[1] : 1;
    const int64_t rows_per_group = is_transposed ? shape->dims[0] / attr_int(conv->attrs, "group") : 1;
    const int64_t run = shape_product(shape, is_transposed ? 2 : 1, shape->rank);
    for (int64_t row = 0; row < shape->dims[0]; row++)
        for (int64_t column = 0; column < columns; column++) {
            const double scale = affine->scales[row / rows_per_group * columns + column];
            for (int64_t i = 0; i < run; i++, weight++)
                *weight = (float)(*weight * scale);
        }
    return replace_input(rewriter, conv, 1, scaled);
}

static bool has_foldable_parameters(const struct node *conv)
{
    return (conv->op == OP_CONV || conv->op == OP_CONV_TRANSPOSE) && is_float32(conv->outputs[0]) &&
           is_constant(conv->inputs[1]) && conv->inputs[1]->constant->bytes &&
           (!node_input(conv, 2) || is_constant(conv->inputs[2])) && !has_residual(conv) && !has_activation(conv) &&
           shape_of(conv->outputs[0])->rank >= 2 && shape_of(conv->outputs[0])->dims[1] > 0;
}

static bool goes_on_to_affine(const struct value *value)
{
    return is_private(value) && is_affine_in(value->uses->node, value);
}

static restride_status fold_into_conv(struct rewriter *rewriter, struct node *conv)
{
    struct value *last = conv->outputs[0];
    if (!has_foldable_parameters(conv) || !goes_on_to_affine(last))
        return RESTRIDE_OK;
    const int64_t channels = shape_of(last)->dims[1];
    struct affine affine;
    struct affine next;
    TRY(affine_identity(rewriter, channels, &affine));
    TRY(affine_identity(rewriter, channels, &next));
    struct value *bias = node_input(conv, 2);
    if (bias)
        TRY(value_load(bias));
    for (int64_t c = 0; bias && c < channels; c++)
        affine.shifts[c] = constant_along(bias, c);
    while (goes_on_to_affine(last)) {
        bool is_finite;
        TRY(apply_node(last->uses->node, last, &affine, &next, &is_finite));
        if (!is_finite)
            break;
        const struct affine spare = affine;
        affine = next;
        next = spare;
        last = last->uses->node->outputs[0];
    }
    if (last == conv->outputs[0])
        return RESTRIDE_OK;
    if (any_differs(affine.scales, channels, 1))
        TRY(scale_weights(rewriter, conv, &affine));
    if (bias || any_differs(affine.shifts, channels, 0)) {
        const restride_shape shape = {1, {channels}};
        TRY(constant_of_doubles(rewriter, bias ? bias->name : "bias", RESTRIDE_FLOAT32, &shape, affine.shifts, &bias));
        TRY(replace_input(rewriter, conv, 2, bias));
    }
    return replace_value(rewriter, last, conv->outputs[0]);
}

static restride_status expand_batch_norm(struct rewriter *rewriter, struct node *node)
{
    struct value *x = node->inputs[0];
    const restride_type type = x->tensor.type;
    /* In 16 bits, rounding the product would lose too much. */
    if (type != RESTRIDE_FLOAT32 && type != RESTRIDE_FLOAT64)
        return RESTRIDE_OK;
    restride_shape shape = {.rank = shape_of(x)->rank - 1};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis ? 1 : shape_of(x)->dims[1];
    struct affine affine;
    bool is_finite;
    TRY(affine_identity(rewriter, shape.dims[0], &affine));
    TRY(apply_node(node, x, &affine, &affine, &is_finite));
    if (!is_finite)
        return RESTRIDE_OK;
    struct value *scales;
    struct value *shifts;
    struct value *scaled;
    TRY(constant_of_doubles(rewriter, node->inputs[1]->name, type, &shape, affine.scales, &scales));
    TRY(constant_of_doubles(rewriter, node->inputs[2]->name, type, &shape, affine.shifts, &shifts));
    TRY(insert_op(rewriter, node, (struct node_spec){.op = OP_MUL, SPEC_INPUTS(x, scales)}, &scaled));
    return replace_node(rewriter, node, (struct node_spec){.op = OP_ADD, SPEC_INPUTS(scaled, shifts)});
}

static restride_status fold(struct rewriter *rewriter, struct node *node)
{
    return is_constant_batch_norm(node) ? expand_batch_norm(rewriter, node) : fold_into_conv(rewriter, node);
}

restride_status fold_batch_norm(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, fold);
}
