/* Where a request's outputs go, and how the caller gets them. */
#include "runtime/request.h"

#include "ir/ops/tensor.h"
#include "ir/tensor/shape.h"
#include "runtime/scalar_inputs.h"

restride_status restride_request_set_output(restride_request *request, size_t index, void *data, size_t capacity_bytes)
{
    const restride_model *model = request->model;
    if (index >= shown_output_count(model))
        return INVALID_ARGUMENT("%s: there is no output %zu", model->name, index);
    if (data && model->outputs[index].container)
        return INVALID_ARGUMENT("%s: output \"%s\" is %s, which cannot be bound to a buffer", model->name,
                                model->outputs[index].name, container_phrase(model->outputs[index].container));
    if (data && model->settings.options.strided_outputs)
        return INVALID_ARGUMENT("%s: with strided_outputs, outputs are views and cannot be bound to a buffer",
                                model->name);
    struct request_output *output = &request->outputs[index];
    request->is_prepared &= output->bound == data && output->capacity == capacity_bytes;
    output->bound = data;
    output->capacity = capacity_bytes;
    return RESTRIDE_OK;
}

static size_t span_of_past(const struct tensor *input, const struct cache_view *past)
{
    int64_t last = 0;
    for (int axis = 0; axis < CACHE_RANK; axis++)
        last += (input->shape.dims[axis] - 1) * past->strides[axis];
    return tensor_bytes(input) ? elements_bytes(input->type, last + 1) : 0;
}

void survey_inputs(restride_request *request)
{
    request->input_spans.count = request->bound_spans.count = 0;
    for (size_t i = 0; i < request->variant->graph->inputs.count; i++) {
        const struct tensor *input = &request->inputs[i];
        const size_t cache = request->decoding ? request->model->cache_of_input[i] : NO_INDEX;
        /* A past in the caller's buffer or in its room lies there to be appended to. */
        if (cache == NO_INDEX && input->type && !input->container)
            spans_add(&request->input_spans, input->data, tensor_bytes(input), i);
        else if (cache != NO_INDEX && request->decoding != IN_BOUND_BUFFERS && !request->caches[cache].past_room)
            spans_add(&request->input_spans, request->caches[cache].past.data,
                      span_of_past(input, &request->caches[cache].past), i);
    }
    spans_sort(&request->input_spans);
}

restride_status check_holds_no_input(const restride_request *request, const void *data, size_t bytes)
{
    const struct span *input = spans_find(&request->input_spans, data, bytes);
    if (!input)
        return RESTRIDE_OK;
    return INVALID_ARGUMENT(
        "input \"%s\" lies where this request writes its outputs; copy it, or bind the output to another buffer",
        request->model->inputs[input->owner].name);
}

restride_status claim_bound_output(restride_request *request, size_t index, const restride_shape *shape, size_t bytes)
{
    const struct request_output *output = &request->outputs[index];
    if (bytes > output->capacity)
        return INVALID_ARGUMENT("output \"%s\" of shape %s needs %zu bytes, but its buffer has %zu",
                                request->model->outputs[index].name, shape_text(shape).chars, bytes, output->capacity);
    spans_add(&request->bound_spans, output->bound, bytes, index);
    return check_holds_no_input(request, output->bound, bytes);
}

restride_status check_bound_outputs_apart(restride_request *request)
{
    spans_sort(&request->bound_spans);
    const struct span *first, *second = spans_find_pair(&request->bound_spans, &first);
    if (!second)
        return RESTRIDE_OK;
    const restride_value_info *outputs = request->model->outputs;
    return INVALID_ARGUMENT("the buffers of the outputs \"%s\" and \"%s\" overlap", outputs[first->owner].name,
                            outputs[second->owner].name);
}

static int64_t length_of(const struct datum *result)
{
    return result->is_absent ? -1 : result->tensor.container ? (int64_t)result->item_count : 1;
}

restride_status restride_request_output_length(const restride_request *request, size_t index, int64_t *length)
{
    const restride_model *model = request->model;
    if (index >= shown_output_count(model))
        return INVALID_ARGUMENT("%s: there is no output %zu", model->name, index);
    if (request->variant->program.graph ? !request->has_results : !request->plan)
        return INVALID_ARGUMENT("%s: there are no outputs before the request is %s", model->name,
                                request->variant->program.graph ? "run" : "prepared or run");
    *length = length_of(&request->results[index]);
    return RESTRIDE_OK;
}

static restride_tensor present_of(const restride_request *request, size_t index)
{
    const struct request_cache *cache = &request->caches[request->model->cache_of_output[index]];
    if (request->decoding == BY_COPY)
        return (restride_tensor){RESTRIDE_FLOAT32, cache->shape,
                                 request->has_results ? request->output_data[index] : NULL};
    const bool is_dense = request->decoding == IN_BOUND_BUFFERS && request->capacity == request->new_length;
    return (restride_tensor){RESTRIDE_FLOAT32, cache->shape, request->has_results ? cache->present.data : NULL,
                             is_dense ? NULL : cache->present.strides};
}

static restride_tensor planned_output(const restride_request *request, size_t index)
{
    if (request->decoding && request->model->cache_of_output[index] != NO_INDEX)
        return present_of(request, index);
    const struct plan *plan = request->plan->plan;
    const struct plan_tensor *output = plan->outputs[index];
    const struct plan_buffers buffers = {request->inputs, request->output_data};
    void *data = request->has_results ? address_in_plan(request, plan, &buffers, output->buffer, output->offset) : NULL;
    return (restride_tensor){
        output->desc.type, output->desc.shape, data,
        request->model->settings.options.strided_outputs ? request->outputs[index].strides + RESTRIDE_MAX_RANK : NULL};
}

restride_status restride_request_output_item(const restride_request *request, size_t index, size_t position,
                                             restride_tensor *tensor)
{
    const restride_model *model = request->model;
    int64_t length;
    TRY(restride_request_output_length(request, index, &length));
    if (length < 0)
        return INVALID_ARGUMENT("%s: output \"%s\" has no element", model->name, model->outputs[index].name);
    if (position >= (size_t)length)
        return INVALID_ARGUMENT("%s: output \"%s\" has no item %zu", model->name, model->outputs[index].name, position);
    return get_output_item(request, index, position, tensor);
}

restride_status get_output_item(const restride_request *request, size_t index, size_t position, restride_tensor *tensor)
{
    const struct datum *result = &request->results[index];
    if (result->tensor.container)
        result = sequence_item(result, position);
    *tensor = request->variant->program.graph
                  ? (restride_tensor){result->tensor.type, result->tensor.shape, result->tensor.data}
                  : planned_output(request, index);
    const struct variant *variant = request->variant;
    if (variant->scalar_sources[index]) {
        const int32_t own_rank = tensor->shape.rank;
        add_broadcast_axes(variant->graph, variant->scalar_sources[index], request->given_ranks, &tensor->shape);
        if (tensor->strides)
            tensor->strides -= tensor->shape.rank - own_rank;
    }
    return RESTRIDE_OK;
}

restride_status restride_request_output(const restride_request *request, size_t index, restride_tensor *tensor)
{
    const restride_value_info *info = restride_model_output(request->model, index);
    if (info && info->container & RESTRIDE_SEQUENCE)
        return INVALID_ARGUMENT("%s: output \"%s\" is %s, and no tensor", request->model->name, info->name,
                                container_phrase(info->container));
    return restride_request_output_item(request, index, 0, tensor);
}
