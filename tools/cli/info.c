#include "runner.h"

/* NULL after a complaint. A model may be sound and still not take the sizes that are made up for it, so there are
 * several tries: a sentence's length, a frame of sound's, and ones. */
static char *describe_fallbacks(struct runner *runner, const struct string_list *files)
{
    static const int64_t lengths[] = {32, 256, 0};
    for (size_t i = 0; i < (files->count ? 1 : COUNT_OF(lengths)); i++) {
        char *text;
        runner->typical_length = lengths[i];
        if (!runner_set_inputs(runner, files, NOTICE_NOTHING))
            return NULL;
        if (restride_request_describe_fallbacks(runner->request, &text) == RESTRIDE_OK)
            return text;
    }
    complain("%s", restride_last_error());
    return NULL;
}

static bool print_fallbacks(struct runner *runner, const struct string_list *files)
{
    char *text = describe_fallbacks(runner, files);
    if (!text) {
        puts("Which nodes fall back to the reference implementation is not known: it takes inputs that suit the\n"
             "model, from --shape or -i.");
        return !files->count;
    }
    for (size_t i = 0; !files->count && i < restride_model_input_count(runner->model); i++) {
        const restride_value_info *input = restride_model_input(runner->model, i);
        if (!has_open_dims(&input->shape))
            continue;
        fputs("Assuming that \"", stdout);
        print_visible(stdout, input->name);
        printf("\" is %s (--shape sets it).\n", shape_string(&runner->inputs[i].tensors[0].shape).chars);
    }
    if (restride_model_runs_in_stages(runner->model))
        printf("It was run once%s, and what follows covers the nodes that this run reached.\n",
               files->count || !restride_model_input_count(runner->model) ? "" : " on random data (-i gives other)");
    return deliver_text(text, NULL);
}

static bool print_how_it_runs(const struct invocation *invocation)
{
    struct runner runner;
    char *stages;
    const bool ok = succeeded(runner_open(&runner, invocation->operands.items[0], &invocation->options)) &&
                    succeeded(restride_model_describe_stages(runner.model, &stages)) && deliver_text(stages, NULL) &&
                    print_fallbacks(&runner, &invocation->input_files);
    runner_close(&runner);
    return ok;
}

static enum exit_status info(const struct invocation *invocation)
{
    char *text = NULL;
    const restride_status status = restride_describe(invocation->operands.items[0], &invocation->options, &text);
    const bool printed = text && deliver_text(text, NULL);
    return succeeded(status) && printed && print_how_it_runs(invocation) ? EXIT_OK : EXIT_BAD_INPUT;
}

const struct command info_command = {
    .name = "info",
    .operand = "MODEL",
    .summary = "Lists a model's inputs, outputs and operators",
    .details = "Everything unsupported is listed at once, and makes the exit status 2. Of a supported model it also\n"
               "says whether it runs in stages, and which nodes fall back to the reference implementation.",
    .example = "restride info model.onnx",
    .compiles = true,
    .takes_inputs = true,
    .run = info,
};
