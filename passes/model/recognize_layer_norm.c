/* (x - mean) / sqrt(mean((x - mean)^2) + epsilon), over the last axes, becomes LayerNormalization. It also takes in a
 * scale and a bias after it, if they have one element for each position along those axes. One over the channels
 * is done between two Transposes, which are views where the channels lie last. Without the mean and the bias it is
 * RMSNormalization. */
#include "ir/tensor/shape.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"
#include "passes/model/permutation.h"

#include <string.h>

struct layer_norm {
    struct value *x;
    double epsilon;
    restride_shape normalized; /* the last dims of x, or its channels */
    bool is_over_channels, centres;
};

/* For a private mean that keeps its dims, its input. */
static struct value *match_mean(const struct value *value, unsigned *axes)
{
    const struct node *mean = private_producer_if(value, OP_REDUCE_MEAN);
    return match_reduced_axes(mean, axes) && attr_int(mean->attrs, "keepdims") ? mean->inputs[0] : NULL;
}

/* How often a private square of `base` uses it, or 0 if it is none. */
static size_t uses_in_square(const struct value *square, const struct value *base)
{
    const struct node *power = private_producer_if(square, OP_POW);
    const struct node *product = private_producer_if(square, OP_MUL);
    if (!same_shape(square, base))
        return 0;
    if (power)
        return power->inputs[0] == base && is_scalar_equal_to(power->inputs[1], 2);
    return product && product->inputs[0] == base && product->inputs[1] == base ? 2 : 0;
}

static bool match_last_axes(const restride_shape *shape, unsigned axes, restride_shape *last)
{
    const int count = __builtin_popcount(axes);
    const int first = shape->rank - count;
    if (!count || axes != ((1U << count) - 1) << first)
        return false;
    *last = (restride_shape){.rank = count};
    memcpy(last->dims, shape->dims + first, (size_t)count * sizeof *last->dims);
    size_t bytes;
    return shape_is_static(last) && shape_bytes(last, RESTRIDE_FLOAT32, &bytes) == RESTRIDE_OK && bytes > 0;
}

static bool match_normalized_axes(unsigned axes, struct layer_norm *norm)
{
    const restride_shape *shape = shape_of(norm->x);
    norm->is_over_channels = axes == 1U << 1 && shape->rank > 2;
    const restride_shape up_to_channels = {2, {shape->dims[0], shape->dims[1]}};
    return match_last_axes(norm->is_over_channels ? &up_to_channels : shape, axes, &norm->normalized);
}

static bool match_quotient(struct value *centred, const struct value *deviation, struct layer_norm *norm)
{
    const struct node *root = private_producer_if(deviation, OP_SQRT);
    if (!root || !is_float32(centred))
        return false;
    const struct value *variance = operand_beside_scalar(private_producer_if(root->inputs[0], OP_ADD), &norm->epsilon);
    unsigned axes;
    unsigned mean_axes;
    const size_t uses = uses_in_square(match_mean(variance, &axes), centred);
    if (!uses || !(norm->epsilon >= 0))
        return false;
    const struct node *difference = producer_if(centred, OP_SUB);
    const bool is_centred = difference && match_mean(difference->inputs[1], &mean_axes) == difference->inputs[0];
    if (is_centred != norm->centres ||
        (is_centred && (mean_axes != axes || centred->output_count || centred->use_count != uses + 1)))
        return false;
    norm->x = is_centred ? difference->inputs[0] : centred;
    return match_normalized_axes(axes, norm) && (norm->centres || !norm->is_over_channels);
}

/* For a private 1 / x, the x. */
static struct value *match_reciprocal(const struct value *value)
{
    const struct node *reciprocal = private_producer_if(value, OP_RECIPROCAL);
    const struct node *quotient = private_producer_if(value, OP_DIV);
    if (reciprocal)
        return reciprocal->inputs[0];
    return quotient && is_scalar_equal_to(quotient->inputs[0], 1) ? quotient->inputs[1] : NULL;
}

static bool match_normalization(const struct node *node, struct layer_norm *norm)
{
    if (node->op == OP_DIV)
        return match_quotient(node->inputs[0], node->inputs[1], norm);
    return node->op == OP_MUL && (match_quotient(node->inputs[0], match_reciprocal(node->inputs[1]), norm) ||
                                  match_quotient(node->inputs[1], match_reciprocal(node->inputs[0]), norm));
}

static bool is_parameter(const struct value *value, const struct layer_norm *norm)
{
    const restride_shape *last = &norm->normalized;
    if (norm->is_over_channels)
        return is_constant_along(value, shape_of(norm->x), 1) && shape_count(shape_of(value)) == last->dims[0];
    if (!is_constant(value) || shape_of(value)->rank < last->rank || shape_of(value)->rank > shape_of(norm->x)->rank)
        return false;
    const int64_t *last_dims = shape_of(value)->dims + (shape_of(value)->rank - last->rank);
    return shape_count(shape_of(value)) == shape_count(last) &&
           memcmp(last_dims, last->dims, (size_t)last->rank * sizeof *last_dims) == 0;
}

/* If `*last` goes on to `op` with a parameter, gives that and steps on. */
static restride_status take_parameter(struct rewriter *rewriter, const struct layer_norm *norm, enum op op,
                                      struct node **last, struct value **parameter)
{
    struct node *next = private_consumer_if((*last)->outputs[0], op);
    struct value *operand = other_operand(next, (*last)->outputs[0]);
    *parameter = NULL;
    if (!is_parameter(operand, norm))
        return RESTRIDE_OK;
    *last = next;
    return reshaped_constant(rewriter, operand, &norm->normalized, parameter);
}

static restride_status add_ones(struct graph *graph, const restride_shape *shape, struct value **ones)
{
    TRY(graph_add_constant(graph, "ones", RESTRIDE_FLOAT32, shape, NULL, ones));
    float *elements = (*ones)->tensor.data;
    const int64_t count = shape_count(shape);
    for (int64_t i = 0; i < count; i++)
        elements[i] = 1;
    return RESTRIDE_OK;
}

static restride_status replace_over_channels(struct rewriter *rewriter, struct node *node, struct node_spec spec)
{
    struct permutation to_last = permutation_identity(shape_of(spec.inputs[0])->rank);
    for (int axis = 1; axis < to_last.rank; axis++)
        to_last.axes[axis] = axis + 1 < to_last.rank ? axis + 1 : 1;
    const struct permutation back = permutation_inverse(&to_last);
    struct value *inputs[] = {NULL, spec.inputs[1], spec.inputs[2]};
    struct value *result;
    TRY(insert_transpose(rewriter, node, spec.inputs[0], &to_last, &inputs[0]));
    spec.inputs = inputs;
    TRY(insert_op(rewriter, node, spec, &result));
    return replace_node(rewriter, node,
                        (struct node_spec){.op = OP_TRANSPOSE,
                                           SPEC_INPUTS(result),
                                           SPEC_ATTRS(INTS_ATTR("perm", back.axes, (size_t)back.rank))});
}

static restride_status recognize(struct rewriter *rewriter, struct node *node, bool centres)
{
    /* Only dims in the file speak for the size of a scale that has to be made up. */
    const int64_t most_ones = 1 << 20;
    struct layer_norm norm = {.centres = centres};
    if (!match_normalization(node, &norm) || !same_shape(norm.x, node->outputs[0]))
        return RESTRIDE_OK;
    struct value *scale;
    struct value *bias = NULL;
    TRY(take_parameter(rewriter, &norm, OP_MUL, &node, &scale));
    if (!scale && (norm.is_over_channels || shape_count(&norm.normalized) > most_ones))
        return RESTRIDE_OK;
    if (!scale)
        TRY(add_ones(rewriter->graph, &norm.normalized, &scale));
    if (centres)
        TRY(take_parameter(rewriter, &norm, OP_ADD, &node, &bias));
    const struct node_spec spec = {
        .op = centres ? OP_LAYER_NORM : OP_RMS_NORM,
        .inputs = (struct value *const[]){norm.x, scale, bias},
        .input_count = centres ? 3 : 2,
        SPEC_ATTRS(INT_ATTR("axis", -norm.normalized.rank), FLOAT_ATTR("epsilon", (float)norm.epsilon))};
    return norm.is_over_channels ? replace_over_channels(rewriter, node, spec) : replace_node(rewriter, node, spec);
}

static restride_status recognize_centred(struct rewriter *rewriter, struct node *node)
{
    return recognize(rewriter, node, true);
}

static restride_status recognize_uncentred(struct rewriter *rewriter, struct node *node)
{
    return recognize(rewriter, node, false);
}

restride_status recognize_layer_norm(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, recognize_centred);
}

restride_status recognize_rms_norm(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, recognize_uncentred);
}
