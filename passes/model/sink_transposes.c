/* Moves Transposes down past the nodes that can work on any order of axes, until they meet their inverses. What
 * TensorFlow's exporters put around each Conv vanishes this way. */
#include "ir/ops/tensor.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"
#include "passes/model/permutation.h"

#include <string.h>

struct sinking {
    struct rewriter *rewriter;
    bool *reaches_transpose; /* by the id of a node from before the pass */
    size_t first_new_id;
    struct node **latest_transposes; /* by the id of a value from before the pass: its last Transpose so far */
    size_t first_new_value_id;
};

static bool commutes_with_transpose(const struct node *node)
{
    return op_has(node->op, TRAIT_ELEMENTWISE) || op_has(node->op, TRAIT_REDUCES) || node->op == OP_CONCAT ||
           node->op == OP_SPLIT || node->op == OP_PAD;
}

/* The inputs that hold data, as opposed to axes, pads or lengths. They come first. */
static size_t data_input_count(const struct node *node)
{
    return op_has(node->op, TRAIT_ELEMENTWISE) || node->op == OP_CONCAT ? node->input_count : 1;
}

/* The value in the order from before the permutation, if the graph has that already; or NULL. */
static struct value *existing_restored(const struct sinking *sinking, const struct value *value,
                                       const struct permutation *permutation)
{
    struct permutation found;
    if (match_transpose(value->producer, &found) && permutation_equal(&found, permutation))
        return value->producer->inputs[0];
    const struct node *transpose =
        value->id < sinking->first_new_value_id ? sinking->latest_transposes[value->id] : NULL;
    if (!transpose || transpose->is_removed || !match_transpose(transpose, &found))
        return NULL;
    found = permutation_inverse(&found);
    return permutation_equal(&found, permutation) ? transpose->outputs[0] : NULL;
}

/* Whether the input can be had in the order from before the Transpose, for little or nothing. */
static bool is_cheap_to_restore(const struct sinking *sinking, const struct node *node, const struct value *input,
                                const struct permutation *permutation)
{
    if (!input || existing_restored(sinking, input, permutation) || is_constant(input) || is_single(input))
        return true;
    if (node->op == OP_CONCAT || shape_of(input)->rank != permutation->rank)
        return false;
    for (int axis = 0; axis < permutation->rank; axis++)
        if (shape_of(input)->dims[axis] == 1 && shape_of(node->outputs[0])->dims[axis] != 1)
            return true;
    return false;
}

static bool can_sink(const struct sinking *sinking, const struct node *node, const struct permutation *permutation)
{
    unsigned axes;
    struct int_list pads;
    if (op_has(node->op, TRAIT_REDUCES))
        return match_reduced_axes(node, &axes) && axes;
    if (node->op == OP_PAD)
        return match_pads(node, &pads);
    for (size_t i = 0; i < data_input_count(node); i++)
        if (!is_cheap_to_restore(sinking, node, node->inputs[i], permutation))
            return false;
    return shape_of(node->outputs[0])->rank == permutation->rank;
}

/* The constant is first broadcast to the permutation's rank. */
static restride_status transposed_constant(struct rewriter *rewriter, struct value *constant,
                                           const struct permutation *permutation, struct value **transposed)
{
    const restride_shape *old = shape_of(constant);
    restride_shape shape = {.rank = permutation->rank};
    int64_t strides[RESTRIDE_MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++) {
        const int old_axis = (int)permutation->axes[axis] - (shape.rank - old->rank);
        shape.dims[axis] = old_axis < 0 ? 1 : old->dims[old_axis];
        strides[axis] = old_axis < 0 ? 0 : shape_product(old, old_axis + 1, old->rank);
    }
    TRY(value_load(constant));
    TRY(graph_add_constant(rewriter->graph, constant->name, constant->tensor.type, &shape, NULL, transposed));
    int64_t position = 0;
    int64_t index[RESTRIDE_MAX_RANK] = {0};
    for (bool more = shape_count(&shape) > 0; more; more = shape_next_index(&shape, index)) {
        int64_t offset = 0;
        for (int axis = 0; axis < shape.rank; axis++)
            offset += index[axis] * strides[axis];
        copy_elements(&(*transposed)->tensor, position++, &constant->tensor, offset, 1);
    }
    return RESTRIDE_OK;
}

static restride_status restore_input(const struct sinking *sinking, struct node *node, struct value *input,
                                     const struct permutation *permutation, struct value **restored)
{
    *restored = input;
    if (!input)
        return RESTRIDE_OK;
    struct value *existing = existing_restored(sinking, input, permutation);
    if (existing) {
        *restored = existing;
        return RESTRIDE_OK;
    }
    if (is_single(input))
        return RESTRIDE_OK;
    const struct permutation inverse = permutation_inverse(permutation);
    if (!is_constant(input))
        return insert_transpose(sinking->rewriter, node, input, &inverse, restored);
    return transposed_constant(sinking->rewriter, input, &inverse, restored);
}

/* Also gives the permutation that is left for the output. */
static restride_status restore_reduced_axes(struct graph *graph, const struct node *node,
                                            struct permutation *permutation, struct value **restored)
{
    unsigned reduced = 0;
    match_reduced_axes(node, &reduced);
    struct int_list axes = {0};
    unsigned restored_mask = 0;
    for (int axis = 0; axis < permutation->rank; axis++)
        restored_mask |= (reduced >> axis & 1) << permutation->axes[axis];
    struct permutation kept = {0};
    for (int axis = 0; axis < permutation->rank; axis++) {
        const int64_t source = permutation->axes[axis];
        if (restored_mask >> axis & 1)
            axes.items[axes.count++] = axis;
        if (!(reduced >> axis & 1))
            kept.axes[kept.rank++] = source - __builtin_popcount(restored_mask & ((1U << source) - 1));
    }
    if (!attr_int(node->attrs, "keepdims"))
        *permutation = kept;
    return graph_add_ints(graph, axes.items, axes.count, restored);
}

static restride_status restore_pads(struct graph *graph, const struct node *pad, const struct permutation *permutation,
                                    struct value **restored)
{
    struct int_list pads = {0};
    match_pads(pad, &pads);
    int64_t amounts[2 * RESTRIDE_MAX_RANK];
    const int rank = permutation->rank;
    for (int axis = 0; axis < rank; axis++) {
        amounts[permutation->axes[axis]] = pads.items[axis];
        amounts[rank + permutation->axes[axis]] = pads.items[rank + axis];
    }
    return graph_add_ints(graph, amounts, 2 * (size_t)rank, restored);
}

/* Adds the node's twin that works in the order from before the Transpose. */
static restride_status add_restored_node(const struct sinking *sinking, struct node *node,
                                         struct permutation *permutation, struct node **twin)
{
    struct rewriter *rewriter = sinking->rewriter;
    struct value **inputs;
    restride_attr *attrs;
    TRY_NEW(inputs, &rewriter->scratch, node->input_count + 1);
    TRY_NEW(attrs, &rewriter->scratch, node->attrs.count + 1);
    memcpy(inputs, node->inputs, node->input_count * sizeof *inputs);
    memcpy(attrs, node->attrs.items, node->attrs.count * sizeof *attrs);
    struct node_spec spec = {.op = node->op,
                             .inputs = inputs,
                             .input_count = node->input_count + 1,
                             .attrs = attrs,
                             .attr_count = node->attrs.count,
                             .output_count = node->output_count,
                             .like = node,
                             .before = node};
    for (size_t i = 0; i < data_input_count(node); i++)
        TRY(restore_input(sinking, node, node->inputs[i], permutation, &inputs[i]));
    if (op_has(node->op, TRAIT_REDUCES)) {
        TRY(restore_reduced_axes(rewriter->graph, node, permutation, &inputs[1]));
    } else if (node->op == OP_PAD) {
        TRY(restore_pads(rewriter->graph, node, permutation, &inputs[1]));
        spec.input_count = 3;
    } else if (node->op == OP_CONCAT || node->op == OP_SPLIT) {
        const int64_t axis = permutation->axes[attr_axis(node->attrs, "axis", permutation->rank)];
        attrs[spec.attr_count++] = (restride_attr)INT_ATTR("axis", axis);
    }
    return graph_add_node(rewriter->graph, &spec, twin);
}

static restride_status sink_past(const struct sinking *sinking, struct node *node, struct permutation permutation)
{
    struct rewriter *rewriter = sinking->rewriter;
    struct node *twin;
    TRY(add_restored_node(sinking, node, &permutation, &twin));
    for (size_t i = 0; i < node->output_count; i++) {
        if (!value_is_used(node->outputs[i]))
            continue;
        struct value *transposed;
        TRY(insert_transpose(rewriter, node, twin->outputs[i], &permutation, &transposed));
        TRY(replace_value(rewriter, node->outputs[i], transposed));
    }
    return RESTRIDE_OK;
}

static bool slides_a_window(const struct node *node)
{
    return node->op == OP_CONV || node->op == OP_CONV_TRANSPOSE || node->op == OP_MAX_POOL ||
           node->op == OP_AVERAGE_POOL;
}

static restride_status find_paths_to_transposes(struct sinking *sinking)
{
    const struct graph *graph = sinking->rewriter->graph;
    TRY_NEW(sinking->reaches_transpose, &sinking->rewriter->scratch, graph->node_id_limit);
    for (const struct node *node = graph->last; node; node = node->previous) {
        const bool passes_on = commutes_with_transpose(node) && sinking->reaches_transpose[node->id];
        if (node->op != OP_TRANSPOSE && !passes_on)
            continue;
        for (size_t i = 0; i < data_input_count(node); i++)
            if (node->inputs[i] && node->inputs[i]->producer)
                sinking->reaches_transpose[node->inputs[i]->producer->id] = true;
    }
    return RESTRIDE_OK;
}

/* With no Transpose ahead to cancel, it still pays to keep the nodes after a Conv next to it, where they can fuse. */
static bool is_worth_sinking(const struct sinking *sinking, const struct node *node, const struct node *transpose)
{
    const struct node *source = transpose->inputs[0]->producer;
    const bool continues_a_chain = source && (slides_a_window(source) || source->id >= sinking->first_new_id);
    return sinking->reaches_transpose[node->id] || continues_a_chain;
}

static restride_status sink_into(const struct sinking *sinking, struct node *node)
{
    for (size_t i = 0; i < data_input_count(node); i++) {
        const struct node *transpose = node->inputs[i] ? node->inputs[i]->producer : NULL;
        struct permutation permutation;
        if (!match_transpose(transpose, &permutation))
            continue;
        if (is_worth_sinking(sinking, node, transpose) && can_sink(sinking, node, &permutation))
            return sink_past(sinking, node, permutation);
        if (node->op == OP_CONCAT)
            break;
    }
    return RESTRIDE_OK;
}

restride_status sink_transposes(struct rewriter *rewriter)
{
    const struct graph *graph = rewriter->graph;
    struct sinking sinking = {
        .rewriter = rewriter, .first_new_id = graph->node_id_limit, .first_new_value_id = graph->values.count};
    TRY_NEW(sinking.latest_transposes, &rewriter->scratch, graph->values.count);
    TRY(find_paths_to_transposes(&sinking));
    FOR_EACH_NODE (node, graph) {
        TRY(commutes_with_transpose(node) ? sink_into(&sinking, node) : merge_transposes(rewriter, node));
        if (node->op == OP_TRANSPOSE && !node->is_removed && node->inputs[0]->id < sinking.first_new_value_id)
            sinking.latest_transposes[node->inputs[0]->id] = node;
    }
    return RESTRIDE_OK;
}
