#include "runtime/model.h"

#include "ir/base/memory.h"
#include "ir/base/sizes.h"
#include "passes/pipeline.h"
#include "runtime/log.h"
#include "runtime/profile.h"

/* Where a model has many stages, they share this many plans. */
enum { MOST_PLANS = 512, FEWEST_PLANS_OF_A_STAGE = 8 };

restride_status model_create(const char *name, const restride_options *options, restride_model **model)
{
    TRY_ALLOC(*model = memory_zeroed(1, sizeof **model));
    (*model)->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    TRY(settings_load(options, &(*model)->settings));
    TRY_ALLOC((*model)->name = arena_string(&(*model)->settings.arena, name));

    struct target *target = &(*model)->target;
    options = &(*model)->settings.options;
    const restride_device_options device_options = {sizeof device_options, options->threads, options->isa,
                                                    options->streams,      options->hint,    options->thread_pool};
    target->derived = &(*model)->derived;
    TRY(settings_open_plugin(&(*model)->settings, &target->plugin));
    TRY(target_status(target, target->plugin->create_device(&device_options, &target->device, &target->traits)));
    restride_device_traits *traits = &target->traits;
    if (!traits->name || !traits->isa || traits->threads < 1)
        return INVALID_ARGUMENT("the plugin %s gives its device no name, instruction set or threads",
                                target->plugin->name);
    if (traits->streams < 1) {
        traits->streams = 1;
        traits->total_threads = traits->threads;
    }
    (*model)->device_info = (restride_device_info){traits->name, traits->isa, traits->total_threads, traits->streams};
    TRY_NEW((*model)->requests_by_stream, &(*model)->settings.arena, (size_t)traits->streams);
    return RESTRIDE_OK;
}

static restride_value_info info_of(const struct graph *graph, const char *name, const struct value *value)
{
    restride_value_info info = {name, value->tensor.type, value->tensor.shape, .other_names = value->other_names,
                                .container = value->tensor.container};
    if (info.shape.rank < 0)
        info.shape.rank = -1;
    for (int axis = 0; axis < info.shape.rank; axis++)
        if (info.shape.dims[axis] < 0) {
            info.dim_names[axis] = dim_name(graph->dims, info.shape.dims[axis]);
            info.shape.dims[axis] = -1;
        }
    return info;
}

static restride_status list_values(restride_model *model)
{
    struct graph *graph = model->graph;
    TRY_NEW(model->inputs, &graph->arena, graph->inputs.count);
    TRY_NEW(model->outputs, &graph->arena, graph->outputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++)
        model->inputs[i] = info_of(graph, graph->inputs.items[i]->name, graph->inputs.items[i]);
    for (size_t i = 0; i < graph->outputs.count; i++)
        model->outputs[i] = info_of(graph, graph->outputs.items[i].name, graph->outputs.items[i].value);
    return RESTRIDE_OK;
}

/* Planning now lets the weights go straight from the file into their packed forms. */
static restride_status plan_static_stage(struct graph *graph, struct plan_cache *cache)
{
    struct tensor *inputs;
    TRY_NEW(inputs, &graph->arena, graph->inputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++)
        inputs[i] = graph->inputs.items[i]->tensor;
    const size_t key_bytes = planner_key(cache->planner, inputs, NULL, 0);
    char *key;
    TRY_NEW(key, &graph->arena, key_bytes);
    planner_key(cache->planner, inputs, key, key_bytes);

    struct cached_plan *plan;
    TRY(plan_cache_acquire(cache, inputs, key, key_bytes, &plan));
    const restride_status status = planner_settle_constants(cache->planner, plan->plan);
    plan_cache_release(cache, plan);
    return status;
}

static restride_status settle_stage(restride_model *model, size_t stage)
{
    struct plan_cache *cache = &model->caches[stage];
    if (planner_is_static(cache->planner)) {
        const restride_status status = plan_static_stage(model->program.stages.items[stage], cache);
        /* A branch may be at fault only for inputs that never take it. */
        if (status != RESTRIDE_INVALID_ARGUMENT || !model->program.graph)
            return status;
    }
    return planner_settle_constants(cache->planner, NULL);
}

static restride_status create_planners(restride_model *model, uint64_t scramble)
{
    const restride_options *options = &model->settings.options;
    const size_t count = model->program.stages.count;
    struct plan_options plan_options = {.layout = options->layout,
                                        .split = options->split,
                                        .strided_outputs = options->strided_outputs && !model->program.graph,
                                        .overrides = options->overrides,
                                        .override_count = options->override_count,
                                        .scramble = scramble};
    TRY_NEW(plan_options.found_overrides, &model->graph->arena, options->override_count);
    TRY_NEW(model->caches, &model->graph->arena, count);
    for (size_t i = 0; i < count; i++) {
        model->caches[i].model = model;
        model->caches[i].capacity =
            (size_t)clamp_i64(MOST_PLANS / (int64_t)count, FEWEST_PLANS_OF_A_STAGE, PLAN_CACHE_SIZE);
        TRY(planner_create(model->program.stages.items[i], &model->target, &plan_options, &model->caches[i].planner));
    }
    for (size_t i = 0; i < options->override_count; i++)
        if (!plan_options.found_overrides[i])
            return INVALID_ARGUMENT("no node called \"%s\" is left to run; dump lists those that are",
                                    options->overrides[i].node);
    return RESTRIDE_OK;
}

static restride_status compile(restride_model *model, uint64_t scramble)
{
    TRY(run_model_passes(model->graph, NULL));
    TRY(list_values(model));
    TRY(split_into_stages(model->graph, &model->program));
    TRY(create_planners(model, scramble));
    for (size_t i = 0; i < model->program.stages.count; i++)
        TRY(settle_stage(model, i));
    return RESTRIDE_OK;
}

restride_status model_compile(restride_model *model, uint64_t scramble)
{
    struct budget_scope scope;
    budget_enter(&scope, &model->settings.budget);
    return budget_leave(&scope, compile(model, scramble));
}

static restride_status load(const struct model_source *source, const restride_options *options, restride_model **model)
{
    const double start = seconds_now();
    TRY(model_create(source->name, options, model));
    TRY(settings_import(&(*model)->settings, source, &(*model)->graph));
    TRY_IN(model_compile(*model, 0), "%s", source->name);
    const restride_device_info *device = &(*model)->device_info;
    log_message(*model, RESTRIDE_LOG_INFO, "loaded in %.1f ms for %s (%s); threads: %d, streams: %d, stages: %zu",
                1e3 * (seconds_now() - start), device->name, device->isa, device->threads, device->streams,
                (*model)->program.stages.count);
    return RESTRIDE_OK;
}

restride_status model_load(const struct model_source *source, const restride_options *options, restride_model **model)
{
    if (!model)
        return INVALID_ARGUMENT("%s: there is no place for the model", source->name);
    const restride_status status = load(source, options, model);
    if (status != RESTRIDE_OK) {
        restride_model_free(*model);
        *model = NULL;
    }
    return status;
}

restride_status restride_model_load(const char *path, const restride_options *options, restride_model **model)
{
    if (!path)
        return INVALID_ARGUMENT("restride_model_load needs a path");
    return model_load(&(struct model_source){path}, options, model);
}

restride_status restride_model_load_bytes(const restride_model_bytes *bytes, const restride_options *options,
                                          restride_model **model)
{
    restride_model_bytes given;
    TRY(take_sized_struct(bytes, &given, sizeof given, "RESTRIDE_MODEL_BYTES_INIT"));
    if (!given.data || (given.weights_size && !given.weights))
        return INVALID_ARGUMENT("restride_model_load_bytes needs the bytes");
    return model_load(&(struct model_source){given.path ? given.path : "the model in memory", &given}, options, model);
}

void restride_model_free(restride_model *model)
{
    if (!model)
        return;
    for (size_t i = 0; model->caches && i < model->program.stages.count; i++)
        plan_cache_free(&model->caches[i]);
    derived_store_free(&model->derived);
    pthread_mutex_destroy(&model->lock);
    if (model->target.device)
        model->target.plugin->destroy_device(model->target.device);
    graph_free(model->program.graph);
    graph_free(model->graph);
    settings_free(&model->settings);
    memory_free(model);
}

size_t restride_model_input_count(const restride_model *model)
{
    return model->graph->inputs.count;
}

size_t restride_model_output_count(const restride_model *model)
{
    return model->graph->outputs.count;
}

const restride_value_info *restride_model_input(const restride_model *model, size_t index)
{
    return index < model->graph->inputs.count ? &model->inputs[index] : NULL;
}

const restride_value_info *restride_model_output(const restride_model *model, size_t index)
{
    return index < model->graph->outputs.count ? &model->outputs[index] : NULL;
}

const restride_metadata *restride_model_metadata(const restride_model *model)
{
    return &model->graph->metadata;
}

const restride_device_info *restride_model_device(const restride_model *model)
{
    return &model->device_info;
}
