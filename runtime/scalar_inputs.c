#include "runtime/scalar_inputs.h"

#include "base/memory.h"

#include <string.h>

static size_t broadcast_input_count(const struct node *node)
{
    if (node->op == OP_IDENTITY || node->op == OP_CLIP)
        return 1;
    return op_has(node->op, TRAIT_ELEMENTWISE) ? node->input_count : 0;
}

restride_status find_scalar_sources(struct graph *graph, uint64_t **masks)
{
    TRY_NEW(*masks, &graph->arena, graph->outputs.count);
    uint64_t *by_value = memory_zeroed(graph->values.count, sizeof *by_value);
    TRY_ALLOC(by_value);
    uint64_t bit = 1;
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (graph->inputs.items[i]->tensor.shape.rank == 0) {
            by_value[graph->inputs.items[i]->id] = bit;
            bit <<= 1;
        }
    FOR_EACH_NODE (node, graph)
        for (size_t i = 0; i < broadcast_input_count(node); i++)
            if (node->inputs[i])
                by_value[node->outputs[0]->id] |= by_value[node->inputs[i]->id];
    for (size_t i = 0; i < graph->outputs.count; i++)
        (*masks)[i] = by_value[graph->outputs.items[i].value->id];
    memory_free(by_value);
    return RESTRIDE_OK;
}

bool stands_for_scalar(const restride_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (axis >= RESTRIDE_MAX_RANK || shape->dims[axis] != 1)
            return false;
    return shape->rank > 0;
}

void add_broadcast_axes(const struct graph *graph, uint64_t mask, const int32_t *given_ranks, restride_shape *shape)
{
    for (size_t i = 0; mask && i < graph->inputs.count; i++) {
        if (graph->inputs.items[i]->tensor.shape.rank != 0)
            continue;
        for (; mask & 1 && shape->rank < given_ranks[i]; shape->rank++) {
            memmove(shape->dims + 1, shape->dims, (size_t)shape->rank * sizeof *shape->dims);
            shape->dims[0] = 1;
        }
        mask >>= 1;
    }
}
