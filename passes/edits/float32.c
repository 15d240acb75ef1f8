/* Puts Casts around nodes, so that they compute in float32. Neighbours pass float32 on to each other. */
#include "ir/build/builder.h"
#include "passes/edits/edits.h"
#include "passes/model/match.h"

static struct value *as_float32(struct builder *builder, struct value *value)
{
    const struct node *producer = value->producer;
    return producer && producer->op == OP_CAST && is_float32(producer->inputs[0])
               ? producer->inputs[0]
               : build_cast(builder, value, RESTRIDE_FLOAT32);
}

/* Inputs of another type, and those that give shapes, stay as they are. */
static restride_status retype_node(struct graph *graph, struct node *node, restride_type type)
{
    struct builder builder = {graph, .place = node};
    struct value **inputs;
    TRY_NEW(inputs, &graph->arena, node->input_count);
    for (size_t i = 0; i < node->input_count; i++) {
        struct value *input = node->inputs[i];
        const bool is_data = input && input->tensor.type == type && !op_shape_depends_on(node->op, i);
        inputs[i] = is_data ? as_float32(&builder, input) : input;
    }
    const struct node *retyped =
        build_node(&builder, &(struct node_spec){node->op, .inputs = inputs, .input_count = node->input_count,
                                                 .attrs = node->attrs.items, .attr_count = node->attrs.count,
                                                 .output_count = node->output_count});
    for (size_t i = 0; retyped && i < node->output_count; i++) {
        struct value *old = node->outputs[i];
        struct value *result = old ? build_cast(&builder, retyped->outputs[i], old->tensor.type) : NULL;
        if (result)
            graph_replace_uses(graph, old, result);
    }
    return builder.status;
}

restride_status compute_in_float32(struct graph *graph, const struct map *names)
{
    FOR_EACH_NODE (node, graph) {
        if (node->op == OP_CAST || node->bodies[0] || op_has(node->op, TRAIT_OPAQUE))
            continue;
        restride_type type = node_input(node, 0) && is_named_in(names, node) ? node->inputs[0]->tensor.type : 0;
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i] && node->inputs[i]->tensor.type == RESTRIDE_FLOAT64)
                type = RESTRIDE_FLOAT64;
        if (type && type != RESTRIDE_FLOAT32 && type != RESTRIDE_STRING && !node->inputs[0]->tensor.container)
            TRY(retype_node(graph, node, type));
    }
    return RESTRIDE_OK;
}
