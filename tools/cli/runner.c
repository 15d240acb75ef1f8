#include "runner.h"

#include "restride/precision.h"

#include <stdlib.h>

enum { MIN_PROFILED_RUNS = 3 };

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

bool runner_open_for(struct runner *runner, const char *path, const restride_options *options,
                     const struct input_settings *settings)
{
    const bool ok = succeeded(runner_open(runner, path, options));
    runner->input_settings = *settings;
    return ok;
}

restride_status runner_share(struct runner *runner, const struct runner *owner)
{
    *runner = (struct runner){owner->model, .sizing_option = owner->sizing_option,
                              .input_settings = owner->input_settings, .shares_model = true};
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
    input_sources_free(&runner->sources);
    string_list_free_all(&runner->notes);
    free(runner->overrides);
    free(runner->inputs);
    free(runner->outputs);
    if (!runner->shares_model)
        restride_model_free(runner->model);
    *runner = (struct runner){0};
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

static bool start(struct runner *runner, const struct invocation *invocation, bool only_reports)
{
    if (!runner_open_for(runner, invocation->operands.items[0], &invocation->options, &invocation->input_settings))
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
        if (!succeeded(restride_request_set_output(runner->request, i, output->data, tensor_bytes(output))))
            return false;
    }
    return true;
}

restride_status run_afresh(restride_request *request)
{
    restride_request_reset_state(request);
    return restride_request_run(request);
}

restride_status runner_run(struct runner *runner)
{
    if (runner->has_run) {
        runner->has_run = false;
        return RESTRIDE_OK;
    }
    const double start = monotonic_seconds();
    const restride_status status = run_afresh(runner->request);
    runner->run_seconds = monotonic_seconds() - start;
    return status;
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
