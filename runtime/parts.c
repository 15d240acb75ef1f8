/* Plans and runs an excerpt of a model's graph. */
#include "runtime/request.h"

#include "base/memory.h"
#include "ir/ops/tensor.h"
#include "ir/tensor/desc.h"

restride_status allocate_part_run(restride_request *request, const struct model_part *part, struct part_run *run)
{
    if (!part->excerpt)
        return RESTRIDE_OK;
    TRY_NEW(run->inputs, &request->lists, part->excerpt->graph->inputs.count);
    TRY_NEW(run->outputs, &request->lists, part->excerpt->graph->outputs.count);
    return RESTRIDE_OK;
}

bool gather_part_inputs(const restride_request *request, const struct model_part *part, struct part_run *run)
{
    for (size_t i = 0; i < part->excerpt->sources.count; i++) {
        const struct source *source = &part->excerpt->sources.items[i];
        if (source->kind == FROM_INPUT)
            run->inputs[i] = request->inputs[source->index];
        if (source->kind != FROM_DIM)
            continue;
        const int64_t size = dim_evaluate(request->model->graph->dims, source->dim, request->symbol_values);
        if (size < 0)
            return false;
        run->inputs[i] = (struct tensor){RESTRIDE_FLOAT32, {2, {0, size}}};
    }
    return true;
}

restride_status plan_part_run(restride_request *request, struct model_part *part, struct part_run *run)
{
    bool is_new;
    return find_plan(request, &part->plans, run->inputs, &run->plan, &is_new);
}

static size_t aligned_bytes(const struct plan_tensor *tensor)
{
    return (size_t)round_up((int64_t)desc_bytes(&tensor->desc), CACHE_LINE_BYTES);
}

restride_status execute_part(restride_request *request, struct part_run *run)
{
    const struct plan *plan = run->plan->plan;
    for (size_t i = 0; i < plan->addresses.count; i++) {
        const struct plan_buffer *buffer = &plan->buffers.items[plan->addresses.items[i].buffer];
        if (buffer->kind == BUFFER_INPUT && buffer->bytes && !run->inputs[buffer->index].data)
            return INVALID_ARGUMENT("input \"%s\" has a shape but no data",
                                    plan->graph->inputs.items[buffer->index]->name);
    }
    size_t bytes = 0;
    for (size_t i = 0; i < plan->graph->outputs.count; i++)
        if (!checked_add(bytes, aligned_bytes(plan->outputs[i]), &bytes))
            return OUT_OF_MEMORY();
    TRY(reserve(&run->results, bytes));
    for (size_t i = 0, offset = 0; i < plan->graph->outputs.count; offset += aligned_bytes(plan->outputs[i++]))
        run->outputs[i] = (char *)run->results.data + offset;
    request->is_prepared = false;
    TRY(place_plan(request, plan, &(struct plan_buffers){run->inputs, run->outputs}));
    return execute_plan(request, plan);
}
