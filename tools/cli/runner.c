#include "runner.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MIN_PROFILED_RUNS = 3 };

restride_status runner_open(struct runner *runner, const char *path, const restride_options *options)
{
    *runner = (struct runner){.sizing_option = "--shape"};
    const restride_status status = restride_model_load(path, options, &runner->model);
    if (status != RESTRIDE_OK) {
        runner->model = NULL;
        return status;
    }
    runner->inputs = allocate(restride_model_input_count(runner->model), sizeof *runner->inputs);
    runner->outputs = allocate(restride_model_output_count(runner->model), sizeof *runner->outputs);
    return restride_request_create(runner->model, &runner->request);
}

static void free_tensors(restride_tensor *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        restride_tensor_free(&tensors[i]);
    free(tensors);
}

void runner_close(struct runner *runner)
{
    if (!runner->model)
        return;
    if (runner->request)
        restride_request_free(runner->request);
    free_tensors(runner->inputs, restride_model_input_count(runner->model));
    free_tensors(runner->outputs, restride_model_output_count(runner->model));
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

static bool generate_input(struct runner *runner, size_t index, enum input_notice notice)
{
    const restride_value_info *info = restride_model_input(runner->model, index);
    if (info->shape.rank < 0)
        return complain("the model does not give the rank of input \"%s\": give --shape or -i", info->name);
    restride_tensor *tensor = &runner->inputs[index];
    *tensor = (restride_tensor){.type = info->type, .shape = info->shape};
    bool guessed = false;
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        if (tensor->shape.dims[axis] < 0) {
            const int64_t least = index < runner->bounded_input_count ? runner->bounded_inputs[index].least[axis] : 0;
            tensor->shape.dims[axis] = least ? least : 1;
            guessed |= !least;
        }
    }
    if (guessed && notice != NOTICE_NOTHING)
        complain("input \"%s\" has unknown dims, which are taken as 1: %s (%s sets them)", info->name,
                 shape_string(&tensor->shape).chars, runner->sizing_option);
    if (!succeeded(restride_tensor_allocate(tensor)))
        return false;
    fill_randomly(tensor, index);
    return succeeded(restride_request_set_input(runner->request, index, tensor));
}

/* Names and paths may both hold "=", so this looks for the longest input name that the argument starts with. */
static bool find_named_input(const restride_model *model, const char *argument, size_t *index, const char **path)
{
    *path = argument;
    for (size_t i = 0; i < restride_model_input_count(model); i++) {
        const restride_value_info *info = restride_model_input(model, i);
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

/* Files with a name take their places first, and the others fill the rest in order. */
static bool assign_files(const restride_model *model, const struct string_list *files, const char **paths)
{
    const size_t count = restride_model_input_count(model);
    size_t index = 0, vacant = 0;
    const char *path;
    for (size_t i = 0; i < files->count; i++) {
        if (find_named_input(model, files->items[i], &index, &path)) {
            if (paths[index])
                return complain("input \"%s\" is given twice", restride_model_input(model, index)->name);
            paths[index] = path;
        } else if (strchr(path, '=') && access(path, F_OK) != 0) {
            return complain_of_unknown_name(model, path);
        }
    }
    for (size_t i = 0; i < files->count; i++) {
        if (find_named_input(model, files->items[i], &index, &path))
            continue;
        while (vacant < count && paths[vacant])
            vacant++;
        if (vacant == count)
            return complain("too many inputs: the model has %zu, but -i gives %zu", count, files->count);
        paths[vacant] = path;
    }
    return true;
}

static bool read_input(struct runner *runner, size_t index, const char *path)
{
    if (!path)
        return complain("input \"%s\" is missing: give -i for every input, or for none",
                        restride_model_input(runner->model, index)->name);
    if (!succeeded(restride_tensor_read(path, &runner->inputs[index])))
        return false;
    return restride_request_set_input(runner->request, index, &runner->inputs[index]) == RESTRIDE_OK ||
           complain("%s: %s", path, restride_last_error());
}

bool runner_set_inputs(struct runner *runner, const struct string_list *files, enum input_notice notice)
{
    const size_t count = restride_model_input_count(runner->model);
    if (!files->count && count && notice == NOTICE_RANDOM_DATA)
        complain("no -i is given, so the inputs are seeded random data");
    const char **paths = allocate(count, sizeof *paths);
    bool ok = assign_files(runner->model, files, paths);
    for (size_t i = 0; ok && i < count; i++)
        ok = files->count ? read_input(runner, i, paths[i]) : generate_input(runner, i, notice);
    free(paths);
    return ok;
}

bool runner_start(struct runner *runner, const struct invocation *invocation, enum input_notice notice)
{
    return succeeded(runner_open(runner, invocation->operands.items[0], &invocation->options)) &&
           runner_set_inputs(runner, &invocation->input_files, notice);
}

bool runner_bind_outputs(struct runner *runner)
{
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

bool runner_profile(struct runner *runner, double seconds)
{
    /* The first run pays for page faults and cold caches. */
    if (!succeeded(restride_request_run(runner->request)))
        return false;
    restride_request_set_profiling(runner->request, true);
    const double end = seconds_now() + seconds;
    for (size_t runs = 0; runs < MIN_PROFILED_RUNS || seconds_now() < end; runs++)
        if (!succeeded(restride_request_run(runner->request)))
            return false;
    return true;
}

bool deliver_text(char *text, const char *path)
{
    const bool ok = path ? write_file(path, text) : fputs(text, stdout) >= 0;
    restride_text_free(text);
    return ok;
}

bool runner_report(struct runner *runner, restride_report report, const char *path)
{
    char *text;
    return succeeded(restride_request_report(runner->request, report, &text)) && deliver_text(text, path);
}
