/* Works out every shape for one set of inputs, with the operators' own shape rules. */
#include "passes/plan/state.h"

#include "ir/symbols.h"
#include "ir/tensor/shape.h"
#include "ir/work.h"

/* Binding cannot be cancelled. */
enum { MOST_BINDING_WORK = 1 << 28 };

static void show(struct value_state *state)
{
    state->shown.shape = state->tensor.shape;
    state->shown.data = state->tensor.data;
}

/* The graph's own nodes are rarely in a cache. */
static struct value_state *output_state(const struct node_state *state, size_t index)
{
    return (struct value_state *)state->shown.outputs[index];
}

static restride_status set_input(struct value_state *state, const struct tensor *input)
{
    size_t bytes;
    TRY_IN(shape_bytes(&input->shape, input->type, &bytes), "input \"%s\"", state->value->name);
    if (state->is_known && bytes > RESTRIDE_SMALL_CONSTANT_BYTES)
        return UNSUPPORTED("a shape depends on the elements of input \"%s\", which may then have at most %d bytes",
                           state->value->name, RESTRIDE_SMALL_CONSTANT_BYTES);
    state->tensor.shape = input->shape;
    state->tensor.data = state->is_known ? input->data : NULL;
    show(state);
    return RESTRIDE_OK;
}

static restride_status evaluate(struct planning *planning, const struct op_call *call, double *work)
{
    *work += op_work(call);
    if (*work > MOST_BINDING_WORK)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "the arithmetic that decides shapes is past the limit of %d operations",
                    MOST_BINDING_WORK);
    for (size_t i = 0; i < call->output_count; i++) {
        struct tensor *output = call->outputs[i];
        size_t bytes;
        if (!output)
            continue;
        TRY(shape_bytes(&output->shape, output->type, &bytes));
        TRY_ALLOC(output->data = arena_array(&planning->shape_arena, bytes, 1));
    }
    return op_evaluate(call);
}

static restride_status infer(const struct planning *planning, const struct node_state *state)
{
    TRY(op_infer(&state->call));
    for (size_t i = 0; i < state->shown.output_count; i++)
        if (state->shown.outputs[i])
            TRY(check_shape_was_foreseen(planning->graph, planning->symbol_values, output_state(state, i)->value,
                                         &state->call.outputs[i]->shape));
    return RESTRIDE_OK;
}

/* A run leaves little of the planner in the caches, and the misses would take most of the time. */
enum { FETCHED_AHEAD = 4 };

static void fetch_node(const struct node_state *state)
{
    __builtin_prefetch(state->shown.attrs.items);
    for (size_t i = 0; i < state->shown.input_count && i < 8; i++)
        if (state->shown.inputs[i])
            __builtin_prefetch(&state_of_shown_value(state->shown.inputs[i])->tensor);
    const struct value_state *output = state->shown.output_count ? output_state(state, 0) : NULL;
    if (output)
        __builtin_prefetch(&output->value->tensor.shape);
}

restride_status planning_set_shapes(struct planning *planning, const struct tensor *inputs)
{
    const struct graph *graph = planning->graph;
    arena_free(&planning->shape_arena);
    TRY(graph_bind_symbols(graph, inputs, planning->symbol_values));
    for (size_t i = 0; i < graph->inputs.count; i++)
        TRY(set_input(state_of(planning, graph->inputs.items[i]), &inputs[i]));
    double work = 0;
    for (size_t n = 0; n < planning->node_count; n++) {
        const struct node_state *state = &planning->nodes[n];
        if (n + FETCHED_AHEAD < planning->node_count)
            fetch_node(state + FETCHED_AHEAD);
        TRY(node_context(state->node, infer(planning, state)));
        if (!state->runs)
            TRY(node_context(state->node, evaluate(planning, &state->call, &work)));
        for (size_t i = 0; i < state->shown.output_count; i++)
            if (state->shown.outputs[i])
                show(output_state(state, i));
    }
    return RESTRIDE_OK;
}
