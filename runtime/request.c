/* A request's inputs, outputs and memory. */
#include "runtime/request.h"

#include "ir/base/desc.h"
#include "ir/base/element.h"
#include "ir/base/memory.h"
#include "ir/base/shape.h"
#include "ir/base/sizes.h"

#include <string.h>

static restride_status reserve(struct reservation *reservation, size_t bytes)
{
    if (reservation->data && bytes <= reservation->bytes)
        return RESTRIDE_OK;
    /* Sizes that creep up, as a decoder's do, must not allocate on every call. */
    bytes = (size_t)max_i64((int64_t)bytes, (int64_t)(reservation->bytes + reservation->bytes / 2));
    memory_free(reservation->data);
    reservation->data = memory_aligned(bytes);
    reservation->bytes = reservation->data ? bytes : 0;
    return reservation->data ? RESTRIDE_OK
                             : FAIL(RESTRIDE_OUT_OF_MEMORY, "out of memory: running needs %zu bytes", bytes);
}

restride_status restride_request_create(restride_model *model, restride_request **request)
{
    if (!model || !request)
        return INVALID_ARGUMENT("restride_request_create needs a model, and a place for the request");
    TRY_ALLOC(*request = memory_zeroed(1, sizeof **request));
    (*request)->model = model;
    (*request)->inputs = memory_zeroed(model->graph->inputs.count, sizeof *(*request)->inputs);
    (*request)->outputs = memory_zeroed(model->graph->outputs.count, sizeof *(*request)->outputs);
    if ((*request)->inputs && (*request)->outputs)
        return RESTRIDE_OK;
    restride_request_free(*request);
    *request = NULL;
    return OUT_OF_MEMORY();
}

void restride_request_free(restride_request *request)
{
    if (!request)
        return;
    plan_cache_release(&request->model->cache, request->plan);
    for (size_t i = 0; request->outputs && i < request->model->graph->outputs.count; i++)
        memory_free(request->outputs[i].own.data);
    memory_free(request->key.data);
    memory_free(request->arena.data);
    memory_free(request->addresses.data);
    memory_free(request->step_seconds.data);
    memory_free(request->outputs);
    memory_free(request->inputs);
    memory_free(request);
}

static bool fits(const restride_shape *shape, const restride_shape *expected)
{
    for (int axis = 0; axis < expected->rank && axis < shape->rank; axis++)
        if (expected->dims[axis] >= 0 && expected->dims[axis] != shape->dims[axis])
            return false;
    return expected->rank < 0 || expected->rank == shape->rank;
}

static bool is_dense(const restride_tensor *tensor)
{
    restride_desc desc = {tensor->type, tensor->shape};
    if (!tensor->strides)
        return true;
    memcpy(desc.strides, tensor->strides, (size_t)tensor->shape.rank * sizeof *desc.strides);
    return desc_meets(&desc, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE, NULL);
}

static restride_status check_input(const restride_value_info *info, const restride_tensor *tensor)
{
    size_t bytes;
    if (tensor->type != info->type)
        return INVALID_ARGUMENT("its type is %s, but the model expects %s", type_name(tensor->type),
                                type_name(info->type));
    TRY(shape_bytes(&tensor->shape, tensor->type, &bytes));
    if (!fits(&tensor->shape, &info->shape))
        return INVALID_ARGUMENT("its shape is %s, but the model expects %s", shape_text(&tensor->shape).chars,
                                shape_text(&info->shape).chars);
    if (bytes && !tensor->data)
        return INVALID_ARGUMENT("it has no data");
    return bytes == 0 || is_dense(tensor) ? RESTRIDE_OK : INVALID_ARGUMENT("it must be dense and row-major");
}

restride_status restride_request_set_input(restride_request *request, size_t index, const restride_tensor *tensor)
{
    const restride_model *model = request->model;
    const restride_value_info *info = restride_model_input(model, index);
    if (!info || !tensor)
        return INVALID_ARGUMENT("%s: there is no input %zu, or no tensor was given for it", model->name, index);
    TRY_IN(check_input(info, tensor), "%s: input \"%s\"", model->name, info->name);
    request->is_prepared &= request->inputs[index].data == tensor->data;
    request->inputs[index] = (struct tensor){tensor->type, tensor->shape, tensor->data, NULL};
    return RESTRIDE_OK;
}

restride_status restride_request_set_output(restride_request *request, size_t index, void *data, size_t capacity_bytes)
{
    const restride_model *model = request->model;
    if (index >= model->graph->outputs.count)
        return INVALID_ARGUMENT("%s: there is no output %zu", model->name, index);
    if (data && model->settings.options.strided_outputs)
        return INVALID_ARGUMENT("%s: with strided_outputs, outputs are views and cannot be bound to a buffer",
                                model->name);
    struct request_output *output = &request->outputs[index];
    request->is_prepared &= output->bound == data && output->capacity == capacity_bytes;
    output->bound = data;
    output->capacity = capacity_bytes;
    return RESTRIDE_OK;
}

static restride_status find_plan(restride_request *request)
{
    restride_model *model = request->model;
    for (size_t i = 0; i < model->graph->inputs.count; i++)
        if (!request->inputs[i].type)
            return INVALID_ARGUMENT("input \"%s\" is not set", model->inputs[i].name);
    const size_t key_bytes = planner_key(model->cache.planner, request->inputs, request->key.data, request->key.bytes);
    if (key_bytes > request->key.bytes) {
        TRY(reserve(&request->key, key_bytes));
        planner_key(model->cache.planner, request->inputs, request->key.data, key_bytes);
    }
    if (request->plan && cached_plan_has_key(request->plan, request->key.data, key_bytes))
        return RESTRIDE_OK;

    plan_cache_release(&model->cache, request->plan);
    request->plan = NULL;
    request->is_prepared = false;
    request->profiled_runs = 0;
    return plan_cache_acquire(&model->cache, request->inputs, request->key.data, key_bytes, &request->plan);
}

static char *address_of(const restride_request *request, size_t buffer_index, int64_t offset)
{
    const struct plan_buffer *buffer = &request->plan->plan->buffers.items[buffer_index];
    const struct request_output *outputs = request->outputs;
    char *base = (char *)buffer->data;
    if (buffer->kind == BUFFER_ARENA)
        base = (char *)request->arena.data + buffer->offset;
    else if (buffer->kind == BUFFER_INPUT)
        base = request->inputs[buffer->index].data;
    else if (buffer->kind == BUFFER_OUTPUT)
        base = outputs[buffer->index].bound ? outputs[buffer->index].bound : outputs[buffer->index].own.data;
    return base ? base + offset : request->arena.data;
}

static restride_status prepare_output(restride_request *request, size_t index)
{
    const struct plan_tensor *tensor = request->plan->plan->outputs[index];
    struct request_output *output = &request->outputs[index];
    if (request->model->settings.options.strided_outputs) {
        restride_desc unblocked = tensor->desc;
        desc_meets(&tensor->desc, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_ANY_STRIDES, &unblocked);
        memcpy(output->strides, unblocked.strides, sizeof output->strides);
        return RESTRIDE_OK;
    }
    const size_t bytes = desc_bytes(&tensor->desc);
    if (output->bound && bytes > output->capacity)
        return INVALID_ARGUMENT("output \"%s\" of shape %s needs %zu bytes, but its buffer has %zu",
                                request->model->outputs[index].name, shape_text(&tensor->desc.shape).chars, bytes,
                                output->capacity);
    return output->bound ? RESTRIDE_OK : reserve(&output->own, bytes);
}

static bool overlaps(const void *data, size_t bytes, const void *other, size_t other_bytes)
{
    return data && other && bytes && other_bytes && (uintptr_t)data < (uintptr_t)other + other_bytes &&
           (uintptr_t)other < (uintptr_t)data + bytes;
}

/* A host that feeds an output back would otherwise get wrong values, or have its input freed under it. */
static restride_status check_not_overwritten(const restride_request *request, size_t index)
{
    const struct plan *plan = request->plan->plan;
    const void *data = request->inputs[index].data;
    const size_t bytes = desc_bytes(&plan->inputs[index]->desc);
    bool is_overwritten = overlaps(data, bytes, request->arena.data, request->arena.bytes);
    for (size_t i = 0; i < plan->graph->outputs.count; i++) {
        const struct request_output *output = &request->outputs[i];
        is_overwritten |= output->bound ? overlaps(data, bytes, output->bound, desc_bytes(&plan->outputs[i]->desc))
                                        : overlaps(data, bytes, output->own.data, output->own.bytes);
    }
    return is_overwritten ? INVALID_ARGUMENT("input \"%s\" lies where this request writes its outputs; copy it, or "
                                             "bind the output to another buffer",
                                             request->model->inputs[index].name)
                          : RESTRIDE_OK;
}

static restride_status prepare(restride_request *request)
{
    TRY(find_plan(request));
    if (request->is_prepared)
        return RESTRIDE_OK;
    const struct plan *plan = request->plan->plan;
    for (size_t i = 0; i < plan->graph->inputs.count; i++)
        TRY(check_not_overwritten(request, i));
    request->scratch_stride = (size_t)round_up((int64_t)plan->thread_scratch_bytes, CACHE_LINE_BYTES);
    TRY(reserve(&request->arena,
                plan->arena_bytes + request->scratch_stride * (size_t)request->model->target.traits.threads));
    request->scratch = (char *)request->arena.data + plan->arena_bytes;
    TRY(reserve(&request->step_seconds, plan->steps.count * sizeof(double)));
    for (size_t i = 0; i < plan->graph->outputs.count; i++)
        TRY(prepare_output(request, i));
    TRY(reserve(&request->addresses, plan->addresses.count * sizeof(void *)));
    void **addresses = request->addresses.data;
    for (size_t i = 0; i < plan->addresses.count; i++)
        addresses[i] = address_of(request, plan->addresses.items[i].buffer, plan->addresses.items[i].offset);
    request->is_prepared = true;
    return RESTRIDE_OK;
}

restride_status restride_request_prepare(restride_request *request)
{
    TRY_IN(prepare(request), "%s", request->model->name);
    return RESTRIDE_OK;
}

restride_status restride_request_run(restride_request *request)
{
    TRY(restride_request_prepare(request));
    TRY_IN(request_execute(request), "%s", request->model->name);
    return RESTRIDE_OK;
}

restride_status restride_request_output(const restride_request *request, size_t index, restride_tensor *tensor)
{
    const restride_model *model = request->model;
    if (index >= model->graph->outputs.count)
        return INVALID_ARGUMENT("%s: there is no output %zu", model->name, index);
    if (!request->plan)
        return INVALID_ARGUMENT("%s: there are no outputs before the request is prepared or run", model->name);
    const struct plan_tensor *output = request->plan->plan->outputs[index];
    *tensor =
        (restride_tensor){output->desc.type, output->desc.shape, address_of(request, output->buffer, output->offset),
                          model->settings.options.strided_outputs ? request->outputs[index].strides : NULL};
    return RESTRIDE_OK;
}

void restride_request_set_profiling(restride_request *request, bool on)
{
    request->is_profiling = on;
    if (on)
        request->profiled_runs = 0;
}
