#include "shapes.h"

#include "../convert_options.h"

#include <stdlib.h>
#include <string.h>

/* "a[1,8][1,16],b[1]" gives three shapes. The later ones of an input get its name too. */
static bool parse_shapes(const char *const *flags, enum app_flag flag, struct input_list *list)
{
    if (!flags[flag])
        return true;
    struct memory_file file;
    FILE *stream = memory_file_open(&file);
    for (const char *at = flags[flag]; *at; at++) {
        fputc(*at, stream);
        if (at[0] == ']' && at[1] == '[')
            fputc(',', stream);
    }
    char *text = memory_file_close(&file);
    bool ok = !parse_input_list(text, list);
    free(text);
    for (size_t i = 0; ok && i < list->count; i++) {
        ok = list->items[i].shape.rank >= 0;
        if (i && !list->items[i].name && list->items[i - 1].name)
            list->items[i].name = format_string("%s", list->items[i - 1].name);
    }
    return ok || complain("%s takes shapes as in \"[1,3,224,224]\" or \"ids[1,128],mask[1,128]\", not \"%s\"",
                          flag_name(flag), flags[flag]);
}

/* A shape without a name is for every input. */
static bool is_meant_for(const char *name, const restride_value_info *input)
{
    return !name || is_called(input, name);
}

static bool check_names(const struct input_list *list, enum app_flag flag, const restride_model *model)
{
    for (size_t i = 0; i < list->count; i++) {
        bool is_used = false;
        for (size_t k = 0; k < restride_model_input_count(model); k++)
            is_used |= is_meant_for(list->items[i].name, restride_model_input(model, k));
        if (!is_used)
            return complain("%s: the model has no input called \"%s\"; restride info lists its inputs", flag_name(flag),
                            list->items[i].name ? list->items[i].name : "");
    }
    return true;
}

static bool add_model_shape(const struct bench_job *job, const struct input_list *given,
                            const restride_value_info *input, struct shape_list *shapes)
{
    restride_shape shape = input->shape;
    size_t count = 0;
    for (size_t i = 0; i < given->count; i++) {
        if (is_meant_for(given->items[i].name, input)) {
            shape = given->items[i].shape;
            count++;
        }
    }
    if (count > 1)
        return complain("-shape gives input \"%s\" %zu shapes; -data_shape takes several", input->name, count);
    for (int axis = 0; axis < shape.rank && axis < input->shape.rank; axis++)
        if (shape.dims[axis] < 0 && input->shape.dims[axis] >= 0)
            shape.dims[axis] = RESTRIDE_OPEN_DIM;
    const struct input_axes axes = find_axes(&job->input_settings, input);
    const int batch_axis = axes.is_given ? axes.batch : 0;
    if (job->batch && batch_axis >= 0 && batch_axis < shape.rank)
        shape.dims[batch_axis] = job->batch;
    if (shape.rank >= 0 && (count || job->batch || job->options.shape_count))
        shapes->items[shapes->count++] = (restride_input_shape){format_string("%s", input->name), shape};
    return true;
}

bool find_model_shapes(const struct bench_job *job, struct shape_list *shapes)
{
    *shapes = (struct shape_list){0};
    if (!job->batch && !job->settings->flags[FLAG_SHAPE])
        return true;
    struct input_list given = {0};
    restride_model *model = NULL;
    const bool is_loaded = parse_shapes(job->settings->flags, FLAG_SHAPE, &given) &&
                           succeeded(restride_model_load(job->model, &job->options, &model));
    bool ok = is_loaded && check_names(&given, FLAG_SHAPE, model);
    if (ok)
        shapes->items = allocate(restride_model_input_count(model), sizeof *shapes->items);
    for (size_t i = 0; ok && i < restride_model_input_count(model); i++)
        ok = add_model_shape(job, &given, restride_model_input(model, i), shapes);
    if (is_loaded)
        restride_model_free(model);
    input_list_free(&given);
    return ok;
}

void shape_list_free(struct shape_list *shapes)
{
    for (size_t i = 0; i < shapes->count; i++)
        free((char *)shapes->items[i].name);
    free(shapes->items);
}

static size_t count_shapes_for(const struct input_list *given, const restride_value_info *input)
{
    size_t count = 0;
    for (size_t i = 0; i < given->count; i++)
        count += is_meant_for(given->items[i].name, input);
    return count;
}

static bool fill_column(const struct input_list *given, const restride_model *model, size_t index,
                        struct data_shapes *data)
{
    const restride_value_info *input = restride_model_input(model, index);
    const size_t count = count_shapes_for(given, input), width = restride_model_input_count(model);
    if (count > 1 && count != data->set_count)
        return complain("-data_shape gives input \"%s\" %zu shapes, but another %zu; give each one, or equally many",
                        input->name, count, data->set_count);
    data->shapes[index].rank = -1;
    size_t set = 0;
    for (size_t i = 0; i < given->count; i++) {
        if (!is_meant_for(given->items[i].name, input))
            continue;
        if (has_open_dims(&given->items[i].shape))
            return complain("-data_shape leaves a dim of input \"%s\" open; data needs a size for each", input->name);
        data->shapes[set++ * width + index] = given->items[i].shape;
    }
    for (; set < data->set_count; set++)
        data->shapes[set * width + index] = data->shapes[index];
    return true;
}

bool find_data_shapes(const struct bench_job *job, const restride_model *model, struct data_shapes *data)
{
    const size_t width = restride_model_input_count(model);
    struct input_list given = {0};
    bool ok =
        parse_shapes(job->settings->flags, FLAG_DATA_SHAPE, &given) && check_names(&given, FLAG_DATA_SHAPE, model);
    data->set_count = 1;
    for (size_t i = 0; ok && i < width; i++) {
        const size_t count = count_shapes_for(&given, restride_model_input(model, i));
        data->set_count = count > data->set_count ? count : data->set_count;
    }
    data->shapes = allocate(data->set_count * width, sizeof *data->shapes);
    for (size_t i = 0; ok && i < width; i++)
        ok = fill_column(&given, model, i, data);
    input_list_free(&given);
    return ok;
}
