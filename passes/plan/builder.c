#include "passes/plan/builder.h"

#include "ir/tensor/desc.h"
#include "ir/tensor/element.h"

restride_status builder_add_buffer(struct builder *builder, const struct plan_buffer *buffer, size_t *index)
{
    *index = builder->plan->buffers.count;
    TRY_PUSH(builder->plan->buffers, &builder->plan->arena, *buffer);
    return RESTRIDE_OK;
}

static restride_status add_tensor_in(struct builder *builder, const restride_value *value,
                                     const struct placement *placement, struct plan_buffer buffer,
                                     struct built_tensor **added)
{
    const struct value_state *state = state_of_shown_value(value);
    TRY_NEW(*added, &builder->plan->arena, 1);
    struct plan_tensor *tensor = &(*added)->tensor;
    tensor->value = state->value;
    tensor->desc = placement_desc(placement, &state->tensor);
    tensor->layout = value->shape.rank < 3 ? RESTRIDE_LAYOUT_PLANAR : placement->layout;
    tensor->producer = NO_STEP;
    buffer.bytes = desc_span_bytes(&tensor->desc);
    return builder_add_buffer(builder, &buffer, &tensor->buffer);
}

restride_status builder_add_tensor(struct builder *builder, const restride_value *value,
                                   const struct placement *placement, struct built_tensor **tensor)
{
    return add_tensor_in(builder, value, placement, (struct plan_buffer){.kind = BUFFER_ARENA}, tensor);
}

restride_status builder_add_view(struct builder *builder, const restride_value *value, const struct built_tensor *base,
                                 const struct view *view, struct built_tensor **tensor)
{
    TRY_NEW(*tensor, &builder->plan->arena, 1);
    const restride_layout layout = builder->decision->values[state_of_shown_value(value)->index].layout;
    (*tensor)->tensor = (struct plan_tensor){
        .value = state_of_shown_value(value)->value,
        .desc = view->desc,
        .layout = layout,
        .buffer = base->tensor.buffer,
        .offset = base->tensor.offset + view->offset * (int64_t)type_bytes(value->type),
        .producer = NO_STEP,
    };
    return RESTRIDE_OK;
}

static const struct placement given = {FORM_GIVEN, RESTRIDE_LAYOUT_PLANAR};

/* Other threads may be reading an encoded constant, so it cannot be loaded in place. Its elements are one more form. */
static restride_status constant_elements(const struct builder *builder, struct value *value, const void **elements)
{
    struct constant *constant = value->constant;
    if (!constant_is_held_encoded(constant)) {
        if (!value->tensor.data)
            TRY(value_load(value));
        *elements = value->tensor.data;
        return RESTRIDE_OK;
    }
    struct derived_store *store = builder->planning->target->derived;
    struct derived_filler filler = {0};
    void *decoded;
    bool is_new;
    TRY(derived_find_or_add(store, &filler, &constant_notes(constant)->decoded, 0, constant->bytes, &decoded, &is_new));
    const restride_status status = is_new ? constant_read(constant, 0, constant->bytes, decoded) : RESTRIDE_OK;
    derived_confirm(store, &filler, status == RESTRIDE_OK);
    *elements = decoded;
    return status;
}

static restride_status add_known_tensor(struct builder *builder, const struct value_state *state,
                                        struct built_tensor **tensor)
{
    TRY(add_tensor_in(builder, &state->shown, &given, (struct plan_buffer){.kind = BUFFER_CONSTANT}, tensor));
    struct plan_buffer *buffer = &builder->plan->buffers.items[(*tensor)->tensor.buffer];
    buffer->index = state->id;
    buffer->data = state->shown.data;
    if (state->shown.is_constant && buffer->data)
        return RESTRIDE_OK;
    if (state->shown.is_constant)
        return constant_elements(builder, state->value, &buffer->data);
    TRY_ALLOC(buffer->data = arena_copy(&builder->plan->arena, state->tensor.data, buffer->bytes, 1));
    return RESTRIDE_OK;
}

restride_status builder_own_tensor(struct builder *builder, const restride_value *value, struct built_tensor **tensor)
{
    const struct value_state *state = state_of_shown_value(value);
    const struct placement *placement = &builder->decision->values[state->index];
    struct built_tensor **own = &tensors_of(builder, value)->own;
    if (!*own && placement->kind == FORM_IN_CONCAT)
        return UNSUPPORTED("\"%s\" cannot lie inside its Concat at this shape", value->name);
    if (!*own)
        TRY(state->is_known ? add_known_tensor(builder, state, own)
                            : builder_add_tensor(builder, value, placement, own));
    *tensor = *own;
    return RESTRIDE_OK;
}

restride_status builder_start(struct builder *builder)
{
    const struct planning *planning = builder->planning;
    const struct graph *graph = planning->graph;
    struct plan *plan = builder->plan;
    plan->graph = graph;
    TRY_NEW(builder->values, &builder->arena, planning->values.count);
    TRY_NEW(plan->inputs, &plan->arena, graph->inputs.count);
    TRY_NEW(plan->outputs, &plan->arena, graph->outputs.count);

    /* Room for the usual numbers spares most of the regrowing. */
    plan->steps.capacity = plan->buffers.capacity = plan->tasks.capacity = planning->node_count + 4;
    TRY_NEW(plan->steps.items, &plan->arena, plan->steps.capacity);
    TRY_NEW(plan->buffers.items, &plan->arena, plan->buffers.capacity);
    TRY_NEW(plan->tasks.items, &plan->arena, plan->tasks.capacity);

    size_t nothing;
    TRY(builder_add_buffer(builder, &(struct plan_buffer){.kind = BUFFER_ARENA}, &nothing));
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const restride_value *value = &state_of(planning, graph->inputs.items[i])->shown;
        struct built_tensor **own = &tensors_of(builder, value)->own;
        TRY(add_tensor_in(builder, value, &given, (struct plan_buffer){.kind = BUFFER_INPUT, .index = i}, own));
        plan->inputs[i] = &(*own)->tensor;
    }
    return RESTRIDE_OK;
}

restride_status builder_begin_step(struct builder *builder, enum step_kind kind, size_t most_inputs,
                                   size_t most_outputs, struct plan_step **step)
{
    struct plan *plan = builder->plan;
    TRY_PUSH(
        plan->steps, &plan->arena,
        (struct plan_step){
            .kind = kind, .kernel = "view", .first_task = plan->tasks.count, .first_address = plan->addresses.count});
    *step = &plan->steps.items[plan->steps.count - 1];
    TRY_NEW((*step)->inputs, &plan->arena, most_inputs + most_outputs);
    (*step)->outputs = (*step)->inputs + most_inputs;
    return RESTRIDE_OK;
}

restride_status builder_set_nodes(struct builder *builder, struct plan_step *step, const restride_node *const *nodes,
                                  size_t count)
{
    TRY_NEW(step->nodes, &builder->plan->arena, count);
    step->node_count = count;
    for (size_t i = 0; i < count; i++)
        step->nodes[i] = state_of_shown_node(nodes[i])->node;
    step->op = nodes[0]->op_id == RESTRIDE_OP_CUSTOM ? node_op_name(step->nodes[0]) : nodes[0]->op;
    step->name = nodes[0]->name;
    return RESTRIDE_OK;
}

restride_status builder_add_address(struct builder *builder, const struct built_tensor *tensor,
                                    int64_t elements_further)
{
    const int64_t offset = tensor->tensor.offset + elements_further * (int64_t)type_bytes(tensor->tensor.desc.type);
    TRY_PUSH(builder->plan->addresses, &builder->plan->arena, (struct plan_address){tensor->tensor.buffer, offset});
    return RESTRIDE_OK;
}

/* Steps get their tensors from the builder, so each is the head of a built_tensor that is the builder's to change. */
static struct built_tensor *built(const struct plan_tensor *tensor)
{
    return (struct built_tensor *)tensor;
}

/* A step of one task joins the region before it, unless it reads what that region writes. */
static void assign_region(struct builder *builder, struct plan_step *step, size_t inputs_ready)
{
    const bool is_sociable = step->task_count == 1;
    const bool joins = is_sociable && builder->region_is_open && inputs_ready <= builder->region;
    if (joins)
        builder->plan->tasks.items[step->first_task].joins_previous = true;
    else
        builder->region++;
    builder->region_is_open = is_sociable;
}

void builder_end_step(struct builder *builder, struct plan_step *step)
{
    const struct plan *plan = builder->plan;
    step->task_count = plan->tasks.count - step->first_task;
    step->address_count = plan->addresses.count - step->first_address;
    step->executed = step->task_count > 0 || step->host_state;
    step->layout = step->outputs[0]->layout;

    size_t ready = 0;
    for (size_t i = 0; i < step->input_count; i++)
        if (built(step->inputs[i])->ready_region > ready)
            ready = built(step->inputs[i])->ready_region;
    if (step->executed)
        assign_region(builder, step, ready);
    step->region = builder->region;
    for (size_t i = 0; i < step->output_count; i++) {
        built(step->outputs[i])->tensor.producer = (size_t)(step - plan->steps.items);
        built(step->outputs[i])->ready_region = step->executed ? builder->region + 1 : ready;
    }
}
