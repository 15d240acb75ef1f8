#include "runtime/model.h"

#include "base/memory.h"
#include "runtime/plugins.h"
#include "runtime/profile.h"
#include "runtime/sharing/registry.h"

#include <string.h>

void model_use_image(restride_model *model, struct model_image *image)
{
    image_release(model->image);
    model->image = image;
    model->target.derived = &image->derived;
}

restride_status model_create(const char *name, const restride_options *options, restride_model **model)
{
    TRY_ALLOC(*model = memory_zeroed(1, sizeof **model));
    (*model)->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    struct model_image *image;
    TRY(image_create(&image));
    model_use_image(*model, image);
    TRY(settings_load(options, &(*model)->settings));
    TRY_ALLOC((*model)->name = arena_string(&(*model)->settings.arena, name));

    struct target *target = &(*model)->target;
    TRY(plugins_open(&(*model)->settings, target));
    const restride_device_traits *traits = &target->traits;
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

static void add_declaration(const struct declaration *declaration, restride_value_info *info)
{
    info->declared_shape = declaration ? declaration->shape : (restride_shape){-1};
    if (!declaration)
        return;
    memcpy((void *)info->declared_dim_names, (const void *)declaration->dim_names, sizeof info->declared_dim_names);
    info->map_name = declaration->map_name;
    info->map_keys = declaration->map_keys.type ? &declaration->map_keys : NULL;
}

static restride_status list_values(restride_model *model)
{
    struct graph *graph = model->graph;
    TRY_NEW(model->inputs, &graph->arena, graph->inputs.count + graph->overridables.count);
    TRY_NEW(model->outputs, &graph->arena, graph->outputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++)
        model->inputs[i] = info_of(graph, graph->inputs.items[i]->name, graph->inputs.items[i]);
    for (size_t i = 0; i < graph->overridables.count; i++)
        model->inputs[graph->inputs.count + i] = graph->overridables.items[i].info;
    for (size_t i = 0; i < graph->outputs.count; i++)
        model->outputs[i] = info_of(graph, graph->outputs.items[i].name, graph->outputs.items[i].value);
    for (size_t i = 0; i < graph->inputs.count + graph->overridables.count; i++)
        add_declaration(i < graph->inputs.count ? graph->inputs.items[i]->declaration : NULL, &model->inputs[i]);
    for (size_t i = 0; i < graph->outputs.count; i++)
        add_declaration(graph->outputs.items[i].declaration, &model->outputs[i]);
    return RESTRIDE_OK;
}

restride_status model_plan(restride_model *model, uint64_t scramble)
{
    TRY(list_lowered_nodes(model));
    const restride_status status = variants_plan(model, scramble);
    model->variants[USUAL_VARIANT].decisions = NULL;
    TRY(status);
    TRY(initial_values_settle(model->graph, &model->initial_values));
    return list_values(model);
}

restride_status model_compile(restride_model *model, const struct model_source *source, uint64_t scramble)
{
    struct budget_scope scope;
    budget_enter(&scope, &model->settings.budget);
    const restride_status status = variants_optimize(model, source);
    return budget_leave(&scope, status == RESTRIDE_OK ? model_plan(model, scramble) : status);
}

void restride_model_free(restride_model *model)
{
    if (!model)
        return;
    variants_free(model);
    if (model->graph)
        initial_values_free(model->initial_values, model->graph->overridables.count);
    pthread_mutex_destroy(&model->lock);
    plugins_close(&model->target);
    graph_free(model->graph);
    image_release(model->image);
    settings_free(&model->settings);
    memory_free(model);
}

size_t restride_model_input_count(const restride_model *model)
{
    return shown_input_count(model);
}

size_t restride_model_output_count(const restride_model *model)
{
    return shown_output_count(model);
}

const restride_value_info *restride_model_input(const restride_model *model, size_t index)
{
    return index < shown_input_count(model) ? &model->inputs[index] : NULL;
}

const restride_value_info *restride_model_output(const restride_model *model, size_t index)
{
    return index < shown_output_count(model) ? &model->outputs[index] : NULL;
}

size_t restride_model_overridable_count(const restride_model *model)
{
    return model->graph->overridables.count;
}

const restride_value_info *restride_model_overridable(const restride_model *model, size_t index)
{
    return index < model->graph->overridables.count ? &model->inputs[model->graph->inputs.count + index] : NULL;
}

const restride_metadata *restride_model_metadata(const restride_model *model)
{
    return &model->graph->metadata;
}

const restride_device_info *restride_model_device(const restride_model *model)
{
    return &model->device_info;
}
