/* A depth-first search without recursion, since a chain of nodes may be very long. */
#include "frontend/onnx/node.h"

enum visit_state { NOT_VISITED, ON_STACK, PLACED };

struct sorter {
    struct importer *importer;
    const Onnx__Graph *graph;
    struct {
        enum visit_state state;
        size_t next_input;
    } * visits;
    size_t *stack;
    size_t depth;
    const Onnx__Node **sorted;
    size_t sorted_count;
};

static void push(struct sorter *sorter, size_t index)
{
    sorter->visits[index].state = ON_STACK;
    sorter->stack[sorter->depth++] = index;
}

static restride_status follow_input(struct sorter *sorter, const char *name)
{
    if (!name[0])
        return RESTRIDE_OK;
    const struct definition *definition = map_get(&sorter->importer->definitions, name);
    if (!definition)
        return INVALID_MODEL("its input \"%s\" is not defined anywhere", name);
    if (!definition->producer)
        return RESTRIDE_OK;
    const enum visit_state state = sorter->visits[definition->producer_index].state;
    if (state == ON_STACK)
        return INVALID_MODEL("the graph has a cycle through its input \"%s\"", name);
    if (state == NOT_VISITED)
        push(sorter, definition->producer_index);
    return RESTRIDE_OK;
}

static restride_status step(struct sorter *sorter)
{
    const size_t index = sorter->stack[sorter->depth - 1];
    const Onnx__Node *node = sorter->graph->nodes[index];
    const struct names *captured;
    TRY(onnx_captured_names(sorter->importer, node, &captured));
    if (sorter->visits[index].next_input < node->n_inputs + captured->count) {
        const size_t next = sorter->visits[index].next_input++;
        const char *name = next < node->n_inputs ? node->inputs[next] : captured->items[next - node->n_inputs];
        TRY_IN(follow_input(sorter, name), "%s \"%s\"", node->op_type, onnx_node_name(node));
        return RESTRIDE_OK;
    }
    sorter->visits[index].state = PLACED;
    sorter->sorted[sorter->sorted_count++] = node;
    sorter->depth--;
    return RESTRIDE_OK;
}

restride_status onnx_sort_nodes(struct importer *importer, const Onnx__Graph *graph, const Onnx__Node ***sorted)
{
    const size_t count = graph->n_nodes;
    struct sorter sorter = {importer, graph};
    TRY_NEW(sorter.visits, &importer->arena, count);
    TRY_NEW(sorter.stack, &importer->arena, count);
    TRY_NEW(sorter.sorted, &importer->arena, count);
    for (size_t i = 0; i < count; i++) {
        if (sorter.visits[i].state == NOT_VISITED)
            push(&sorter, i);
        while (sorter.depth)
            TRY(step(&sorter));
    }
    *sorted = sorter.sorted;
    return RESTRIDE_OK;
}
