/* Works out every shape for one set of inputs, with the operators' own shape rules. */
#include "passes/plan/state.h"

#include "ir/base/shape.h"
#include "ir/symbols.h"
#include "ir/work.h"
#include "passes/plan/decide.h"

/* Binding holds the model's lock, and cannot be cancelled. */
enum { MOST_BINDING_WORK = 1 << 28 };

static void show(struct value_state *state)
{
    state->shown.shape = state->tensor.shape;
    state->shown.data = state->tensor.data;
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

static restride_status evaluate(struct planner *planner, const struct op_call *call, double *work)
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
        TRY_ALLOC(output->data = arena_array(&planner->shape_arena, bytes, 1));
    }
    return op_evaluate(call);
}

static restride_status infer(const struct planner *planner, const struct node_state *state)
{
    TRY(op_infer(&state->call));
    for (size_t i = 0; i < state->node->output_count; i++)
        if (state->node->outputs[i])
            TRY(check_shape_was_foreseen(planner->graph, planner->symbol_values, state->node->outputs[i],
                                         &state->call.outputs[i]->shape));
    return RESTRIDE_OK;
}

restride_status planner_set_shapes(struct planner *planner, const struct tensor *inputs)
{
    const struct graph *graph = planner->graph;
    arena_free(&planner->shape_arena);
    TRY(graph_bind_symbols(graph, inputs, planner->symbol_values));
    for (size_t i = 0; i < graph->inputs.count; i++)
        TRY(set_input(state_of(planner, graph->inputs.items[i]), &inputs[i]));
    double work = 0;
    for (size_t n = 0; n < planner->node_count; n++) {
        const struct node_state *state = &planner->nodes[n];
        TRY(node_context(state->node, infer(planner, state)));
        if (!state->runs)
            TRY(node_context(state->node, evaluate(planner, &state->call, &work)));
        for (size_t i = 0; i < state->node->output_count; i++)
            if (state->node->outputs[i])
                show(state_of(planner, state->node->outputs[i]));
    }
    return RESTRIDE_OK;
}

void planner_forget_shapes(struct planner *planner)
{
    for (size_t i = 0; i < DECISION_CACHE_SIZE; i++) {
        decision_free(planner->decisions[i]);
        planner->decisions[i] = NULL;
    }
    arena_free(&planner->shape_arena);
}
