/* A request's life, and how a model of one stage is prepared for it. */
#include "runtime/request.h"

#include "ir/base/desc.h"
#include "ir/base/memory.h"
#include "ir/base/sizes.h"

#include <string.h>

restride_status reserve(struct reservation *reservation, size_t bytes)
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

static restride_status allocate_lists(restride_request *request)
{
    const struct graph *graph = request->model->graph;
    TRY_NEW(request->inputs, &request->lists, graph->inputs.count);
    TRY_NEW(request->input_sequences, &request->lists, graph->inputs.count);
    TRY_NEW(request->outputs, &request->lists, graph->outputs.count);
    TRY_NEW(request->output_data, &request->lists, graph->outputs.count);
    TRY_NEW(request->results, &request->lists, graph->outputs.count);
    TRY_NEW(request->input_spans.items, &request->lists, graph->inputs.count);
    TRY_NEW(request->bound_spans.items, &request->lists, graph->outputs.count);
    TRY_NEW(request->stage_plans, &request->lists, request->model->program.stages.count);
    return RESTRIDE_OK;
}

static int32_t join_stream(restride_model *model)
{
    int32_t emptiest = 0;
    pthread_mutex_lock(&model->lock);
    for (int32_t stream = 1; stream < model->device_info.streams; stream++)
        if (model->requests_by_stream[stream] < model->requests_by_stream[emptiest])
            emptiest = stream;
    model->requests_by_stream[emptiest]++;
    pthread_mutex_unlock(&model->lock);
    return emptiest;
}

static restride_status create(restride_model *model, restride_request **request)
{
    TRY_ALLOC(*request = memory_zeroed(1, sizeof **request));
    (*request)->model = model;
    const restride_status status = allocate_lists(*request);
    if (status != RESTRIDE_OK) {
        arena_free(&(*request)->lists);
        memory_free(*request);
        *request = NULL;
        return status;
    }
    (*request)->stream = join_stream(model);
    return RESTRIDE_OK;
}

restride_status restride_request_create(restride_model *model, restride_request **request)
{
    if (!model || !request)
        return INVALID_ARGUMENT("restride_request_create needs a model, and a place for the request");
    struct budget_scope scope;
    budget_enter(&scope, &model->settings.budget);
    TRY_IN(budget_leave(&scope, create(model, request)), "%s", model->name);
    return RESTRIDE_OK;
}

static void release_plans(restride_request *request)
{
    restride_model *model = request->model;
    plan_cache_release(model->caches, request->plan);
    request->plan = NULL;
    request->is_prepared = false;
    for (size_t i = 0; i < model->program.stages.count; i++) {
        plan_cache_release(&model->caches[i], request->stage_plans[i]);
        request->stage_plans[i] = NULL;
    }
}

void restride_request_free(restride_request *request)
{
    if (!request)
        return;
    restride_model *model = request->model;
    struct budget_scope scope;
    budget_enter(&scope, &model->settings.budget);
    pthread_mutex_lock(&model->lock);
    model->requests_by_stream[request->stream]--;
    pthread_mutex_unlock(&model->lock);
    release_plans(request);
    for (size_t i = 0; i < model->graph->outputs.count; i++) {
        memory_free(request->outputs[i].own.data);
        memory_free(request->outputs[i].spare.data);
    }
    datums_release(&request->pool, request->input_sequences, model->graph->inputs.count);
    datums_release(&request->pool, request->results, model->graph->outputs.count);
    block_pool_free(&request->pool);
    memory_free(request->key.data);
    memory_free(request->arena.data);
    memory_free(request->addresses.data);
    profile_clear(&request->profile);
    arena_free(&request->lists);
    memory_free(request);
    (void)budget_leave(&scope, RESTRIDE_OK);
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
    if (output->bound) {
        request->output_data[index] = output->bound;
        return claim_bound_output(request, index, &tensor->desc.shape, bytes);
    }
    if (spans_find(&request->input_spans, output->own.data, output->own.bytes)) {
        const struct reservation fed_back = output->own;
        TRY(check_holds_no_input(request, output->spare.data, output->spare.bytes));
        output->own = output->spare;
        output->spare = fed_back;
    }
    request->output_data[index] = NULL;
    TRY(reserve(&output->own, bytes));
    request->output_data[index] = output->own.data;
    return RESTRIDE_OK;
}

static restride_status prepare(restride_request *request)
{
    const restride_model *model = request->model;
    for (size_t i = 0; i < model->graph->inputs.count; i++)
        if (!request->inputs[i].type && !(model->inputs[i].container & RESTRIDE_OPTIONAL))
            return INVALID_ARGUMENT("input \"%s\" is not set", model->inputs[i].name);
    if (model->program.graph)
        return RESTRIDE_OK;
    bool is_new;
    const restride_status status = find_plan(request, model->caches, request->inputs, &request->plan, &is_new);
    if (is_new) {
        request->is_prepared = false;
        profile_clear(&request->profile);
    }
    if (status != RESTRIDE_OK || request->is_prepared)
        return status;
    survey_inputs(request);
    TRY(check_holds_no_input(request, request->arena.data, request->arena.bytes));
    for (size_t i = 0; i < model->graph->outputs.count; i++)
        TRY(prepare_output(request, i));
    TRY(check_bound_outputs_apart(request));
    TRY(place_plan(request, request->plan->plan, &(struct plan_buffers){request->inputs, request->output_data}));
    request->is_prepared = true;
    return RESTRIDE_OK;
}

static restride_status prepare_and_run(restride_request *request)
{
    TRY(prepare(request));
    request->profile.runs += request->is_profiling;
    return request->model->program.graph ? run_in_stages(request, NULL) : execute_plan(request, request->plan->plan);
}

static void give_back(const restride_request *request, struct reservation *reservation)
{
    /* An output may have been fed back. A model in stages keeps its results elsewhere. */
    if (!request->model->program.graph && spans_find(&request->input_spans, reservation->data, reservation->bytes))
        return;
    memory_free(reservation->data);
    *reservation = (struct reservation){0};
}

void request_trim(restride_request *request)
{
    restride_model *model = request->model;
    release_plans(request);
    for (size_t i = 0; i < model->program.stages.count; i++)
        plan_cache_trim(&model->caches[i]);
    survey_inputs(request);
    for (size_t i = 0; i < model->graph->outputs.count; i++) {
        give_back(request, &request->outputs[i].own);
        give_back(request, &request->outputs[i].spare);
    }
    give_back(request, &request->arena);
    block_pool_free(&request->pool);
    profile_clear(&request->profile);
}

/* What was kept for other shapes must not be the cause of a refusal, and a refused call must not starve the next. */
static restride_status within_budget(restride_status (*work)(restride_request *), restride_request *request)
{
    struct budget_scope scope;
    budget_enter(&scope, &request->model->settings.budget);
    restride_status status = work(request);
    if (budget_has_refused(&scope, status)) {
        request_trim(request);
        status = work(request);
    }
    if (budget_has_refused(&scope, status))
        request_trim(request);
    TRY_IN(budget_leave(&scope, status), "%s", request->model->name);
    return RESTRIDE_OK;
}

restride_status restride_request_prepare(restride_request *request)
{
    return within_budget(prepare, request);
}

restride_status restride_request_run(restride_request *request)
{
    return within_budget(prepare_and_run, request);
}

void restride_request_set_cancelled(restride_request *request, bool on)
{
    __atomic_store_n(&request->is_cancelled, on, __ATOMIC_RELAXED);
}

restride_status restride_request_enter_stream(restride_request *request)
{
    const struct target *target = &request->model->target;
    return target->plugin->enter_stream
               ? target_status(target, target->plugin->enter_stream(target->device, request->stream))
               : RESTRIDE_OK;
}

void restride_request_set_profiling(restride_request *request, bool on)
{
    request->is_profiling = on;
    if (!on)
        return;
    struct budget_scope scope;
    budget_enter(&scope, &request->model->settings.budget);
    profile_clear(&request->profile);
    (void)budget_leave(&scope, RESTRIDE_OK);
}
