/* What a request keeps from one run to the next. A state is an input of the graph that the request sets itself. */
#include "runtime/request.h"

#include "ir/ops/tensor.h"

#include <string.h>

static size_t input_of(const restride_request *request, size_t state)
{
    return shown_input_count(request->model) + state;
}

static restride_status check_state(const restride_request *request, size_t state, const restride_tensor *tensor)
{
    const restride_value_info *info = &request->model->inputs[input_of(request, state)];
    TRY_IN(check_tensor(info, tensor), "the state \"%s\"", info->name);
    return RESTRIDE_OK;
}

restride_status start_states(restride_request *request)
{
    restride_model *model = request->model;
    struct part_run *run = &request->initializer;
    bool are_set = true;
    for (size_t i = 0; i < model->graph->states.count; i++)
        are_set &= request->states[i].is_set;
    if (are_set)
        return RESTRIDE_OK;
    gather_part_inputs(request, &model->initializer, run);
    TRY(plan_part_run(request, &model->initializer, run));
    TRY(execute_part(request, run));
    for (size_t i = 0; i < model->graph->states.count; i++) {
        const restride_desc *desc = &run->plan->plan->outputs[i]->desc;
        const restride_tensor initial = {desc->type, desc->shape, run->outputs[i]};
        if (request->states[i].is_set)
            continue;
        TRY(check_state(request, i, &initial));
        put_tensor(request, input_of(request, i), &initial);
    }
    return RESTRIDE_OK;
}

static restride_status copy_to_spare(restride_request *request, size_t state, const restride_tensor *tensor)
{
    const size_t bytes = elements_bytes(tensor->type, shape_count(&tensor->shape));
    TRY(check_state(request, state, tensor));
    TRY(reserve(&request->states[state].spare, bytes));
    if (bytes)
        memcpy(request->states[state].spare.data, tensor->data, bytes);
    return RESTRIDE_OK;
}

static void take_spare(restride_request *request, size_t index, restride_tensor tensor)
{
    struct request_state *state = &request->states[index];
    *state = (struct request_state){state->spare, state->value, true};
    tensor.data = state->value.data;
    put_tensor(request, input_of(request, index), &tensor);
}

static bool stays_in_its_room(const restride_request *request, size_t state)
{
    return request->decoding == AS_VIEWS && request->model->cache_of_input[input_of(request, state)] != NO_INDEX;
}

restride_status advance_states(restride_request *request)
{
    const size_t count = request->model->graph->states.count, first = shown_output_count(request->model);
    restride_tensor next;
    for (size_t i = 0; i < count; i++) {
        TRY(get_output_item(request, first + i, 0, &next));
        if (!stays_in_its_room(request, i))
            TRY(copy_to_spare(request, i, &next));
    }
    for (size_t i = 0; i < count; i++) {
        TRY(get_output_item(request, first + i, 0, &next));
        request->states[i].is_set = true;
        if (stays_in_its_room(request, i))
            put_tensor(request, input_of(request, i), &next);
        else
            take_spare(request, i, next);
    }
    return RESTRIDE_OK;
}

size_t restride_model_state_count(const restride_model *model)
{
    return model->graph->states.count;
}

const restride_value_info *restride_model_state(const restride_model *model, size_t index)
{
    return index < model->graph->states.count ? &model->inputs[shown_input_count(model) + index] : NULL;
}

static restride_status check_index(const restride_request *request, size_t index)
{
    return restride_model_state(request->model, index)
               ? RESTRIDE_OK
               : INVALID_ARGUMENT("%s: there is no state %zu", request->model->name, index);
}

restride_status restride_request_state(const restride_request *request, size_t index, restride_tensor *tensor)
{
    const restride_model *model = request->model;
    TRY(check_index(request, index));
    const struct tensor *input = &request->inputs[input_of(request, index)];
    const size_t cache = cache_fed_by(model, input_of(request, index));
    if (!request->states[index].is_set)
        *tensor = (restride_tensor){0};
    else if (cache == NO_INDEX)
        *tensor = (restride_tensor){input->type, input->shape, input->data};
    else
        *tensor = (restride_tensor){input->type, input->shape, request->caches[cache].past.data,
                                    request->caches[cache].past.strides};
    return RESTRIDE_OK;
}

restride_status restride_request_set_state(restride_request *request, size_t index, const restride_tensor *tensor)
{
    TRY(check_index(request, index));
    if (!tensor) {
        request->states[index].is_set = false;
        put_tensor(request, input_of(request, index), &(restride_tensor){0});
        return RESTRIDE_OK;
    }
    size_t bytes;
    struct budget_scope scope;
    TRY_IN(check_dense_tensor(tensor, &bytes), "%s: the state \"%s\"", request->model->name,
           restride_model_state(request->model, index)->name);
    budget_enter(&scope, &request->model->settings.budget);
    TRY_IN(budget_leave(&scope, copy_to_spare(request, index, tensor)), "%s", request->model->name);
    take_spare(request, index, (restride_tensor){tensor->type, tensor->shape});
    return RESTRIDE_OK;
}

void restride_request_reset_state(restride_request *request)
{
    for (size_t i = 0; i < request->model->graph->states.count; i++)
        restride_request_set_state(request, i, NULL);
}
