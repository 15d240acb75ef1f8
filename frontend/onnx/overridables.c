/* Initializers that are also inputs of the model, and so only give those a default. */
#include "frontend/onnx/importer.h"

#include "restride/plugin.h"

/* Earlier files had to list every initializer as an input. As in ONNX Runtime, theirs are constants. */
enum { FIRST_IR_VERSION_WITH_DEFAULTS = 4 };

/* Whatever is declared, the initializer itself must fit. */
static restride_status describe(struct graph *graph, const Onnx__Value *input, const struct value *initial,
                                restride_value_info *info)
{
    const Onnx__Shape *declared = input->type && input->type->tensor ? input->type->tensor->shape : NULL;
    *info = (restride_value_info){initial->name, initial->tensor.type, initial->tensor.shape};
    if (!declared)
        info->shape.rank = -1;
    if (!declared || declared->n_dims != (size_t)info->shape.rank)
        return RESTRIDE_OK;
    for (int axis = 0; axis < info->shape.rank; axis++) {
        const Onnx__Dim *dim = declared->dims[axis];
        if (dim->has_size && dim->size == info->shape.dims[axis])
            continue;
        info->shape.dims[axis] = -1;
        if (onnx_dim_name(dim))
            TRY_ALLOC(info->dim_names[axis] = arena_string(&graph->arena, dim->name));
    }
    return RESTRIDE_OK;
}

static restride_status add_overridable(struct importer *importer, const Onnx__Value *input)
{
    struct graph *graph = importer->graph;
    struct definition *definition = map_get(&importer->definitions, input->name);
    if (!definition || !definition->initializer)
        return RESTRIDE_OK;
    struct value *constant;
    const restride_status status = onnx_add_constant(importer, definition->initializer, input->name, &constant);
    /* A faulty initializer is an error only if something uses it. */
    if (status != RESTRIDE_OK)
        return status == RESTRIDE_OUT_OF_MEMORY ? status : RESTRIDE_OK;
    *definition = (struct definition){.value = constant};
    struct overridable overridable = {0};
    if (!graph->initial_values)
        TRY(graph_create("initial values", &graph->initial_values));
    TRY(graph_share_constant(graph->initial_values, constant, &overridable.initial));
    TRY(describe(graph, input, overridable.initial, &overridable.info));
    TRY_PUSH(graph->overridables, &graph->arena, overridable);
    return RESTRIDE_OK;
}

static restride_status turn_into_input(struct importer *importer, struct overridable *overridable)
{
    struct graph *graph = importer->graph;
    const restride_value_info *info = &overridable->info;
    restride_shape shape = info->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] < 0)
            shape.dims[axis] = dim_hinted_symbol(graph->dims, info->dim_names[axis]);
    TRY(dim_table_status(graph->dims));
    TRY(graph_add_input(graph, info->name, info->type, &shape, &overridable->input));
    struct definition *definition = map_get(&importer->definitions, info->name);
    value_discard(definition->value);
    definition->value = overridable->input;
    return RESTRIDE_OK;
}

static bool wants_inputs(const struct importer *importer)
{
    const enum overridable_import wanted = importer->options ? importer->options->overridables : AS_CONSTANTS;
    const struct graph *graph = importer->graph;
    for (size_t i = 0; wanted == AS_INPUTS_UNLESS_WEIGHTS && i < graph->overridables.count; i++)
        if (graph->overridables.items[i].initial->constant->bytes > RESTRIDE_SMALL_CONSTANT_BYTES)
            return false;
    return wanted != AS_CONSTANTS;
}

restride_status onnx_import_overridables(struct importer *importer)
{
    const Onnx__Model *model = importer->model;
    if (importer->source && model->ir_version < FIRST_IR_VERSION_WITH_DEFAULTS)
        return RESTRIDE_OK;
    for (size_t i = 0; i < model->graph->n_inputs; i++)
        TRY(add_overridable(importer, model->graph->inputs[i]));
    if (!wants_inputs(importer))
        return RESTRIDE_OK;
    for (size_t i = 0; i < importer->graph->overridables.count; i++)
        TRY(turn_into_input(importer, &importer->graph->overridables.items[i]));
    return RESTRIDE_OK;
}
