/* What becomes of a planner's constants when loading ends: each is held, dropped, or replaced by its packed form. */
#include "passes/plan/planner.h"

#include "base/memory.h"
#include "passes/plan/binder.h"

static bool is_large(const struct value *value)
{
    return value->constant->bytes > RESTRIDE_SMALL_CONSTANT_BYTES;
}

static restride_status keep_in_memory(struct value *value)
{
    if (constant_is_held_encoded(value->constant))
        return RESTRIDE_OK;
    if (!value->constant->narrow_type)
        return value_pin(value);
    TRY_IN(constant_hold_narrow(value->constant), "constant \"%s\"", value->name);
    return RESTRIDE_OK;
}

static bool has_unpacked_weights(const struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node->inputs[i];
        if (input && input->constant && is_large(input) && !input->constant->is_replaced)
            return true;
    }
    return false;
}

static restride_status pack_ahead(const struct planning *prototype)
{
    for (size_t n = 0; n < prototype->node_count; n++) {
        const struct node_state *state = &prototype->nodes[n];
        if (state->runs && has_unpacked_weights(state->node))
            TRY(node_context(state->node, pack_weights_of(prototype->target, &state->shown)));
    }
    return RESTRIDE_OK;
}

restride_status planner_settle_constants(struct planner *planner, const struct plan *only_plan)
{
    const struct graph *graph = planner->prototype.graph;
    planner_free_spare(planner);
    if (!only_plan)
        TRY(pack_ahead(&planner->prototype));
    bool *is_read = memory_zeroed(graph->values.count, sizeof *is_read);
    TRY_ALLOC(is_read);
    for (size_t i = 0; only_plan && i < only_plan->buffers.count; i++)
        if (only_plan->buffers.items[i].kind == BUFFER_CONSTANT)
            is_read[only_plan->buffers.items[i].index] = true;

    restride_status status = RESTRIDE_OK;
    for (size_t id = 0; status == RESTRIDE_OK && id < graph->values.count; id++) {
        struct value *value = graph->values.items[id];
        const struct value_state *state = planner->prototype.values_by_id[id];
        if (!value->constant)
            continue;
        if (state && (!only_plan || is_read[id] || state->is_read_by_binding || !is_large(value)))
            status = keep_in_memory(value);
        else
            value_discard(value);
    }
    memory_free(is_read);
    return status;
}
