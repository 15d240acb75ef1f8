/* ReadValue and Assign: what a model keeps from one run to the next. */
#include "frontend/openvino/importer.h"
#include "ir/ops/rules.h"

#include <string.h>

struct variable {
    size_t index; /* among the graph's states */
};

static restride_status read_variable_name(const struct ov_node *node, const char **name)
{
    if (node->importer->graph->depth)
        return UNSUPPORTED("a state inside a body is not supported");
    return read_text_attribute(node->layer->data, "variable_id", name);
}

static restride_status read_variable_type(struct ov_node *node, struct tensor *variable)
{
    const struct value *initial = node->inputs[0];
    const char *spelling = xml_attribute(node->layer->data, "variable_type");
    const bool has_type = spelling && strcmp(spelling, "dynamic") != 0;
    if (!initial && (!has_type || !ov_has(node, "variable_shape")))
        return INVALID_MODEL("without an input it needs variable_type and variable_shape");
    variable->type = has_type ? ov_computed_type(node->importer, ov_type(node, "variable_type", RESTRIDE_UNDEFINED))
                              : initial->tensor.type;
    if (ov_has(node, "variable_shape"))
        TRY(read_named_shape_attribute(node->layer->data, "variable_shape", &variable->shape));
    else
        variable->shape = initial->tensor.shape;
    return node->builder->status;
}

/* An unknown dim starts empty. */
static struct value *build_zeros(struct builder *builder, const struct tensor *variable)
{
    restride_shape shape = variable->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = shape.dims[axis] < 0 ? 0 : shape.dims[axis];
    struct value *zero = build_scalar(builder, variable->type, 0);
    return BUILD(builder, OP_EXPAND, zero, build_ints(builder, shape.dims, shape.rank < 0 ? 0 : (size_t)shape.rank));
}

static restride_status import_read_value(struct ov_node *node)
{
    struct ov_importer *importer = node->importer;
    struct graph *graph = importer->graph;
    const char *name;
    TRY(read_variable_name(node, &name));
    const struct variable *known = map_get(&importer->variables, name);
    if (known)
        return ov_result(node, graph->states.items[known->index].input);
    struct tensor variable;
    TRY(read_variable_type(node, &variable));
    struct state state = {.initial = node->inputs[0] ? build_cast(node->builder, node->inputs[0], variable.type)
                                                     : build_zeros(node->builder, &variable)};
    TRY(node->builder->status);
    for (int axis = 0; axis < variable.shape.rank; axis++)
        if (variable.shape.dims[axis] < 0)
            variable.shape.dims[axis] = dim_input_symbol(graph->dims, NULL);
    TRY(dim_table_status(graph->dims));
    TRY(graph_add_input(graph, name, variable.type, &variable.shape, &state.input));
    state.name = state.input->name;
    state.next = state.input;
    struct variable *entry;
    TRY_NEW(entry, &importer->arena, 1);
    entry->index = graph->states.count;
    TRY(map_put(&importer->variables, &importer->arena, state.name, entry));
    TRY_PUSH(graph->states, &graph->arena, state);
    return ov_result(node, state.input);
}

/* It passes its input on. ov_assign_states stores it, once every ReadValue is known. */
static restride_status import_assign(struct ov_node *node)
{
    const char *name;
    TRY(read_variable_name(node, &name));
    return ov_result(node, node->inputs[0]);
}

restride_status ov_assign_states(struct ov_importer *importer)
{
    for (size_t i = 0; i < importer->network.layer_count; i++) {
        const struct layer *layer = &importer->network.layers[i];
        const char *name = layer_is(layer, "Assign") ? xml_attribute(layer->data, "variable_id") : NULL;
        const struct variable *variable = name ? map_get(&importer->variables, name) : NULL;
        struct value *next = variable && layer->input_count ? layer->inputs[0].source->value : NULL;
        if (!next)
            continue;
        struct state *state = &importer->graph->states.items[variable->index];
        const struct tensor *held = &state->input->tensor;
        if (next->tensor.type != held->type || (held->shape.rank >= 0 && next->tensor.shape.rank >= 0 &&
                                                shapes_conflict(&next->tensor.shape, &held->shape)))
            return layer_context(layer,
                                 INVALID_MODEL("its input is %s%s, but the state \"%s\" is %s%s",
                                               type_name(next->tensor.type), shape_text(&next->tensor.shape).chars,
                                               name, type_name(held->type), shape_text(&held->shape).chars));
        state->next = next;
    }
    return RESTRIDE_OK;
}

const struct ov_op ov_state_ops[] = {
    {"ReadValue", import_read_value, 0, 1},
    {"Assign", import_assign, 1, 1},
    {NULL},
};
