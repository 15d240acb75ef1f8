#include "explain/advice.h"

#define PROFILE_SECONDS 0.3

struct dump_settings {
    const char *file;
    const char *pass;
    bool profile;
};

static restride_report report_for(const char *path)
{
    static const struct {
        const char *extension;
        restride_report report;
    } formats[] = {
        {".json", RESTRIDE_REPORT_JSON},
        {".xml", RESTRIDE_REPORT_EXECUTION_GRAPH},
        {".dot", RESTRIDE_REPORT_DOT},
        {".html", RESTRIDE_REPORT_HTML},
    };
    for (size_t i = 0; path && i < COUNT_OF(formats); i++)
        if (ends_with(path, formats[i].extension))
            return formats[i].report;
    return RESTRIDE_REPORT_TEXT;
}

static bool dump_after_pass(const struct invocation *invocation)
{
    const struct dump_settings *settings = invocation->settings;
    if (report_for(settings->file) != RESTRIDE_REPORT_TEXT)
        return complain("--after writes text only, so it cannot write %s", settings->file);
    if (settings->profile || invocation->input_files.count)
        return complain("--after does not run the model, so it takes neither --profile nor -i");
    char *text;
    return succeeded(restride_dump_after(invocation->operands.items[0], &invocation->options, settings->pass, &text)) &&
           deliver_text(text, settings->file);
}

static bool dump_plan(const struct invocation *invocation)
{
    const struct dump_settings *settings = invocation->settings;
    struct runner runner;
    const bool ok = (settings->profile ? runner_start : runner_start_for_reports)(&runner, invocation) &&
                    (!settings->profile || runner_profile(&runner, PROFILE_SECONDS)) &&
                    (report_for(settings->file) == RESTRIDE_REPORT_HTML
                         ? report_with_advice(&runner, invocation, RESTRIDE_REPORT_HTML, settings->file)
                         : runner_report(&runner, report_for(settings->file), settings->file));
    runner_close(&runner);
    return ok;
}

static enum exit_status dump(const struct invocation *invocation)
{
    const struct dump_settings *settings = invocation->settings;
    if (!check_report_path("-o", settings->file, invocation->operands.items[0], &invocation->input_files))
        return EXIT_BAD_INPUT;
    return (settings->pass ? dump_after_pass(invocation) : dump_plan(invocation)) ? EXIT_OK : EXIT_BAD_INPUT;
}

static void print_passes(void)
{
    puts("\nPasses, in their order:");
    for (size_t i = 0; restride_pass_name(i); i++)
        printf("  %s\n", restride_pass_name(i));
}

#define FIELD(name) offsetof(struct dump_settings, name)

static const struct option options[] = {
    {"--output", "-o", "FILE", parse_output_path, FIELD(file), "default: text on standard output"},
    {"--after", NULL, "PASS", parse_string, FIELD(pass), "prints the graph as text, as it is after this pass"},
    {"--profile", NULL, NULL, parse_switch, FIELD(profile), "runs the model first, so that each step has its time"},
    {0},
};

const struct command dump_command = {
    .name = "dump",
    .operand = "MODEL",
    .summary = "Shows the optimised graph",
    .details = "FILE's extension picks the format: .json, .xml (OpenVINO's execution graph, which Netron opens),\n"
               ".dot, or .html (one page with the graph drawn). Anything else is text.",
    .example = "restride dump model.onnx --profile -o graph.html",
    .print_more_help = print_passes,
    .options = options,
    .settings_size = sizeof(struct dump_settings),
    .compiles = true,
    .takes_inputs = true,
    .run = dump,
};
