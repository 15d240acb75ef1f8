#include "passes/plan/verify_plan.h"

#include "base/memory.h"
#include "ir/tensor/desc.h"
#include "ir/tensor/element.h"

#include <stdlib.h>

/* The arena is cut at every buffer's start. Each piece remembers which buffer wrote there last. */
struct ownership {
    size_t *starts, *owners;
    size_t count;
};

static restride_status check_bounds(const struct plan *plan, const struct plan_tensor *tensor)
{
    const restride_desc *desc = &tensor->desc;
    if (desc_bytes(desc) == 0)
        return RESTRIDE_OK;
    int64_t lowest = tensor->offset;
    for (int axis = 0; axis < desc->shape.rank; axis++)
        if (desc->strides[axis] < 0)
            lowest += (desc->shape.dims[axis] - 1) * desc->strides[axis] * (int64_t)type_bytes(desc->type);
    const struct plan_buffer *buffer = &plan->buffers.items[tensor->buffer];
    if (lowest < 0 || (size_t)lowest + desc_span_bytes(desc) > buffer->bytes ||
        (buffer->kind == BUFFER_ARENA && buffer->offset + buffer->bytes > plan->arena_bytes))
        return INTERNAL_ERROR("\"%s\" lies outside its buffer", tensor->value->name);
    return RESTRIDE_OK;
}

static int by_size(const void *a, const void *b)
{
    return (*(const size_t *)a > *(const size_t *)b) - (*(const size_t *)a < *(const size_t *)b);
}

static size_t first_piece(const struct ownership *ownership, size_t offset)
{
    return (size_t)((const size_t *)bsearch(&offset, ownership->starts, ownership->count, sizeof offset, by_size) -
                    ownership->starts);
}

static restride_status visit(const struct plan *plan, const struct ownership *ownership,
                             const struct plan_tensor *tensor, bool writes)
{
    const struct plan_buffer *buffer = &plan->buffers.items[tensor->buffer];
    TRY(check_bounds(plan, tensor));
    if (buffer->kind != BUFFER_ARENA || desc_bytes(&tensor->desc) == 0)
        return RESTRIDE_OK;
    for (size_t piece = first_piece(ownership, buffer->offset);
         piece < ownership->count && ownership->starts[piece] < buffer->offset + buffer->bytes; piece++) {
        if (writes)
            ownership->owners[piece] = tensor->buffer;
        else if (ownership->owners[piece] != tensor->buffer)
            return INTERNAL_ERROR("\"%s\" is read where something else was written", tensor->value->name);
    }
    return RESTRIDE_OK;
}

static bool is_written(const struct plan_step *step, const struct plan_tensor *output)
{
    return step->kind != STEP_SPLIT || output->buffer != step->inputs[0]->buffer;
}

static restride_status check_step(const struct plan *plan, const struct ownership *ownership,
                                  const struct plan_step *step)
{
    for (size_t i = 0; i < step->input_count; i++) {
        const size_t producer = step->inputs[i]->producer;
        if (producer != NO_STEP && plan->steps.items[producer].executed &&
            plan->steps.items[producer].region >= step->region)
            return INTERNAL_ERROR("\"%s\" is read before it is written", step->inputs[i]->value->name);
        TRY(visit(plan, ownership, step->inputs[i], false));
    }
    for (size_t i = 0; i < step->output_count; i++) {
        const enum buffer_kind kind = plan->buffers.items[step->outputs[i]->buffer].kind;
        if (!is_written(step, step->outputs[i]))
            continue;
        if (kind == BUFFER_INPUT || kind == BUFFER_CONSTANT)
            return INTERNAL_ERROR("\"%s\" would overwrite an input or a constant", step->outputs[i]->value->name);
        TRY(visit(plan, ownership, step->outputs[i], true));
    }
    return RESTRIDE_OK;
}

static restride_status check_all(const struct plan *plan, struct ownership *ownership)
{
    for (size_t i = 0; i < plan->buffers.count; i++)
        ownership->starts[i] = plan->buffers.items[i].offset;
    qsort(ownership->starts, plan->buffers.count, sizeof *ownership->starts, by_size);
    for (size_t i = 0; i < plan->buffers.count; i++)
        if (i == 0 || ownership->starts[i] != ownership->starts[i - 1])
            ownership->starts[ownership->count++] = ownership->starts[i];

    for (size_t s = 0; s < plan->steps.count; s++)
        if (plan->steps.items[s].executed)
            TRY_IN(check_step(plan, ownership, &plan->steps.items[s]), "step \"%s\"", plan->steps.items[s].name);
    for (size_t i = 0; i < plan->graph->outputs.count; i++)
        TRY(visit(plan, ownership, plan->outputs[i], false));
    return RESTRIDE_OK;
}

restride_status plan_verify(const struct plan *plan)
{
    size_t *memory = memory_zeroed(2 * plan->buffers.count, sizeof *memory);
    TRY_ALLOC(memory);
    const restride_status status = check_all(plan, &(struct ownership){memory, memory + plan->buffers.count, 0});
    memory_free(memory);
    return WITH_CONTEXT(status, "the plan is faulty");
}
