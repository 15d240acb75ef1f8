#include "runtime/model.h"

#include "ir/base/memory.h"
#include "passes/pipeline.h"

restride_status model_create(const char *name, const restride_options *options, restride_model **model)
{
    TRY_ALLOC(*model = memory_zeroed(1, sizeof **model));
    (*model)->cache.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    TRY(settings_load(options, &(*model)->settings));
    TRY_ALLOC((*model)->name = arena_string(&(*model)->settings.arena, name));

    struct target *target = &(*model)->target;
    options = &(*model)->settings.options;
    const restride_device_options device_options = {sizeof device_options, options->threads, options->isa};
    target->plugin = restride_plugin_query(RESTRIDE_PLUGIN_ABI_VERSION);
    TRY(target_status(target, target->plugin->create_device(&device_options, &target->device, &target->traits)));
    (*model)->device_info = (restride_device_info){target->traits.name, target->traits.isa, target->traits.threads};
    return RESTRIDE_OK;
}

static restride_value_info info_of(const struct graph *graph, const char *name, const struct value *value)
{
    restride_value_info info = {name, value->tensor.type, value->tensor.shape, .other_names = value->other_names};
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
static restride_status plan_static_model(restride_model *model)
{
    struct graph *graph = model->graph;
    struct tensor *inputs;
    TRY_NEW(inputs, &graph->arena, graph->inputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++)
        inputs[i] = graph->inputs.items[i]->tensor;
    const size_t key_bytes = planner_key(model->cache.planner, inputs, NULL, 0);
    char *key;
    TRY_NEW(key, &graph->arena, key_bytes);
    planner_key(model->cache.planner, inputs, key, key_bytes);

    struct cached_plan *plan;
    TRY(plan_cache_acquire(&model->cache, inputs, key, key_bytes, &plan));
    const restride_status status = planner_settle_constants(model->cache.planner, plan->plan);
    plan_cache_release(&model->cache, plan);
    return status;
}

restride_status model_compile(restride_model *model, uint64_t scramble)
{
    const restride_options *options = &model->settings.options;
    const struct plan_options plan_options = {options->layout,    options->split,          options->strided_outputs,
                                              options->overrides, options->override_count, scramble};
    TRY(run_model_passes(model->graph, NULL));
    TRY(list_values(model));
    TRY(planner_create(model->graph, &model->target, &plan_options, &model->cache.planner));
    return planner_is_static(model->cache.planner) ? plan_static_model(model)
                                                   : planner_settle_constants(model->cache.planner, NULL);
}

static restride_status load(const char *path, const restride_options *options, restride_model **model)
{
    TRY(model_create(path, options, model));
    TRY(frontend_import(path, &(*model)->settings.import, &(*model)->graph));
    TRY_IN(model_compile(*model, 0), "%s", path);
    return RESTRIDE_OK;
}

restride_status restride_model_load(const char *path, const restride_options *options, restride_model **model)
{
    if (!path || !model)
        return INVALID_ARGUMENT("restride_model_load needs a path, and a place for the model");
    const restride_status status = load(path, options, model);
    if (status != RESTRIDE_OK) {
        restride_model_free(*model);
        *model = NULL;
    }
    return status;
}

void restride_model_free(restride_model *model)
{
    if (!model)
        return;
    plan_cache_free(&model->cache);
    if (model->target.device)
        model->target.plugin->destroy_device(model->target.device);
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

const restride_device_info *restride_model_device(const restride_model *model)
{
    return &model->device_info;
}
