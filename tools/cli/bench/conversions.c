#include "conversions.h"

#include <stdlib.h>

enum { MEAN, SCALE, NORMALISING_LINKS };

static bool is_convertible(const restride_value_info *value)
{
    return value->container == RESTRIDE_TENSOR && value->type != RESTRIDE_STRING;
}

static restride_attr cast_to(restride_type type)
{
    return (restride_attr){"to", RESTRIDE_ATTR_INT, type};
}

/* In a shape that broadcasts along the channels. */
static bool as_constant(struct channel_values values, enum app_flag flag, const restride_value_info *input, int axis,
                        const restride_shape *shape, restride_tensor *constant)
{
    *constant = (restride_tensor){RESTRIDE_FLOAT32, .data = values.items};
    if (values.count <= 1)
        return true;
    if (axis < 0 || axis >= shape->rank)
        return complain("%s has a number for each channel, but which axis of input \"%s\" has those is not known; "
                        "-layout names it",
                        flag_name(flag), input->name);
    for (; constant->shape.rank < shape->rank; constant->shape.rank++)
        constant->shape.dims[constant->shape.rank] = constant->shape.rank == axis ? (int64_t)values.count : 1;
    return shape->dims[axis] == (int64_t)values.count ||
           complain("%s has %zu numbers, but input \"%s\" has %lld channels", flag_name(flag), values.count,
                    input->name, (long long)shape->dims[axis]);
}

static bool open_input_chain(struct tensor_chain *chain, const struct input_settings *settings,
                             const restride_value_info *input, const restride_tensor *data, bool *normalises)
{
    const struct input_axes axes = find_axes(settings, input);
    const bool is_image = has_image_axes(axes);
    const struct channel_values values[] = {[MEAN] = find_channel_values(settings->mean, input, is_image),
                                            [SCALE] = find_channel_values(settings->scale, input, is_image)};
    const restride_attr to_float = cast_to(RESTRIDE_FLOAT32), to_input = cast_to(input->type);
    restride_tensor constants[NORMALISING_LINKS];
    struct chain_link links[NORMALISING_LINKS + 2];
    size_t count = 0;
    bool ok = true;
    if (values[MEAN].count || values[SCALE].count)
        links[count++] = (struct chain_link){"Cast", {&to_float, 1}};
    for (int i = MEAN; ok && i < NORMALISING_LINKS; i++) {
        ok = as_constant(values[i], i == MEAN ? FLAG_MEAN : FLAG_SCALE, input, axes.channels, &data->shape,
                         &constants[i]);
        if (values[i].count)
            links[count++] = (struct chain_link){i == MEAN ? "Sub" : "Div", {0}, &constants[i], 1};
    }
    *normalises |= count > 0;
    if (count || data->type != input->type)
        links[count++] = (struct chain_link){"Cast", {&to_input, 1}};
    ok = ok && (!count || chain_open(chain, data, links, count));
    free(values[MEAN].items);
    free(values[SCALE].items);
    return ok;
}

bool prepare_input_conversions(struct conversions *conversions, const struct bench_job *job,
                               const restride_model *model, restride_items *inputs)
{
    const struct input_settings *settings = &job->input_settings;
    const bool is_first_set = !conversions->inputs;
    if (is_first_set) {
        conversions->input_count = restride_model_input_count(model);
        conversions->inputs = allocate(conversions->input_count, sizeof *conversions->inputs);
    }
    /* Otherwise the images were normalised as they were read. */
    if (!settings->follows_benchmark_app)
        return true;
    bool normalises = false;
    for (size_t i = 0; i < conversions->input_count; i++) {
        const restride_value_info *input = restride_model_input(model, i);
        if (!is_convertible(input))
            continue;
        if ((settings->file_type && !change_type(inputs[i].tensors, settings->file_type)) ||
            (is_first_set &&
             !open_input_chain(&conversions->inputs[i], settings, input, inputs[i].tensors, &normalises)))
            return false;
        conversions->changes_inputs |= conversions->inputs[i].model != NULL;
    }
    return !is_first_set || normalises || (!settings->mean && !settings->scale) ||
           complain(
               "a mean or a scale without a name is for images, and no input is one; name the input, as in \"x[255]\"");
}

bool prepare_output_conversions(struct conversions *conversions, const struct bench_job *job,
                                const struct runner *runner)
{
    conversions->output_count = job->output_type ? restride_model_output_count(runner->model) : 0;
    conversions->outputs = allocate(conversions->output_count, sizeof *conversions->outputs);
    const restride_attr to = cast_to(job->output_type);
    for (size_t i = 0; i < conversions->output_count; i++) {
        const restride_value_info *info = restride_model_output(runner->model, i);
        restride_tensor output;
        if (is_convertible(info) && info->type != job->output_type &&
            !(succeeded(restride_request_output(runner->request, i, &output)) &&
              chain_open(&conversions->outputs[i], &output, &(struct chain_link){"Cast", {&to, 1}}, 1)))
            return false;
    }
    return true;
}

void conversions_close(struct conversions *conversions)
{
    for (size_t i = 0; i < conversions->input_count; i++)
        chain_close(&conversions->inputs[i]);
    for (size_t i = 0; i < conversions->output_count; i++)
        chain_close(&conversions->outputs[i]);
    free(conversions->inputs);
    free(conversions->outputs);
}

restride_status convert_and_set_input(const struct conversions *conversions, restride_request *request, size_t index,
                                      restride_container container, const restride_items *items)
{
    if (!conversions->inputs[index].model)
        return set_input_items(request, index, container, items);
    restride_tensor converted;
    const restride_status status = chain_apply(&conversions->inputs[index], items->tensors, &converted);
    return status == RESTRIDE_OK ? restride_request_set_input(request, index, &converted) : status;
}

restride_status convert_outputs(const struct conversions *conversions, const restride_request *request)
{
    restride_status status = RESTRIDE_OK;
    for (size_t i = 0; status == RESTRIDE_OK && i < conversions->output_count; i++) {
        restride_tensor output, converted;
        if (!conversions->outputs[i].model)
            continue;
        status = restride_request_output(request, i, &output);
        if (status == RESTRIDE_OK)
            status = chain_apply(&conversions->outputs[i], &output, &converted);
    }
    return status;
}
