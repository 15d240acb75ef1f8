/* A request's life, and how a model of one stage is prepared for it. */
#include "runtime/request.h"

#include "base/memory.h"
#include "ir/ops/tensor.h"
#include "ir/tensor/desc.h"

#include <string.h>

static restride_status allocate_lists(restride_request *request)
{
    const struct graph *graph = request->model->graph;
    const size_t input_count = graph->inputs.count + graph->overridables.count;
    size_t stage_count = 0;
    for (size_t kind = 0; kind < VARIANT_COUNT; kind++)
        if (request->model->variants[kind].program.stages.count > stage_count)
            stage_count = request->model->variants[kind].program.stages.count;
    TRY_NEW(request->inputs, &request->lists, input_count);
    TRY_NEW(request->given_ranks, &request->lists, input_count);
    TRY_NEW(request->is_overridden, &request->lists, graph->overridables.count);
    TRY_NEW(request->symbol_values, &request->lists, dim_input_symbol_count(graph->dims));
    TRY_NEW(request->input_sequences, &request->lists, input_count);
    TRY_NEW(request->outputs, &request->lists, graph->outputs.count);
    TRY_NEW(request->output_data, &request->lists, graph->outputs.count);
    TRY_NEW(request->results, &request->lists, graph->outputs.count);
    TRY_NEW(request->input_spans.items, &request->lists, input_count);
    TRY_NEW(request->bound_spans.items, &request->lists, graph->outputs.count);
    TRY_NEW(request->stage_plans, &request->lists, stage_count);
    TRY_NEW(request->states, &request->lists, graph->states.count);
    TRY_NEW(request->caches, &request->lists, request->model->decoder.caches.count);
    TRY_NEW(request->copies, &request->lists, request->model->decoder.caches.count);
    TRY(allocate_part_run(request, &request->model->prologue, &request->prologue));
    TRY(allocate_part_run(request, &request->model->body, &request->body));
    return allocate_part_run(request, &request->model->initializer, &request->initializer);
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
    (*request)->variant = &model->variants[USUAL_VARIANT];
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

void release_plans(restride_request *request)
{
    const struct variant *variant = request->variant;
    cached_plan_release(request->plan);
    cached_plan_release(request->prologue.plan);
    cached_plan_release(request->initializer.plan);
    request->plan = request->prologue.plan = request->initializer.plan = NULL;
    request->decoding = NOT_DECODING;
    request->is_prepared = false;
    for (size_t i = 0; i < variant->program.stages.count; i++) {
        cached_plan_release(request->stage_plans[i]);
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
    datums_release(&request->pool, request->input_sequences, model->graph->inputs.count);
    free_working_memory(request);
    for (size_t i = 0; i < model->decoder.caches.count; i++) {
        room_release(request->caches[i].past_room);
        memory_free(request->caches[i].copy.data);
    }
    for (size_t i = 0; i < model->graph->states.count; i++) {
        memory_free(request->states[i].value.data);
        memory_free(request->states[i].spare.data);
    }
    memory_free(request->initializer.results.data);
    memory_free(request->key.data);
    memory_free(request->addresses.data);
    profile_clear(&request->profile);
    arena_free(&request->lists);
    memory_free(request);
    (void)budget_leave(&scope, RESTRIDE_OK);
}

static void note_strides(restride_request *request, size_t index)
{
    const restride_desc *desc = &request->plan->plan->outputs[index]->desc;
    restride_desc unblocked = *desc;
    desc_meets(desc, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_ANY_STRIDES, &unblocked);
    memcpy(request->outputs[index].strides + RESTRIDE_MAX_RANK, unblocked.strides, sizeof unblocked.strides);
}

static restride_status prepare_output(restride_request *request, size_t index)
{
    restride_desc desc = request->plan->plan->outputs[index]->desc;
    struct request_output *output = &request->outputs[index];
    const size_t cache = request->decoding ? request->model->cache_of_output[index] : NO_INDEX;
    if (cache != NO_INDEX && request->decoding != BY_COPY)
        request->caches[cache].present = dense_cache_view(output->bound, &desc.shape);
    if (cache != NO_INDEX && request->decoding == AS_VIEWS)
        return RESTRIDE_OK;
    if (cache != NO_INDEX && request->decoding == BY_COPY)
        desc.shape = request->caches[cache].shape;
    const size_t bytes = desc_bytes(&desc);
    if (output->bound) {
        request->output_data[index] = output->bound;
        return claim_bound_output(request, index, &desc.shape, bytes);
    }
    if (spans_find(&request->input_spans, output->own.data, output->own.bytes)) {
        const struct reservation fed_back = output->own;
        TRY(check_holds_no_input(request, output->spare.data, output->spare.bytes));
        output->own = output->spare;
        output->spare = fed_back;
    }
    request->output_data[index] = NULL;
    TRY(reserve(&output->own, bytes));
    request->memory_use.needed += bytes;
    request->output_data[index] = output->own.data;
    return RESTRIDE_OK;
}

/* A key means something only to its own planner. */
static restride_status find_main_plan(restride_request *request, bool was_decoding, bool *is_new)
{
    if (was_decoding != (request->decoding != NOT_DECODING)) {
        cached_plan_release(request->plan);
        request->plan = NULL;
    }
    if (!request->decoding)
        return find_plan(request, request->variant->caches, request->inputs, &request->plan, is_new);
    request->is_prepared = false;
    const restride_status status =
        find_plan(request, &request->model->body.plans, request->body.inputs, &request->plan, is_new);
    if (status == RESTRIDE_OK || status == RESTRIDE_OUT_OF_MEMORY)
        return status;
    request->decoding = NOT_DECODING;
    return find_main_plan(request, true, is_new);
}

static restride_status plan(restride_request *request)
{
    const restride_model *model = request->model;
    for (size_t i = 0; i < shown_input_count(model); i++)
        if (!request->inputs[i].type && !(model->inputs[i].container & RESTRIDE_OPTIONAL))
            return INVALID_ARGUMENT("input \"%s\" is not set", model->inputs[i].name);
    TRY(start_states(request));
    if (request->choice == NOT_CHOSEN)
        TRY(choose_variant(request));
    if (request->variant->program.graph)
        return RESTRIDE_OK;
    const bool was_decoding = request->decoding;
    choose_decoding(request);
    bool is_new;
    const restride_status status = find_main_plan(request, was_decoding, &is_new);
    if (!is_new)
        return status;
    request->is_prepared = request->has_results = false;
    profile_clear(&request->profile);
    TRY(status);
    for (size_t i = 0; model->settings.options.strided_outputs && i < model->graph->outputs.count; i++)
        note_strides(request, i);
    return RESTRIDE_OK;
}

static restride_status place(restride_request *request)
{
    const restride_model *model = request->model;
    for (size_t i = 0; i < model->graph->inputs.count; i++)
        if (!request->inputs[i].data && tensor_bytes(&request->inputs[i]))
            return INVALID_ARGUMENT("input \"%s\" has a shape but no data", model->inputs[i].name);
    request->has_results = false;
    request->memory_use.needed = 0;
    survey_inputs(request);
    TRY(check_holds_no_input(request, request->arena.data, request->arena.bytes));
    const bool has_views = model->settings.options.strided_outputs && !request->decoding;
    for (size_t i = 0; !has_views && i < model->graph->outputs.count; i++)
        TRY(prepare_output(request, i));
    TRY(check_bound_outputs_apart(request));
    const struct plan *placed = request->plan->plan;
    TRY(request->decoding ? reserve(&request->arena, arena_need(request, placed))
                          : place_plan(request, placed, &(struct plan_buffers){request->inputs, request->output_data}));
    request->memory_use.needed += arena_need(request, placed);
    note_memory_use(request);
    request->is_prepared = request->has_results = true;
    return RESTRIDE_OK;
}

static restride_status prepare(restride_request *request)
{
    TRY(plan(request));
    if (request->memory_use.should_shrink)
        shrink_working_memory(request);
    if (!request->decoding)
        TRY(make_pasts_dense(request));
    return request->variant->program.graph || request->is_prepared ? RESTRIDE_OK : place(request);
}

static restride_status prepare_and_run(restride_request *request)
{
    TRY(prepare(request));
    request->profile.runs += request->is_profiling;
    const restride_status status = request->variant->program.graph ? run_in_stages(request, NULL)
                                   : request->decoding             ? run_decoder(request)
                                                                   : execute_plan(request, request->plan->plan);
    note_finished_run(request);
    return status == RESTRIDE_OK ? advance_states(request) : status;
}

void request_trim(restride_request *request)
{
    const struct variant *variants = request->model->variants;
    release_plans(request);
    for (const struct variant *variant = variants; variant < variants + VARIANT_COUNT; variant++)
        for (size_t i = 0; i < variant->program.stages.count; i++)
            plan_cache_trim(&variant->caches[i]);
    if (request->model->decoder.caches.count) {
        plan_cache_trim(&request->model->prologue.plans);
        plan_cache_trim(&request->model->body.plans);
    }
    shrink_working_memory(request);
    profile_clear(&request->profile);
}

static restride_status in_suitable_variant(restride_status (*work)(restride_request *), restride_request *request)
{
    const restride_status status = work(request);
    return status != RESTRIDE_OK && falls_back_to_general_variant(request, status) ? work(request) : status;
}

/* What was kept for other shapes must not be the cause of a refusal, and a refused call must not starve the next. */
static restride_status within_budget(restride_status (*work)(restride_request *), restride_request *request)
{
    struct budget_scope scope;
    budget_enter(&scope, &request->model->settings.budget);
    /* Filling the machine a second time would take long, and an empty request has nothing to gain from it. */
    const bool may_retry = request->memory_use.held || budget_limit();
    restride_status status = in_suitable_variant(work, request);
    if (may_retry && budget_has_refused(&scope, status)) {
        request_trim(request);
        status = in_suitable_variant(work, request);
    }
    if (budget_has_refused(&scope, status))
        request_trim(request);
    TRY_IN(budget_leave(&scope, status), "%s", request->model->name);
    return RESTRIDE_OK;
}

restride_status restride_request_plan(restride_request *request)
{
    return within_budget(plan, request);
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
    const struct provider *executor = request->model->target.executor;
    return executor->plugin.enter_stream
               ? provider_status(executor, executor->plugin.enter_stream(executor->device, request->stream))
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
