/* A chain such as Shape, Gather, Unsqueeze, Concat becomes one Dims node, which no longer uses the tensors that it
 * measured and so frees them for fusion. */
#include "ir/tensor/shape.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"

static bool follows_from_inputs(const struct graph *graph, const struct tensor *tensor)
{
    if ((tensor->type != RESTRIDE_INT64 && tensor->type != RESTRIDE_INT32) || !tensor->elements)
        return false;
    for (int64_t i = 0; i < shape_count(&tensor->shape); i++) {
        const int64_t element = tensor->elements[i];
        /* The lowest integer among dims also stands for all that are lower. */
        if (element == DIM_UNKNOWN || element == DIM_LOWEST_INTEGER || !dim_follows_from_inputs(graph->dims, element))
            return false;
    }
    return true;
}

/* Inference assumes that a symbolic item of a Reshape's target is a size. It may be 0, which copies a dim of the input,
 * or -1. The Reshape is told where that would matter, so that it fails rather than contradict a Dims node. */
static restride_status guard_reshape(struct graph *graph, struct node *reshape, bool *is_guarded)
{
    const struct tensor *target = &reshape->inputs[1]->tensor;
    const restride_shape *input = shape_of(reshape->inputs[0]);
    const bool copies_zeros = !attr_int(reshape->attrs, "allowzero");
    struct int_list axes = {0};
    for (int axis = 0; target->elements && axis < shape_of(reshape->outputs[0])->rank; axis++) {
        const int64_t item = target->elements[axis];
        if (dim_is_integer(item) || item == DIM_UNKNOWN || (axis < input->rank && item == input->dims[axis]))
            continue;
        if (!dim_is_non_negative(graph->dims, dim_sub(graph->dims, item, copies_zeros)))
            axes.items[axes.count++] = axis;
    }
    *is_guarded = axes.count > 0;
    return *is_guarded ? node_set_attr(graph, reshape, &(restride_attr)INTS_ATTR("sized_axes", axes.items, axes.count))
                       : RESTRIDE_OK;
}

/* By node id: whether an output of the graph needs the node's elements, and not just its shape. */
static void find_needed_nodes(const struct graph *graph, bool *is_needed)
{
    for (const struct node *node = graph->last; node; node = node->previous) {
        for (size_t i = 0; i < node->output_count; i++)
            is_needed[node->id] |= node->outputs[i] && node->outputs[i]->output_count;
        if (!is_needed[node->id] || op_has(node->op, TRAIT_READS_SHAPES_ONLY))
            continue;
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i] && node->inputs[i]->producer)
                is_needed[node->inputs[i]->producer->id] = true;
    }
}

/* By node id: whether it follows a guarded Reshape that is only measured. Folding would remove that, guard and all. */
static restride_status guard_reshapes(struct rewriter *rewriter, bool *is_doubtful)
{
    bool *is_needed;
    TRY_NEW(is_needed, &rewriter->scratch, rewriter->graph->node_id_limit);
    find_needed_nodes(rewriter->graph, is_needed);
    FOR_EACH_NODE (node, rewriter->graph) {
        bool is_guarded = false;
        if (node->op == OP_RESHAPE && dim_table_may_assume(rewriter->graph->dims))
            TRY(guard_reshape(rewriter->graph, node, &is_guarded));
        is_doubtful[node->id] = is_guarded && !is_needed[node->id];
        for (size_t i = 0; i < node->input_count; i++)
            is_doubtful[node->id] |=
                node->inputs[i] && node->inputs[i]->producer && is_doubtful[node->inputs[i]->producer->id];
    }
    return RESTRIDE_OK;
}

/* Dims is int64, so a chain in int32 keeps one Cast. */
static restride_status replace_with_dims(struct rewriter *rewriter, struct node *node)
{
    const struct tensor *tensor = &node->outputs[0]->tensor;
    const struct node_spec spec = {
        .op = OP_DIMS,
        SPEC_ATTRS(INTS_ATTR("values", tensor->elements, (size_t)shape_count(&tensor->shape)),
                   INT_ATTR("scalar", tensor->shape.rank == 0))};
    if (tensor->type == RESTRIDE_INT64)
        return replace_node(rewriter, node, spec);
    if (node->op == OP_CAST && producer_if(node->inputs[0], OP_DIMS))
        return RESTRIDE_OK;
    struct value *dims;
    TRY(insert_op(rewriter, node, spec, &dims));
    return replace_node(rewriter, node,
                        (struct node_spec){.op = OP_CAST, SPEC_INPUTS(dims), SPEC_ATTRS(INT_ATTR("to", tensor->type))});
}

restride_status fold_shape_arithmetic(struct rewriter *rewriter)
{
    const size_t first_new_id = rewriter->graph->node_id_limit;
    bool *is_doubtful;
    TRY_NEW(is_doubtful, &rewriter->scratch, first_new_id);
    TRY(guard_reshapes(rewriter, is_doubtful));
    /* Backwards, so that the end of a chain takes the rest with it. */
    for (struct node *node = rewriter->graph->last; node; node = node->previous) {
        const struct tensor *tensor = &node->outputs[0]->tensor;
        if (node->is_removed || node->id >= first_new_id || node->op == OP_DIMS || is_doubtful[node->id] ||
            !value_is_used(node->outputs[0]) || !follows_from_inputs(rewriter->graph, tensor))
            continue;
        TRY(replace_with_dims(rewriter, node));
    }
    return RESTRIDE_OK;
}
