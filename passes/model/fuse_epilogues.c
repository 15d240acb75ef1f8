/* A bias, a residual and an activation after a Conv or a MatMul become part of it. */
#include "ir/semantics/activation.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"

#include <math.h>

/* The Conv or MatMul that gives a private value, if its epilogue has not ended with an activation; or NULL. */
static struct node *open_producer(const struct value *value)
{
    struct node *node = is_private(value) && is_float32(value) ? value->producer : NULL;
    return node && op_has(node->op, TRAIT_HAS_EPILOGUE) && !has_activation(node) ? node : NULL;
}

static bool match_bound(const struct value *bound, float fallback, float *limit)
{
    double scalar = fallback;
    if (bound && !match_scalar(bound, &scalar))
        return false;
    *limit = (float)scalar;
    return !isnan(scalar);
}

static struct activation activation_of(const struct node *node)
{
    const enum activation_kind kind = op_def(node->op)->activation;
    if (kind == ACTIVATION_NONE)
        return (struct activation){ACTIVATION_NONE};
    struct activation activation = activation_of_operator(kind, node->attrs);
    const bool is_fusable = kind != ACTIVATION_CLIP ||
                            (match_bound(node_input(node, 1), -INFINITY, &activation.alpha) &&
                             match_bound(node_input(node, 2), INFINITY, &activation.beta) &&
                             activation.alpha <= activation.beta && same_shape(node->inputs[0], node->outputs[0]));
    return is_fusable ? activation : (struct activation){ACTIVATION_NONE};
}

static restride_status fuse_activation(struct rewriter *rewriter, struct node *node)
{
    const struct activation activation = activation_of(node);
    struct node *producer = activation.kind == ACTIVATION_NONE ? NULL : open_producer(node->inputs[0]);
    if (!producer)
        return RESTRIDE_OK;
    struct graph *graph = rewriter->graph;
    TRY(node_set_attr(graph, producer, &(restride_attr)TEXT_ATTR("activation", activation_names[activation.kind])));
    if (activation.alpha != attr_float(producer->attrs, "activation_alpha"))
        TRY(node_set_attr(graph, producer, &(restride_attr)FLOAT_ATTR("activation_alpha", activation.alpha)));
    if (activation.beta != attr_float(producer->attrs, "activation_beta"))
        TRY(node_set_attr(graph, producer, &(restride_attr)FLOAT_ATTR("activation_beta", activation.beta)));
    return replace_value(rewriter, node->outputs[0], producer->outputs[0]);
}

/* The axis of the output that the bias runs along, or -1. The weights vouch for its size. */
static int bias_axis(const struct node *node)
{
    const restride_shape *shape = shape_of(node->outputs[0]);
    const int axis = node->op == OP_CONV || node->op == OP_QUANTIZED_CONV ? 1 : shape->rank - 1;
    return shape_of(node->inputs[1])->rank >= 2 && axis >= 0 && axis < shape->rank && shape->dims[axis] > 0 ? axis : -1;
}

static bool can_be_bias(const struct node *node, const struct value *addend)
{
    const int axis = bias_axis(node);
    if (axis < 0 || !is_constant_along(addend, shape_of(node->outputs[0]), axis))
        return false;
    /* A scalar is spread out only to a length that real weights have, and not to any that a file states. */
    double scalar;
    const bool has_its_length =
        !match_scalar(addend, &scalar) || (is_constant(node->inputs[1]) && node->inputs[1]->constant->bytes);
    return has_its_length && (!node_input(node, 2) || is_constant(node->inputs[2]));
}

static restride_status add_to_bias(struct rewriter *rewriter, struct node *node, struct value *addend)
{
    const int64_t count = shape_of(node->outputs[0])->dims[bias_axis(node)];
    const restride_shape shape = {1, {count}};
    struct value *bias = node_input(node, 2);
    if (!bias && addend->constant->bytes == (size_t)count * sizeof(float)) {
        TRY(reshaped_constant(rewriter, addend, &shape, &bias));
        return replace_input(rewriter, node, 2, bias);
    }
    double *sums;
    TRY_NEW(sums, &rewriter->scratch, (size_t)count);
    TRY(value_load(addend));
    if (bias)
        TRY(value_load(bias));
    for (int64_t i = 0; i < count; i++)
        sums[i] = constant_along(addend, i) + (bias ? constant_along(bias, i) : 0);
    TRY(constant_of_doubles(rewriter, addend->name, RESTRIDE_FLOAT32, &shape, sums, &bias));
    return replace_input(rewriter, node, 2, bias);
}

static size_t position_of(const size_t *positions, const struct value *value)
{
    return value->producer ? positions[value->producer->id] : 0;
}

static restride_status fuse_addend(struct rewriter *rewriter, size_t *positions, struct node *add, size_t side)
{
    struct node *producer = open_producer(add->inputs[side]);
    struct value *addend = add->inputs[1 - side];
    if (!producer)
        return RESTRIDE_OK;
    if (can_be_bias(producer, addend)) {
        TRY(add_to_bias(rewriter, producer, addend));
    } else if (!has_residual(producer) && same_shape(addend, producer->outputs[0])) {
        if (position_of(positions, addend) > positions[producer->id]) {
            graph_move_node(rewriter->graph, producer, add);
            positions[producer->id] = positions[add->id];
        }
        TRY(node_set_input(rewriter->graph, producer, 3, addend));
    } else {
        return RESTRIDE_OK;
    }
    return replace_value(rewriter, add->outputs[0], producer->outputs[0]);
}

/* The later operand is tried first, since it need not move. */
static restride_status fuse_add(struct rewriter *rewriter, size_t *positions, struct node *add)
{
    const size_t later = position_of(positions, add->inputs[1]) > position_of(positions, add->inputs[0]);
    TRY(fuse_addend(rewriter, positions, add, later));
    return add->is_removed ? RESTRIDE_OK : fuse_addend(rewriter, positions, add, 1 - later);
}

restride_status fuse_epilogues(struct rewriter *rewriter)
{
    size_t *positions;
    TRY_NEW(positions, &rewriter->scratch, rewriter->graph->node_id_limit);
    size_t position = 0;
    FOR_EACH_NODE (node, rewriter->graph) {
        positions[node->id] = ++position;
        TRY(node->op == OP_ADD ? fuse_add(rewriter, positions, node) : fuse_activation(rewriter, node));
    }
    return RESTRIDE_OK;
}
