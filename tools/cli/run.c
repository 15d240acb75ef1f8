#include "runner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_VALUES = 6 };

struct run_settings {
    const char *folder;
    const char *format;
};

static void print_statistics(const restride_tensor *tensor, size_t count)
{
    double low = INFINITY, high = -INFINITY, sum = 0;
    size_t nans = 0;
    for (size_t i = 0; i < count; i++) {
        const double value = restride_tensor_get(tensor, i);
        if (isnan(value)) {
            nans++;
            continue;
        }
        low = fmin(low, value);
        high = fmax(high, value);
        sum += value;
    }
    if (nans < count)
        printf("  min %.6g  max %.6g  mean %.6g", low, high, sum / (double)(count - nans));
    if (nans)
        printf("  NaN %zu", nans);
}

static void print_summary(const char *name, const restride_tensor *tensor)
{
    const size_t count = element_count(&tensor->shape);
    print_visible(stdout, name);
    printf(": %s%s%s", restride_type_name(tensor->type), shape_string(&tensor->shape).chars,
           tensor->strides ? " (strided)" : "");
    print_statistics(tensor, count);
    for (size_t i = 0; i < count && i < SHOWN_VALUES; i++)
        printf("%s%.*g", i ? " " : "\n  ", is_float_type(tensor->type) ? 6 : 16, restride_tensor_get(tensor, i));
    puts(count > SHOWN_VALUES ? " ..." : "");
}

static bool deliver_output(const struct runner *runner, size_t index, const struct run_settings *settings)
{
    const char *name = restride_model_output(runner->model, index)->name;
    restride_tensor tensor;
    if (!succeeded(restride_request_output(runner->request, index, &tensor)))
        return false;
    if (!settings->folder) {
        print_summary(name, &tensor);
        return true;
    }
    char *path =
        format_string("%s/output_%zu.%s", settings->folder, index, settings->format ? settings->format : "npy");
    const bool written = succeeded(restride_tensor_write(path, name, &tensor));
    free(path);
    return written;
}

static enum exit_status run_once(const struct invocation *invocation)
{
    const struct run_settings *settings = invocation->settings;
    struct runner runner;
    bool ok = runner_start(&runner, invocation, NOTICE_RANDOM_DATA) &&
              succeeded(restride_request_run(runner.request)) && (!settings->folder || make_folder(settings->folder));
    for (size_t i = 0; ok && i < restride_model_output_count(runner.model); i++)
        ok = deliver_output(&runner, i, settings);
    runner_close(&runner);
    return ok ? EXIT_OK : EXIT_BAD_INPUT;
}

static const char *parse_format(const char *text, void *field)
{
    return strcmp(text, "npy") == 0 || strcmp(text, "pb") == 0 ? parse_string(text, field) : "npy or pb";
}

static const struct option options[] = {
    {"--output", "-o", "DIR", parse_string, offsetof(struct run_settings, folder),
     "writes DIR/output_0.npy and so on, creating DIR"},
    {"--format", NULL, "npy|pb", parse_format, offsetof(struct run_settings, format), "of those files; default: npy"},
    {0},
};

const struct command run_command = {
    .name = "run",
    .operand = "MODEL",
    .summary = "Runs a model once",
    .details = "Without -i the inputs are seeded random data, and unknown dims are 1. Without -o it prints a\n"
               "summary of each output.",
    .example = "restride run model.onnx -i image=cat.npy -o results",
    .options = options,
    .settings_size = sizeof(struct run_settings),
    .compiles = true,
    .takes_inputs = true,
    .run = run_once,
};
