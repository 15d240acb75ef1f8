/* Which of its model's variants a request runs. */
#include "runtime/request.h"

#include "ir/symbols.h"

static restride_status enter_variant(restride_request *request, struct variant *variant)
{
    if (variant == request->variant)
        return RESTRIDE_OK;
    /* A strided output that was fed back lies in the arena, which a model in stages would overwrite unchecked. */
    survey_inputs(request);
    TRY(check_holds_no_input(request, request->arena.data, request->arena.bytes));
    release_plans(request);
    profile_clear(&request->profile);
    request->has_results = false;
    request->variant = variant;
    return RESTRIDE_OK;
}

static restride_status take_initial_values(restride_request *request)
{
    restride_model *model = request->model;
    for (size_t i = 0; i < model->graph->overridables.count; i++) {
        if (request->is_overridden[i])
            continue;
        TRY_IN(initial_value_load(&model->initial_values[i]), "to feed an initializer, the others are needed: \"%s\"",
               model->graph->overridables.items[i].info.name);
        request->inputs[model->graph->inputs.count + i] = model->initial_values[i].tensor;
    }
    request->is_prepared = false;
    return RESTRIDE_OK;
}

static restride_status enter_overriding_variant(restride_request *request)
{
    restride_model *model = request->model;
    struct variant *variant = &model->variants[OVERRIDING_VARIANT];
    if (!variant->caches)
        return FAIL(variant->failure, "its initializers cannot be fed: %s", variant->failure_message);
    pthread_mutex_lock(&model->lock);
    const restride_status status = take_initial_values(request);
    pthread_mutex_unlock(&model->lock);
    TRY(status);
    return enter_variant(request, variant);
}

restride_status choose_variant(restride_request *request)
{
    restride_model *model = request->model;
    struct variant *general = &model->variants[GENERAL_VARIANT];
    if (request->overridden_count)
        TRY(enter_overriding_variant(request));
    else if (general->caches && !graph_assumptions_hold(model->graph, request->inputs, request->symbol_values))
        TRY(enter_variant(request, general));
    else
        TRY(enter_variant(request, &model->variants[USUAL_VARIANT]));
    request->choice = HOLDS_FOR_THESE_SHAPES;
    return RESTRIDE_OK;
}

bool falls_back_to_general_variant(restride_request *request, restride_status status)
{
    struct variant *usual = &request->model->variants[USUAL_VARIANT];
    struct variant *general = &request->model->variants[GENERAL_VARIANT];
    const bool is_refusal =
        status == RESTRIDE_INVALID_ARGUMENT || status == RESTRIDE_INVALID_MODEL || status == RESTRIDE_UNSUPPORTED;
    /* Once there is a plan for the whole model, every shape has been checked. */
    if (!is_refusal || request->variant != usual || !general->caches || request->plan ||
        enter_variant(request, general) != RESTRIDE_OK)
        return false;
    request->choice = HOLDS_FOR_THESE_INPUTS;
    return true;
}
