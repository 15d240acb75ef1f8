/* Walks the graph once, giving each value its descriptor and each node its step, with a Reorder wherever a consumer
 * cannot read what is there. */
#include "passes/plan/lower.h"

#include "base/memory.h"
#include "ir/tensor/desc.h"
#include "passes/plan/binder.h"
#include "passes/plan/host_step.h"
#include "passes/plan/memory_plan.h"

static const struct placement *placement_of(const struct builder *builder, const restride_value *value)
{
    return &builder->decision->values[state_of_shown_value(value)->index];
}

static restride_status add_copy_of(struct builder *builder, const restride_value *value,
                                   const struct built_tensor *source, struct placement placement,
                                   struct built_tensor **copy)
{
    struct plan_step *step;
    TRY(builder_add_tensor(builder, value, &placement, copy));
    TRY(builder_begin_step(builder, STEP_REORDER, 1, 1, &step));
    step->op = "Reorder";
    TRY_ALLOC(step->name = arena_format(&builder->plan->arena, "%s/%s", value->name,
                                        placement.kind == FORM_ROUNDED ? "bfloat16" : layout_name(placement.layout)));
    step->inputs[step->input_count++] = &source->tensor;
    step->outputs[step->output_count++] = &(*copy)->tensor;
    TRY(builder_add_address(builder, source, 0));
    TRY(builder_add_address(builder, *copy, 0));
    TRY(bind_copies(builder, step, desc_bytes(&source->tensor.desc) > 0,
                    (const restride_desc[]){source->tensor.desc, (*copy)->tensor.desc}));
    builder_end_step(builder, step);
    return RESTRIDE_OK;
}

static restride_status add_reorder(struct builder *builder, const restride_value *value, restride_layout layout,
                                   struct built_tensor **copy)
{
    struct built_tensor *source;
    TRY(builder_own_tensor(builder, value, &source));
    return add_copy_of(builder, value, source, (struct placement){FORM_DENSE, layout}, copy);
}

/* One Reorder serves every consumer that wants its layout. */
static restride_status reordered(struct builder *builder, const restride_value *value, restride_layout layout,
                                 struct built_tensor **tensor)
{
    if (value->shape.rank < 3 || layout == RESTRIDE_LAYOUT_AUTO)
        layout = RESTRIDE_LAYOUT_PLANAR;
    struct built_tensor **copy = &tensors_of(builder, value)->reordered[layout - FIRST_LAYOUT];
    if (!*copy)
        TRY(add_reorder(builder, value, layout, copy));
    *tensor = *copy;
    return RESTRIDE_OK;
}

/* `*tensor` comes as the value's own. */
static restride_status rounded(struct builder *builder, const restride_value *value, struct built_tensor **tensor)
{
    if (placement_of(builder, value)->kind == FORM_ROUNDED)
        return RESTRIDE_OK;
    struct built_tensor **copy = &tensors_of(builder, value)->rounded;
    if (!*copy && !desc_meets(&(*tensor)->tensor.desc, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE, NULL))
        TRY(reordered(builder, value, RESTRIDE_LAYOUT_PLANAR, tensor));
    if (!*copy)
        TRY(add_copy_of(builder, value, *tensor, (struct placement){FORM_ROUNDED, RESTRIDE_LAYOUT_PLANAR}, copy));
    *tensor = *copy;
    return RESTRIDE_OK;
}

static restride_status resolve_operand(struct builder *builder, const restride_operand *operand, bool is_output,
                                       struct built_tensor **tensor, restride_desc *desc)
{
    TRY(builder_own_tensor(builder, operand->value, tensor));
    if (operand->is_rounded)
        TRY(rounded(builder, operand->value, tensor));
    if (desc_meets(&(*tensor)->tensor.desc, operand->layout, operand->spacing, desc))
        return RESTRIDE_OK;
    if (is_output)
        return UNSUPPORTED("its kernel cannot write \"%s\" where it was to go at this shape", operand->value->name);
    TRY(reordered(builder, operand->value, operand->layout, tensor));
    *desc = (*tensor)->tensor.desc;
    return RESTRIDE_OK;
}

static restride_status note_overwrite(struct builder *builder, const struct plan_step *step,
                                      const restride_operand *operands)
{
    const struct plan_tensor *output = step->outputs[0];
    for (size_t i = 0; i < step->input_count; i++) {
        bool is_safe = operands[i].is_overwritable;
        for (size_t j = 0; is_safe && j < step->input_count; j++)
            if (step->inputs[j]->buffer == step->inputs[i]->buffer)
                is_safe = operands[j].is_overwritable && step->inputs[j]->offset == output->offset &&
                          desc_equal(&step->inputs[j]->desc, &output->desc);
        if (is_safe)
            TRY_PUSH(builder->overwrites, &builder->arena,
                     (struct overwrite){builder->plan->steps.count - 1, step->inputs[i]->buffer, output->buffer});
    }
    return RESTRIDE_OK;
}

static restride_status lower_computation(struct builder *builder, const struct node_state *node,
                                         const struct node_decision *decision)
{
    enum { FEW_OPERANDS = 20 };
    const struct kernel_offer *chosen;
    TRY(copy_offer(builder->planning, &builder->arena, decision->offer, &chosen));
    const restride_offer *offer = &chosen->given;
    const size_t count = offer->input_count + offer->output_count;
    struct built_tensor *few_tensors[FEW_OPERANDS];
    restride_desc few_descs[FEW_OPERANDS];
    struct built_tensor **tensors = few_tensors;
    restride_desc *descs = few_descs;
    if (count > FEW_OPERANDS) {
        TRY_NEW(tensors, &builder->arena, count);
        TRY_NEW(descs, &builder->arena, count);
    }
    for (size_t i = 0; i < count; i++)
        TRY(resolve_operand(builder, &offer->operands[i], i >= offer->input_count, &tensors[i], &descs[i]));

    struct plan_step *step;
    TRY(builder_begin_step(builder, decision->kind, offer->input_count, offer->output_count, &step));
    TRY(builder_set_nodes(builder, step, offer->nodes, offer->node_count));
    TRY_ALLOC(step->kernel = lasting_offer_name(&builder->plan->arena, chosen));
    step->cost = offer->cost;
    step->flops = offer->flops;
    step->peak_cost = offer->peak_cost;
    for (size_t i = 0; i < count; i++) {
        *(i < offer->input_count ? &step->inputs[step->input_count++] : &step->outputs[step->output_count++]) =
            &tensors[i]->tensor;
        step->bytes += desc_bytes(&descs[i]);
        TRY(builder_add_address(builder, tensors[i], 0));
    }
    if (decision->kind == STEP_KERNEL) {
        for (size_t i = 0; i < offer->node_count; i++)
            if (is_withheld_from_plugins(&state_of_shown_node(offer->nodes[i])->call))
                return UNSUPPORTED("an operand is empty at this shape");
        TRY(bind_kernel(builder, step, chosen, descs));
        TRY(note_overwrite(builder, step, offer->operands));
    } else {
        TRY(host_step_bind(builder->plan, step, &node->call, offer->layout, descs));
    }
    builder_end_step(builder, step);
    return RESTRIDE_OK;
}

static restride_status begin_movement(struct builder *builder, const struct node_state *node, enum step_kind kind,
                                      struct plan_step **step)
{
    TRY(builder_begin_step(builder, kind, node->shown.input_count, node->shown.output_count, step));
    return builder_set_nodes(builder, *step, (const restride_node *const[]){&node->shown}, 1);
}

static restride_status viewed_input(struct builder *builder, const struct node_state *node, struct built_tensor **input)
{
    const restride_layout layout = builder->decision->nodes[node->index].reordered_input;
    const restride_value *value = node->shown.inputs[0];
    return layout == RESTRIDE_LAYOUT_AUTO ? builder_own_tensor(builder, value, input)
                                          : reordered(builder, value, layout, input);
}

static restride_status lower_view(struct builder *builder, const struct node_state *node)
{
    struct built_tensor *input;
    struct view view;
    TRY(viewed_input(builder, node, &input));
    if (!view_through(&node->call, &input->tensor.desc, &view))
        return UNSUPPORTED("it is no view at this shape");
    struct built_tensor **output = &tensors_of(builder, node->shown.outputs[0])->own;
    TRY(builder_add_view(builder, node->shown.outputs[0], input, &view, output));
    struct plan_step *step;
    TRY(begin_movement(builder, node, STEP_VIEW, &step));
    step->inputs[step->input_count++] = &input->tensor;
    step->outputs[step->output_count++] = &(*output)->tensor;
    builder_end_step(builder, step);
    return RESTRIDE_OK;
}

struct copy_list {
    LIST(restride_desc) pairs;
};

/* Adds the copy between a part of the whole and a tensor, in either direction. */
static restride_status add_copy(struct builder *builder, struct copy_list *copies, const struct built_tensor *whole,
                                const struct view *part, const struct built_tensor *piece, bool into_whole)
{
    if (desc_bytes(&part->desc) == 0)
        return RESTRIDE_OK;
    for (int side = 0; side < 2; side++) {
        const bool is_whole = side == (int)into_whole;
        TRY_PUSH(copies->pairs, &builder->arena, is_whole ? part->desc : piece->tensor.desc);
        TRY(builder_add_address(builder, is_whole ? whole : piece, is_whole ? part->offset : 0));
    }
    return RESTRIDE_OK;
}

static restride_status lower_split(struct builder *builder, const struct node_state *node)
{
    struct built_tensor *input;
    struct plan_step *step;
    TRY(viewed_input(builder, node, &input));
    TRY(begin_movement(builder, node, STEP_SPLIT, &step));
    step->inputs[step->input_count++] = &input->tensor;
    struct copy_list copies = {0};
    const int axis = parted_axis(node);
    int64_t start = 0;
    for (size_t i = 0; i < node->shown.output_count; i++) {
        const restride_value *value = node->shown.outputs[i];
        const struct view part = view_of_part(&input->tensor.desc, axis, start, value->shape.dims[axis]);
        struct built_tensor **output = &tensors_of(builder, value)->own;
        if (placement_of(builder, value)->kind != FORM_VIEW) {
            TRY(builder_own_tensor(builder, value, output));
            TRY(add_copy(builder, &copies, input, &part, *output, false));
        } else if (part.desc.first_lane) {
            return UNSUPPORTED("\"%s\" starts inside a block at this shape", value->name);
        } else {
            TRY(builder_add_view(builder, value, input, &part, output));
        }
        step->outputs[step->output_count++] = &(*output)->tensor;
        start += value->shape.dims[axis];
    }
    TRY(bind_copies(builder, step, copies.pairs.count / 2, copies.pairs.items));
    builder_end_step(builder, step);
    return RESTRIDE_OK;
}

static restride_status place_concat_inputs(struct builder *builder, const struct node_state *node)
{
    struct built_tensor *output;
    TRY(builder_own_tensor(builder, node->shown.outputs[0], &output));
    const int axis = parted_axis(node);
    int64_t start = 0;
    for (size_t i = 0; i < node->shown.input_count; i++) {
        const restride_value *value = node->shown.inputs[i];
        const struct view part = view_of_part(&output->tensor.desc, axis, start, value->shape.dims[axis]);
        struct built_tensor **input = &tensors_of(builder, value)->own;
        if (placement_of(builder, value)->consumer == &builder->planning->prototype->nodes[node->index] && !*input &&
            !part.desc.first_lane)
            TRY(builder_add_view(builder, value, output, &part, input));
        start += value->shape.dims[axis];
    }
    return RESTRIDE_OK;
}

static restride_status lower_concat(struct builder *builder, const struct node_state *node)
{
    const struct built_tensor *output = tensors_of(builder, node->shown.outputs[0])->own;
    struct plan_step *step;
    TRY(begin_movement(builder, node, STEP_CONCAT, &step));
    step->outputs[step->output_count++] = &output->tensor;
    struct copy_list copies = {0};
    const int axis = parted_axis(node);
    int64_t start = 0;
    for (size_t i = 0; i < node->shown.input_count; i++) {
        const restride_value *value = node->shown.inputs[i];
        struct built_tensor *input;
        TRY(builder_own_tensor(builder, value, &input));
        const struct view part = view_of_part(&output->tensor.desc, axis, start, value->shape.dims[axis]);
        if (!lies_at(&input->tensor, &output->tensor, &part))
            TRY(add_copy(builder, &copies, output, &part, input, true));
        step->inputs[step->input_count++] = &input->tensor;
        start += value->shape.dims[axis];
    }
    TRY(bind_copies(builder, step, copies.pairs.count / 2, copies.pairs.items));
    builder_end_step(builder, step);
    return RESTRIDE_OK;
}

static restride_status lower_node(struct builder *builder, const struct node_state *node)
{
    const struct node_decision *decision = &builder->decision->nodes[node->index];
    switch (decision->kind) {
    case STEP_VIEW:
        return lower_view(builder, node);
    case STEP_SPLIT:
        return lower_split(builder, node);
    case STEP_CONCAT:
        return lower_concat(builder, node);
    default:
        return decision->offer ? lower_computation(builder, node, decision) : RESTRIDE_OK;
    }
}

static bool can_become_output(const struct builder *builder, const struct built_tensor *tensor)
{
    const struct plan_buffer *buffer = &builder->plan->buffers.items[tensor->tensor.buffer];
    return buffer->kind == BUFFER_ARENA && tensor->tensor.offset == 0 &&
           buffer->bytes == desc_bytes(&tensor->tensor.desc) &&
           desc_meets(&tensor->tensor.desc, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE, NULL);
}

/* Where a tensor fills its buffer densely, the caller's memory takes that buffer's place. */
static restride_status lower_output(struct builder *builder, size_t index)
{
    const struct planning *planning = builder->planning;
    const restride_value *value = &state_of(planning, planning->graph->outputs.items[index].value)->shown;
    struct built_tensor *tensor;
    TRY(builder_own_tensor(builder, value, &tensor));
    if (planning->options.strided_outputs) {
        if (!desc_meets(&tensor->tensor.desc, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_ANY_STRIDES, NULL))
            TRY(reordered(builder, value, RESTRIDE_LAYOUT_PLANAR, &tensor));
    } else if (desc_bytes(&tensor->tensor.desc) > 0) {
        if (!can_become_output(builder, tensor))
            TRY(reordered(builder, value, RESTRIDE_LAYOUT_PLANAR, &tensor));
        if (!can_become_output(builder, tensor))
            TRY(add_reorder(builder, value, RESTRIDE_LAYOUT_PLANAR, &tensor));
        struct plan_buffer *buffer = &builder->plan->buffers.items[tensor->tensor.buffer];
        buffer->kind = BUFFER_OUTPUT;
        buffer->index = index;
    }
    builder->plan->outputs[index] = &tensor->tensor;
    return RESTRIDE_OK;
}

static restride_status build(struct builder *builder)
{
    const struct planning *planning = builder->planning;
    TRY(builder_start(builder));
    /* The outermost Concat of a nest must have its place before the ones inside it. */
    for (size_t n = planning->node_count; n-- > 0;)
        if (planning->nodes[n].runs && builder->decision->nodes[n].kind == STEP_CONCAT)
            TRY(node_context(planning->nodes[n].node, place_concat_inputs(builder, &planning->nodes[n])));
    for (size_t n = 0; n < planning->node_count; n++)
        if (planning->nodes[n].runs)
            TRY(node_context(planning->nodes[n].node, lower_node(builder, &planning->nodes[n])));
    for (size_t i = 0; i < planning->graph->outputs.count; i++)
        TRY(lower_output(builder, i));
    return plan_memory(builder);
}

restride_status lower(const struct planning *planning, const struct decision *decision, struct plan **plan)
{
    TRY_ALLOC(*plan = memory_zeroed(1, sizeof **plan));
    struct builder builder = {.planning = planning, .decision = decision, .plan = *plan};
    const restride_status status = build(&builder);
    arena_free(&builder.arena);
    if (status != RESTRIDE_OK) {
        plan_free(*plan);
        *plan = NULL;
    }
    return status;
}
