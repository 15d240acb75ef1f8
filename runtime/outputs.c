/* Where a request's outputs go, and how the caller gets them. */
#include "runtime/request.h"

#include "ir/ops/tensor.h"
#include "ir/tensor/shape.h"
#include "runtime/scalar_inputs.h"

restride_status restride_request_set_output(restride_request *request, size_t index, void *data, size_t capacity_bytes)
{
    const restride_model *model = request->model;
    if (index >= model->graph->outputs.count)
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

void survey_inputs(restride_request *request)
{
    request->input_spans.count = request->bound_spans.count = 0;
    for (size_t i = 0; i < request->variant->graph->inputs.count; i++) {
        const struct tensor *input = &request->inputs[i];
        if (input->type && !input->container)
            spans_add(&request->input_spans, input->data, tensor_bytes(input), i);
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

restride_status restride_request_output_length(const restride_request *request, size_t index, int64_t *length)
{
    const restride_model *model = request->model;
    if (index >= model->graph->outputs.count)
        return INVALID_ARGUMENT("%s: there is no output %zu", model->name, index);
    if (request->variant->program.graph ? !request->has_results : !request->plan)
        return INVALID_ARGUMENT("%s: there are no outputs before the request is %s", model->name,
                                request->variant->program.graph ? "run" : "prepared or run");
    const struct datum *result = &request->results[index];
    *length = result->is_absent ? -1 : result->tensor.container ? (int64_t)result->item_count : 1;
    return RESTRIDE_OK;
}

static restride_tensor planned_output(const restride_request *request, size_t index)
{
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
