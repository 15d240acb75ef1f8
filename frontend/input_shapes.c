#include "frontend/input_shapes.h"

#include "base/memory.h"

#include <inttypes.h>
#include <string.h>

restride_status create_imported_graph(const struct import_options *options, const char *name, struct graph **graph)
{
    TRY(graph_create(name, graph));
    if (options && options->forbids_assumptions)
        dim_table_forbid_assumptions((*graph)->dims);
    return RESTRIDE_OK;
}

static bool is_meant_for(const restride_input_shape *given, const char *name, size_t input_count)
{
    return given->name ? strcmp(given->name, name) == 0 : input_count == 1;
}

static bool is_meant_for_input(const restride_input_shape *given, const struct value *input, size_t input_count)
{
    for (const char *const *other = input->other_names; other && *other; other++)
        if (is_meant_for(given, *other, input_count))
            return true;
    return is_meant_for(given, input->name, input_count);
}

static restride_status replace_dims(const restride_shape *given, bool is_whole, restride_shape *shape)
{
    if (given->rank < 0 || given->rank > RESTRIDE_MAX_RANK)
        return INVALID_ARGUMENT("its rank is %d, but must be from 0 to %d", given->rank, RESTRIDE_MAX_RANK);
    if (shape->rank >= 0 && shape->rank != given->rank)
        return INVALID_ARGUMENT("its rank is %d, but the model's input has rank %d", given->rank, shape->rank);
    for (int axis = 0; axis < given->rank; axis++) {
        const int64_t dim = given->dims[axis];
        if (dim < RESTRIDE_OPEN_DIM)
            return INVALID_ARGUMENT("dim %d is %" PRId64 ", but must be a size or -1", axis, dim);
        if (dim >= 0)
            shape->dims[axis] = dim;
        else if (shape->rank < 0 || is_whole || dim == RESTRIDE_OPEN_DIM)
            shape->dims[axis] = DIM_UNKNOWN;
    }
    shape->rank = given->rank;
    return RESTRIDE_OK;
}

restride_status apply_input_shape(const struct import_options *options, const char *name, size_t input_count,
                                  restride_shape *shape)
{
    for (size_t i = 0; options && i < options->shape_count; i++)
        if (is_meant_for(&options->shapes[i], name, input_count))
            TRY_IN(replace_dims(&options->shapes[i].shape, false, shape), "the shape given for \"%s\"", name);
    for (size_t i = 0; options && i < options->whole_shape_count; i++)
        if (is_meant_for(&options->whole_shapes[i], name, input_count))
            TRY_IN(replace_dims(&options->whole_shapes[i].shape, true, shape), "the shape given for \"%s\"", name);
    return RESTRIDE_OK;
}

static restride_status no_such_input(const char *name, const struct graph *graph)
{
    struct text text = {0};
    text_append(&text, graph->inputs.count ? "its inputs are " : "it has no inputs");
    for (size_t i = 0; i < graph->inputs.count; i++)
        text_format(&text, "%s\"%s\"", i ? ", " : "", graph->inputs.items[i]->name);
    char *inputs;
    TRY(text_finish(&text, &inputs));
    const restride_status status =
        name ? INVALID_ARGUMENT("a shape is given for \"%s\", which is no input of the model: %s", name, inputs)
             : INVALID_ARGUMENT("a shape without a name needs a model with one input, but %s", inputs);
    memory_free(inputs);
    return status;
}

restride_status check_input_shapes_used(const struct import_options *options, const struct graph *graph)
{
    for (size_t i = 0; options && i < options->shape_count; i++) {
        bool is_used = false;
        for (size_t k = 0; k < graph->inputs.count && !is_used; k++)
            is_used = is_meant_for_input(&options->shapes[i], graph->inputs.items[k], graph->inputs.count);
        if (!is_used)
            return no_such_input(options->shapes[i].name, graph);
    }
    return RESTRIDE_OK;
}

const restride_custom_op *find_custom_op(const struct import_options *options, const char *domain, const char *name)
{
    for (size_t i = 0; options && i < options->custom_op_count; i++) {
        const restride_custom_op *custom = options->custom_ops[i];
        if (strcmp(custom->name, name) == 0 && (!domain || strcmp(custom->domain ? custom->domain : "", domain) == 0))
            return custom;
    }
    return NULL;
}
