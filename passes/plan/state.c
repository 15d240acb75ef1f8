#include "passes/plan/state.h"

#include "passes/plan/weight_traits.h"

#include <string.h>

/* This compiles only if each operator has an id, and -Wswitch reports an id that has no operator. */
static restride_status add_value_state(struct planning *planning, struct value *value)
{
    if (!value || state_of(planning, value))
        return RESTRIDE_OK;
    struct value_state *state;
    TRY_NEW(state, &planning->arena, 1);
    state->value = value;
    state->id = value->id;
    state->index = planning->values.count;
    state->is_known = value->constant != NULL;
    state->tensor = (struct tensor){value->tensor.type, value->tensor.shape};
    state->shown = (restride_value){.struct_size = sizeof state->shown,
                                    .name = value->name,
                                    .type = value->tensor.type,
                                    .shape = value->tensor.shape,
                                    .is_constant = state->is_known,
                                    .narrowest_type = value->tensor.type};
    for (int axis = 0; axis < state->shown.shape.rank; axis++)
        if (state->shown.shape.dims[axis] < 0)
            state->shown.shape.dims[axis] = -1;
    if (value->constant && value->constant->bytes <= RESTRIDE_SMALL_CONSTANT_BYTES)
        state->shown.data = state->tensor.data = value->tensor.data;
    planning->values_by_id[value->id] = state;
    TRY_PUSH(planning->values, &planning->arena, state);
    return RESTRIDE_OK;
}

static restride_status add_operands(struct planning *planning, struct value *const *values, size_t count,
                                    struct tensor ***tensors, const restride_value *const **shown_values)
{
    const restride_value **shown;
    TRY_NEW(*tensors, &planning->arena, count);
    TRY_NEW(shown, &planning->arena, count);
    for (size_t i = 0; i < count; i++) {
        TRY(add_value_state(planning, values[i]));
        struct value_state *state = state_of(planning, values[i]);
        (*tensors)[i] = state ? &state->tensor : NULL;
        shown[i] = state ? &state->shown : NULL;
    }
    *shown_values = shown;
    return RESTRIDE_OK;
}

/* Points a node and its values at each other. */
static restride_status link_node(struct planning *planning, struct node_state *state)
{
    const struct node *node = state->node;
    struct tensor **inputs;
    struct tensor **outputs;
    TRY(add_operands(planning, node->inputs, node->input_count, &inputs, &state->shown.inputs));
    TRY(add_operands(planning, node->outputs, node->output_count, &outputs, &state->shown.outputs));
    state->call = (struct op_call){.op = node->op,
                                   .attrs = node->attrs,
                                   .custom = node->custom,
                                   .dims = planning->graph->dims,
                                   .symbol_values = planning->symbol_values,
                                   .input_count = node->input_count,
                                   .output_count = node->output_count,
                                   .inputs = (const struct tensor *const *)inputs,
                                   .outputs = outputs};
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            state_of(planning, node->outputs[i])->shown.producer = &state->shown;
    return RESTRIDE_OK;
}

static restride_status add_node_state(struct planning *planning, const struct node *node)
{
    struct node_state *state = &planning->nodes[planning->node_count];
    *state = (struct node_state){.node = node, .index = planning->node_count++, .runs = true};
    state->shown = (restride_node){sizeof state->shown, op_id(node->op),   op_def(node->op)->name, node->name,
                                   node->attrs,         node->input_count, node->output_count};
    state->shown.precision = node->precision;
    TRY(link_node(planning, state));
    if (node->op != OP_CONV && node->op != OP_MATMUL)
        return RESTRIDE_OK;
    return find_weight_traits(node, &state_of(planning, node->inputs[1])->shown);
}

static bool some_output_is_read_by_binding(const struct planning *planning, const struct node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && state_of(planning, node->outputs[i])->is_read_by_binding)
            return true;
    return false;
}

static restride_status mark_what_shapes_need(struct planning *planning)
{
    for (size_t n = planning->node_count; n-- > 0;) {
        struct node_state *state = &planning->nodes[n];
        const struct node *node = state->node;
        state->runs = !some_output_is_read_by_binding(planning, node);
        if (!state->runs && op_has(node->op, TRAIT_OPAQUE))
            return node_context(node, INTERNAL_ERROR("a shape of its own stage depends on its result"));
        const bool reads_all = !state->runs && !op_has(node->op, TRAIT_READS_SHAPES_ONLY);
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i] && (reads_all || op_shape_depends_on(node->op, i)))
                state_of(planning, node->inputs[i])->is_read_by_binding = true;
    }
    for (size_t i = 0; i < planning->values.count; i++)
        planning->values.items[i]->is_known |= planning->values.items[i]->is_read_by_binding;
    return RESTRIDE_OK;
}

static bool is_small_arithmetic(const struct planning *planning, const struct node *node)
{
    if (op_has(node->op, TRAIT_READS_SHAPES_ONLY))
        return true;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] &&
            !(state_of(planning, node->inputs[i])->is_known && value_has_few_elements(node->inputs[i])))
            return false;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !value_has_few_elements(node->outputs[i]))
            return false;
    return !op_has(node->op, TRAIT_OPAQUE);
}

static void mark_small_arithmetic(struct planning *planning)
{
    for (size_t n = 0; n < planning->node_count; n++) {
        struct node_state *state = &planning->nodes[n];
        state->runs = state->runs && !is_small_arithmetic(planning, state->node);
        for (size_t i = 0; !state->runs && i < state->node->output_count; i++)
            if (state->node->outputs[i])
                state_of(planning, state->node->outputs[i])->is_known = true;
    }
}

/* Nodes that binding evaluates don't count: they read at most the shape of a value that a step computes. */
static void count_users(struct planning *planning)
{
    for (size_t n = 0; n < planning->node_count; n++) {
        const struct node_state *user = &planning->nodes[n];
        for (size_t i = 0; user->runs && i < user->node->input_count; i++) {
            struct value_state *state = state_of(planning, user->node->inputs[i]);
            if (state && state->shown.sole_consumer != &user->shown) {
                state->user_count++;
                state->shown.sole_consumer = &user->shown;
            }
        }
    }
    for (size_t i = 0; i < planning->values.count; i++) {
        struct value_state *state = planning->values.items[i];
        state->user_count += state->value->output_count > 0;
        if (state->user_count != 1 || state->value->output_count)
            state->shown.sole_consumer = NULL;
    }
}

static restride_status apply_override(struct planning *planning, const restride_node_override *override, bool *found)
{
    for (size_t n = 0; n < planning->node_count; n++) {
        struct node_state *state = &planning->nodes[n];
        if (!state->runs || !node_answers_to(state->node, override->node))
            continue;
        *found = true;
        if (override->layout != RESTRIDE_LAYOUT_AUTO)
            state->forced_layout = override->layout;
        if (override->kernel)
            TRY_ALLOC(state->forced_kernel = arena_string(&planning->arena, override->kernel));
    }
    return RESTRIDE_OK;
}

static restride_status load_what_binding_reads(struct planning *planning)
{
    for (size_t i = 0; i < planning->values.count; i++) {
        struct value_state *state = planning->values.items[i];
        if (state->value->constant && state->is_read_by_binding) {
            TRY(value_pin(state->value));
            state->shown.data = state->tensor.data = state->value->tensor.data;
        }
    }
    return RESTRIDE_OK;
}

restride_status planning_build_prototype(struct planning *planning)
{
    planning->prototype = planning;
    struct graph *graph = planning->graph;
    TRY_NEW(planning->values_by_id, &planning->arena, graph->values.count);
    TRY_NEW(planning->nodes, &planning->arena, graph->node_count);
    TRY_NEW(planning->symbol_values, &planning->arena, dim_input_symbol_count(graph->dims));
    for (size_t i = 0; i < graph->inputs.count; i++)
        TRY(add_value_state(planning, graph->inputs.items[i]));
    FOR_EACH_NODE (node, graph)
        TRY(add_node_state(planning, node));
    for (size_t i = 0; i < graph->outputs.count; i++)
        TRY(add_value_state(planning, graph->outputs.items[i].value));

    TRY(mark_what_shapes_need(planning));
    mark_small_arithmetic(planning);
    count_users(planning);
    for (size_t i = 0; i < planning->options.override_count; i++)
        TRY(apply_override(planning, &planning->options.overrides[i], &planning->options.found_overrides[i]));
    return load_what_binding_reads(planning);
}

restride_status planning_start(const struct planner *planner, struct planning *planning)
{
    const struct planning *prototype = &planner->prototype;
    *planning = *prototype;
    planning->arena = (struct arena){0};
    struct arena *arena = &planning->arena;
    struct value_state *values;
    TRY_NEW(values, arena, prototype->values.count);
    TRY_NEW(planning->values.items, arena, prototype->values.count);
    TRY_NEW(planning->values_by_id, arena, planning->graph->values.count);
    TRY_NEW(planning->symbol_values, arena, dim_input_symbol_count(planning->graph->dims));
    TRY_ALLOC(planning->nodes = arena_copy(arena, prototype->nodes, prototype->node_count, sizeof *prototype->nodes));
    for (size_t i = 0; i < prototype->values.count; i++) {
        struct value_state *state = planning->values.items[i] = &values[i];
        *state = *prototype->values.items[i];
        planning->values_by_id[state->id] = state;
        if (state->shown.sole_consumer)
            state->shown.sole_consumer = &planning->nodes[state_of_shown_node(state->shown.sole_consumer)->index].shown;
    }
    for (size_t n = 0; n < planning->node_count; n++)
        TRY(link_node(planning, &planning->nodes[n]));
    return RESTRIDE_OK;
}

void planning_free(struct planning *planning)
{
    arena_free(&planning->call_arena);
    arena_free(&planning->shape_arena);
    arena_free(&planning->arena);
}
