#include "runner.h"

#include "restride/precision.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MIN_PROFILED_RUNS = 3, RANDOM_SEQUENCE_LENGTH = 3, TYPICAL_IMAGE_SIDE = 224, TYPICAL_CHANNELS = 3 };

static restride_status open_request(struct runner *runner)
{
    runner->inputs = allocate(restride_model_input_count(runner->model), sizeof *runner->inputs);
    runner->outputs = allocate(restride_model_output_count(runner->model), sizeof *runner->outputs);
    runner->overrides = allocate(restride_model_overridable_count(runner->model), sizeof *runner->overrides);
    return restride_request_create(runner->model, &runner->request);
}

restride_status runner_open(struct runner *runner, const char *path, const restride_options *options)
{
    *runner = (struct runner){.sizing_option = "--shape"};
    const restride_status status = restride_model_load(path, options, &runner->model);
    if (status != RESTRIDE_OK) {
        runner->model = NULL;
        return status;
    }
    /* A command may load many models. */
    static bool has_noted_precision;
    const char *note = restride_model_precision_note(runner->model);
    if (note && !has_noted_precision)
        complain("%s", note);
    has_noted_precision |= note != NULL;
    return open_request(runner);
}

restride_status runner_share(struct runner *runner, const struct runner *owner)
{
    *runner = (struct runner){owner->model, .sizing_option = owner->sizing_option, .shares_model = true};
    return open_request(runner);
}

void runner_close(struct runner *runner)
{
    if (!runner->model)
        return;
    if (runner->request)
        restride_request_free(runner->request);
    for (size_t i = 0; i < restride_model_input_count(runner->model); i++)
        clear_items(&runner->inputs[i]);
    for (size_t i = 0; i < restride_model_output_count(runner->model); i++)
        restride_tensor_free(&runner->outputs[i]);
    for (size_t i = 0; i < restride_model_overridable_count(runner->model); i++)
        restride_tensor_free(&runner->overrides[i]);
    free(runner->overrides);
    free(runner->inputs);
    free(runner->outputs);
    if (!runner->shares_model)
        restride_model_free(runner->model);
    *runner = (struct runner){0};
}

/* Floats lie in [-1, 1). Integers are 0 or 1, so that they are valid as indices and as masks. */
static void fill_randomly(restride_tensor *tensor, uint64_t seed)
{
    const bool is_float = is_float_type(tensor->type);
    const size_t count = element_count(&tensor->shape);
    uint64_t state = (seed + 1) * 0x9e3779b97f4a7c15U;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        restride_tensor_set(tensor, i, is_float ? (double)(state >> 40) * 0x1p-23 - 1 : (double)(state >> 63));
    }
}

/* A batch of one, of colour images or of sequences. */
static int64_t typical_dim(const restride_value_info *info, int axis, int64_t length)
{
    const restride_shape *shape = &info->shape;
    if (axis == 0)
        return 1;
    const int channel_axis = shape->rank == 4 && shape->dims[3] > 0 && shape->dims[3] <= 4 ? 3 : 1;
    if (shape->rank != 4 || shape->dims[channel_axis] > 4)
        return length;
    return axis == channel_axis ? TYPICAL_CHANNELS : TYPICAL_IMAGE_SIDE;
}

/* Dims of one name are meant to have one size, so the first of them decides. */
static int64_t typical_size(const restride_model *model, size_t index, int axis, int64_t length)
{
    const char *name = restride_model_input(model, index)->dim_names[axis];
    for (size_t i = 0; name && i <= index; i++) {
        const restride_value_info *info = restride_model_input(model, i);
        for (int k = 0; k < info->shape.rank; k++)
            if (info->dim_names[k] && strcmp(info->dim_names[k], name) == 0)
                return typical_dim(info, k, length);
    }
    return typical_dim(restride_model_input(model, index), axis, length);
}

static restride_shape choose_shape(const struct runner *runner, size_t index, enum input_notice notice)
{
    const restride_value_info *info = restride_model_input(runner->model, index);
    restride_shape shape = info->shape;
    bool guessed = false;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] < 0) {
            const int64_t least = index < runner->bounded_input_count ? runner->bounded_inputs[index].least[axis] : 0;
            const int64_t guess =
                runner->typical_length ? typical_size(runner->model, index, axis, runner->typical_length) : 1;
            shape.dims[axis] = least ? least : guess;
            guessed |= !least;
        }
    }
    if (guessed && notice != NOTICE_NOTHING)
        complain("input \"%s\" has unknown dims, which are taken as 1: %s (%s sets them)", info->name,
                 shape_string(&shape).chars, runner->sizing_option);
    return shape;
}

static bool may_generate(struct runner *runner, const restride_tensor *tensor)
{
    /* A model may declare more than an integer holds. */
    double bytes = (double)restride_type_bits(tensor->type) / 8;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        bytes *= (double)tensor->shape.dims[axis];
    runner->random_bytes += bytes;
    runner->needs_more_random_bytes = runner->most_random_bytes > 0 && runner->random_bytes > runner->most_random_bytes;
    return !runner->needs_more_random_bytes;
}

static bool generate_input(struct runner *runner, size_t index, enum input_notice notice)
{
    const restride_value_info *info = restride_model_input(runner->model, index);
    const bool is_given = runner->data_shapes && runner->data_shapes[index].rank >= 0;
    if (info->shape.rank < 0 && !is_given)
        return complain("the model does not give the rank of input \"%s\": give --shape or -i", info->name);
    const restride_shape shape = is_given ? runner->data_shapes[index] : choose_shape(runner, index, notice);
    const size_t count = info->container & RESTRIDE_SEQUENCE ? RANDOM_SEQUENCE_LENGTH : 1;
    restride_items *items = &runner->inputs[index];
    *items = (restride_items){allocate(count, sizeof *items->tensors), (int64_t)count};
    for (size_t i = 0; i < count; i++) {
        items->tensors[i] = (restride_tensor){.type = info->type, .shape = shape};
        if (runner->only_reports && restride_request_set_input_shape(runner->request, index, &shape) == RESTRIDE_OK)
            return true;
        if (!may_generate(runner, &items->tensors[i]))
            return false;
        if (restride_tensor_allocate(&items->tensors[i]) != RESTRIDE_OK)
            return complain("input \"%s\" of shape %s: %s", info->name, shape_string(&shape).chars,
                            restride_last_error());
        fill_randomly(&items->tensors[i], index + i * restride_model_input_count(runner->model));
    }
    return succeeded(set_input_items(runner->request, index, info->container, items));
}

static const restride_value_info *input_or_overridable(const restride_model *model, size_t index)
{
    const size_t count = restride_model_input_count(model);
    return index < count ? restride_model_input(model, index) : restride_model_overridable(model, index - count);
}

/* Names and paths may both hold "=", so this looks for the longest input name that the argument starts with. */
static bool find_named_input(const restride_model *model, const char *argument, size_t *index, const char **path)
{
    *path = argument;
    for (size_t i = 0; input_or_overridable(model, i); i++) {
        const restride_value_info *info = input_or_overridable(model, i);
        const char *const *others = info->other_names;
        for (const char *name = info->name; name; name = others ? *others++ : NULL) {
            const size_t length = strlen(name);
            if (strncmp(argument, name, length) == 0 && argument[length] == '=' && argument + length >= *path) {
                *index = i;
                *path = argument + length + 1;
            }
        }
    }
    return *path != argument;
}

static bool complain_of_unknown_name(const restride_model *model, const char *argument)
{
    char *names = format_string("%s", "");
    for (size_t i = 0; i < restride_model_input_count(model); i++) {
        char *longer = format_string("%s%s\"%s\"", names, i ? ", " : "", restride_model_input(model, i)->name);
        free(names);
        names = longer;
    }
    complain("the model has no input called \"%.*s\"; its inputs are: %s", (int)strcspn(argument, "="), argument,
             *names ? names : "none");
    free(names);
    return false;
}

/* Files with a name take their places first, and the others fill the rest in order. A sequence may have several. */
static bool assign_files(const restride_model *model, const struct string_list *files, struct string_list *paths)
{
    const size_t count = restride_model_input_count(model);
    size_t index = 0, vacant = 0;
    const char *path;
    for (size_t i = 0; i < files->count; i++) {
        if (find_named_input(model, files->items[i], &index, &path)) {
            if (!*path)
                return complain("-i %s has no file after the input's name", files->items[i]);
            if (paths[index].count && !(input_or_overridable(model, index)->container & RESTRIDE_SEQUENCE))
                return complain("input \"%s\" is given twice", input_or_overridable(model, index)->name);
            string_list_add(&paths[index], path);
        } else if (strchr(path, '=') && access(path, F_OK) != 0) {
            return complain_of_unknown_name(model, path);
        }
    }
    for (size_t i = 0; i < files->count; i++) {
        if (find_named_input(model, files->items[i], &index, &path))
            continue;
        while (vacant < count && paths[vacant].count)
            vacant++;
        if (vacant == count)
            return complain("too many inputs: the model has %zu, but -i gives %zu", count, files->count);
        string_list_add(&paths[vacant], path);
    }
    return true;
}

static bool read_input(struct runner *runner, size_t index, const struct string_list *paths)
{
    const restride_value_info *info = restride_model_input(runner->model, index);
    restride_items *items = &runner->inputs[index];
    if (!paths->count && !(info->container & RESTRIDE_OPTIONAL))
        return complain("input \"%s\" is missing: give -i for every input, or for none", info->name);
    for (size_t i = 0; i < paths->count; i++)
        if (!succeeded(append_file_items(items, paths->items[i], info->container)))
            return false;
    const restride_status status = set_input_items(runner->request, index, info->container, items);
    if (status != RESTRIDE_OK && paths->count == 1)
        return complain("%s: %s", paths->items[0], restride_last_error());
    return succeeded(status);
}

restride_status runner_override(struct runner *runner, size_t index, const char *path)
{
    restride_tensor *tensor = &runner->overrides[index];
    restride_status status = restride_request_set_overridable(runner->request, index, NULL);
    restride_tensor_free(tensor);
    *tensor = (restride_tensor){0};
    if (status == RESTRIDE_OK && path)
        status = restride_tensor_read(path, tensor);
    return status == RESTRIDE_OK && path ? restride_request_set_overridable(runner->request, index, tensor) : status;
}

bool runner_set_inputs(struct runner *runner, const struct string_list *files, enum input_notice notice)
{
    const size_t count = restride_model_input_count(runner->model);
    const size_t overridable_count = restride_model_overridable_count(runner->model);
    struct string_list *paths = allocate(count + overridable_count, sizeof *paths);
    bool ok = assign_files(runner->model, files, paths);
    size_t input_file_count = files->count;
    for (size_t i = 0; i < overridable_count; i++) {
        const struct string_list *given = &paths[count + i];
        input_file_count -= given->count;
        ok = ok && succeeded(runner_override(runner, i, given->count ? given->items[0] : NULL));
        free(given->items);
    }
    const bool is_steered = notice != NOTICE_NOTHING && restride_model_runs_in_stages(runner->model);
    if (ok && !input_file_count && count && (is_steered || notice == NOTICE_RANDOM_DATA))
        complain("no -i is given, so the inputs are seeded random data%s",
                 is_steered ? "; this model runs in stages, and other data may take other steps" : "");
    runner->random_bytes = 0;
    runner->needs_more_random_bytes = false;
    for (size_t i = 0; i < count; i++) {
        clear_items(&runner->inputs[i]);
        ok = ok && (input_file_count ? read_input(runner, i, &paths[i]) : generate_input(runner, i, notice));
        free(paths[i].items);
    }
    free(paths);
    return ok;
}

static bool start(struct runner *runner, const struct invocation *invocation, bool only_reports)
{
    if (!succeeded(runner_open(runner, invocation->operands.items[0], &invocation->options)))
        return false;
    runner->only_reports = only_reports;
    return runner_set_inputs(runner, &invocation->input_files, only_reports ? NOTICE_GUESSED_DIMS : NOTICE_RANDOM_DATA);
}

bool runner_start(struct runner *runner, const struct invocation *invocation)
{
    return start(runner, invocation, false);
}

bool runner_start_for_reports(struct runner *runner, const struct invocation *invocation)
{
    return start(runner, invocation, true);
}

bool runner_bind_outputs(struct runner *runner)
{
    if (restride_model_runs_in_stages(runner->model))
        return true;
    const size_t count = restride_model_output_count(runner->model);
    for (size_t i = 0; i < count; i++) {
        restride_tensor result;
        if (!succeeded(restride_request_output(runner->request, i, &result)))
            return false;
        runner->outputs[i] = (restride_tensor){.type = result.type, .shape = result.shape};
    }
    for (size_t i = 0; i < count; i++) {
        restride_tensor *output = &runner->outputs[i];
        if (!succeeded(restride_tensor_allocate(output)))
            return false;
        const size_t bytes = (element_count(&output->shape) * restride_type_bits(output->type) + 7) / 8;
        if (!succeeded(restride_request_set_output(runner->request, i, output->data, bytes)))
            return false;
    }
    return true;
}

restride_status run_afresh(restride_request *request)
{
    restride_request_reset_state(request);
    return restride_request_run(request);
}

bool runner_profile(struct runner *runner, double seconds)
{
    /* The first run pays for page faults and cold caches. */
    if (!succeeded(run_afresh(runner->request)))
        return false;
    restride_request_set_profiling(runner->request, true);
    const double end = monotonic_seconds() + seconds;
    for (size_t runs = 0; runs < MIN_PROFILED_RUNS || monotonic_seconds() < end; runs++)
        if (!succeeded(run_afresh(runner->request)))
            return false;
    return true;
}

bool deliver_text(char *text, const char *path)
{
    const bool ok = path ? write_file(path, TYPED_NAME, text) : fputs(text, stdout) >= 0;
    restride_text_free(text);
    return ok;
}

bool runner_report(const struct runner *runner, restride_report report, const char *path)
{
    char *text;
    return succeeded(restride_request_report(runner->request, report, &text)) && deliver_text(text, path);
}
