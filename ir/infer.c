#include "ir/infer.h"

#include "base/memory.h"
#include "ir/node_call.h"
#include "ir/ops/elements.h"

#include <string.h>

static restride_status load_shape_inputs(const struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (op_shape_depends_on(node->op, i) && node->inputs[i] && node->inputs[i]->constant)
            TRY(value_load(node->inputs[i]));
    return RESTRIDE_OK;
}

static void name_unknown_dims(struct dim_table *table, const restride_shape *earlier, restride_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] != DIM_UNKNOWN)
            continue;
        const int64_t kept = earlier->rank == shape->rank ? earlier->dims[axis] : DIM_UNKNOWN;
        const bool is_opaque = kept != DIM_UNKNOWN && !dim_follows_from_inputs(table, kept);
        shape->dims[axis] = is_opaque ? kept : dim_opaque_symbol(table);
    }
}

/* Arithmetic on dims does not wrap, so it holds only for what fits the type. Sizes are taken to fit int32. */
static bool type_holds(restride_type type, int64_t dim)
{
    if (!dim_is_integer(dim))
        return type == RESTRIDE_INT64 || type == RESTRIDE_INT32;
    return dim >= type_lowest(type) && (type == RESTRIDE_UINT64 || dim <= type_highest(type));
}

static restride_status infer_elements(struct graph *graph, const struct op_call *call, const struct tensor *earlier)
{
    const struct op_def *def = op_def(call->op);
    struct tensor *output = call->outputs[0];
    int64_t elements[MAX_SYMBOLIC_ELEMENTS];
    if (!def->infer_elements || output->container || !may_have_elements(output) || !def->infer_elements(call, elements))
        return RESTRIDE_OK;
    const size_t count = (size_t)tensor_count(output);
    bool any_known = count == 0;
    for (size_t i = 0; i < count; i++) {
        if (!type_holds(output->type, elements[i]))
            elements[i] = DIM_UNKNOWN;
        any_known |= elements[i] != DIM_UNKNOWN;
    }
    if (!any_known)
        return RESTRIDE_OK;
    if (earlier->elements && shape_equal(&earlier->shape, &output->shape) &&
        memcmp(earlier->elements, elements, count * sizeof *elements) == 0)
        output->elements = earlier->elements;
    else
        TRY_ALLOC(output->elements = arena_copy(&graph->arena, elements, count, sizeof *elements));
    return RESTRIDE_OK;
}

static restride_status infer_into(struct graph *graph, struct node *node, const struct op_call *call)
{
    TRY(load_shape_inputs(node));
    TRY(op_infer(call));
    for (size_t i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        struct tensor *stored = &node->outputs[i]->tensor;
        name_unknown_dims(graph->dims, &stored->shape, &call->outputs[i]->shape);
        if (i == 0)
            TRY(infer_elements(graph, call, stored));
        *stored = *call->outputs[i];
    }
    return dim_table_status(graph->dims);
}

restride_status node_infer(struct graph *graph, struct node *node)
{
    struct op_call *call;
    TRY(node_call_create(graph, node, &call));
    const restride_status status = infer_into(graph, node, call);
    memory_free(call);
    return node_context(node, status);
}

restride_status graph_infer(struct graph *graph)
{
    FOR_EACH_NODE (node, graph)
        TRY(node_infer(graph, node));
    return RESTRIDE_OK;
}
