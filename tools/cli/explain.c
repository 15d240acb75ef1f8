#include "explain/advice.h"

#define PROFILE_SECONDS 0.5

struct explain_settings {
    const char *json_file;
    bool profile;
};

static enum exit_status explain(const struct invocation *invocation)
{
    const struct explain_settings *settings = invocation->settings;
    if (!check_report_path("--json", settings->json_file, invocation->operands.items[0], &invocation->input_files))
        return EXIT_BAD_INPUT;
    struct runner runner;
    const bool ok = (settings->profile ? runner_start : runner_start_for_reports)(&runner, invocation) &&
                    (!settings->profile || runner_profile(&runner, PROFILE_SECONDS)) &&
                    report_with_advice(&runner, invocation,
                                       settings->json_file ? RESTRIDE_REPORT_JSON : RESTRIDE_REPORT_EXPLANATION,
                                       settings->json_file);
    runner_close(&runner);
    return ok ? EXIT_OK : EXIT_BAD_INPUT;
}

#define FIELD(name) offsetof(struct explain_settings, name)

static const struct option options[] = {
    {"--profile", NULL, NULL, parse_switch, FIELD(profile), "measures the times and the savings; default: estimates"},
    {"--json", NULL, "FILE", parse_output_path, FIELD(json_file),
     "writes the findings there, or with - to the standard output"},
    {0},
};

const struct command explain_command = {
    .name = "explain",
    .operand = "MODEL",
    .summary = "Says why a model is slow, and what to do",
    .details =
        "Shows where the time goes and how far that is from the machine's limit. Then it ranks up to five options\n"
        "and edits to the model by what they save, and gives the reason for each copy.",
    .example = "restride explain model.onnx --profile",
    .options = options,
    .settings_size = sizeof(struct explain_settings),
    .compiles = true,
    .takes_inputs = true,
    .run = explain,
};
