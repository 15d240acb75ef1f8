#include "runner.h"
#include "time_limit.h"

#include <stdlib.h>
#include <string.h>

/* What compiling the model and running it once may take. */
#define MOST_SECONDS 0.8
enum { MOST_MODEL_BYTES = 288 << 20, MOST_RANDOM_BYTES = 32 << 20 };

#define STAGES_AND_FALLBACKS "whether it runs in stages, and which nodes fall back to the reference implementation"
#define FALLBACKS "which nodes fall back to the reference implementation"
#define NOT_EXAMINED(what, why) "Not examined: " what ".\n" why " (--thorough lifts that limit).\n"

struct info_settings {
    bool is_thorough;
};

struct examination {
    const struct invocation *invocation;
    struct runner runner;
    struct time_limit time_limit;
    bool has_own_budget;
};

static bool has_met_own_budget(const struct examination *examination, restride_status status)
{
    return examination->has_own_budget && status == RESTRIDE_LIMIT_EXCEEDED &&
           strstr(restride_last_error(), "memory budget");
}

static void print_assumptions(const struct runner *runner, const struct string_list *files)
{
    for (size_t i = 0; i < runner->notes.count; i++) {
        char *sentence = as_sentence(runner->notes.items[i]);
        print_visible(stdout, sentence);
        putchar('\n');
        free(sentence);
    }
    if (restride_model_runs_in_stages(runner->model))
        printf("It was run once%s, and what follows covers the nodes that this run reached.\n",
               files->count || !restride_model_input_count(runner->model) ? "" : " on random data (-i gives other)");
}

/* A model may be sound and still refuse the inputs that are made up for it, so only the user's own make an error. */
static bool print_fallbacks(struct examination *examination)
{
    const struct string_list *files = &examination->invocation->input_files;
    struct runner *runner = &examination->runner;
    char *text = NULL;
    const bool has_inputs = runner_set_inputs(runner, files, NOTICE_NOTHING);
    const restride_status status =
        has_inputs ? restride_request_describe_fallbacks(runner->request, &text) : RESTRIDE_OK;
    time_limit_stop(&examination->time_limit);
    if (has_inputs && status == RESTRIDE_OK) {
        print_assumptions(runner, files);
        return deliver_text(text, NULL);
    }
    if (runner->needs_more_random_bytes || has_met_own_budget(examination, status))
        return fputs(NOT_EXAMINED(FALLBACKS, "Finding out takes more memory than info allows itself"), stdout) >= 0;
    if (files->count)
        (void)succeeded(status);
    puts("Which nodes fall back to the reference implementation is not known: it takes inputs that suit the\n"
         "model, from --shape or -i.");
    if (has_inputs && !files->count) {
        fputs("Made-up inputs do not: ", stdout);
        print_visible(stdout, restride_last_error());
        putchar('\n');
    }
    return !files->count;
}

static bool examine(struct examination *examination, bool is_thorough)
{
    restride_options options = examination->invocation->options;
    examination->has_own_budget = !is_thorough && !options.memory_budget;
    if (examination->has_own_budget)
        options.memory_budget = MOST_MODEL_BYTES;
    struct runner *runner = &examination->runner;
    const restride_status status = runner_open(runner, examination->invocation->operands.items[0], &options);
    if (status != RESTRIDE_OK)
        time_limit_stop(&examination->time_limit);
    if (has_met_own_budget(examination, status))
        return fputs(
                   NOT_EXAMINED(STAGES_AND_FALLBACKS, "Compiling the model takes more memory than info allows itself"),
                   stdout) >= 0;
    examination->time_limit.last_words = NOT_EXAMINED(FALLBACKS, "Finding out takes too long");
    runner->only_reports = true;
    runner->input_settings = examination->invocation->input_settings;
    runner->most_random_bytes = examination->has_own_budget ? MOST_RANDOM_BYTES : 0;
    char *stages;
    return succeeded(status) && succeeded(restride_model_describe_stages(runner->model, &stages)) &&
           deliver_text(stages, NULL) && print_fallbacks(examination);
}

static bool print_how_it_runs(const struct invocation *invocation)
{
    const struct info_settings *settings = invocation->settings;
    struct examination examination = {
        invocation,
        .time_limit = {MOST_SECONDS, NOT_EXAMINED(STAGES_AND_FALLBACKS, "Compiling the model takes too long")}};
    const bool ok = (settings->is_thorough || time_limit_start(&examination.time_limit)) &&
                    examine(&examination, settings->is_thorough);
    time_limit_stop(&examination.time_limit);
    runner_close(&examination.runner);
    return ok;
}

static enum exit_status info(const struct invocation *invocation)
{
    char *text = NULL;
    const restride_status status = restride_describe(invocation->operands.items[0], &invocation->options, &text);
    const bool printed = text && deliver_text(text, NULL) && fflush(stdout) == 0;
    return succeeded(status) && printed && print_how_it_runs(invocation) ? EXIT_OK : EXIT_BAD_INPUT;
}

static const struct option options[] = {
    {"--thorough", NULL, NULL, parse_switch, offsetof(struct info_settings, is_thorough),
     "compiles and runs the model, whatever time and memory it takes"},
    {0},
};

const struct command info_command = {
    .name = "info",
    .operand = "MODEL",
    .summary = "Lists a model's inputs, outputs and operators",
    .details = "Everything unsupported is listed at once, and makes the exit status 2. Of a supported model it also\n"
               "says whether it runs in stages, and which nodes fall back to the reference implementation, as far\n"
               "as a second and about 300 MB are enough to find out.",
    .example = "restride info model.onnx",
    .options = options,
    .settings_size = sizeof(struct info_settings),
    .compiles = true,
    .takes_inputs = true,
    .run = info,
};
