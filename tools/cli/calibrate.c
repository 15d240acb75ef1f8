#include "runner.h"

struct calibrate_settings {
    const char *file;
    const char *isa;
};

static enum exit_status calibrate(const struct invocation *invocation)
{
    const struct calibrate_settings *settings = invocation->settings;
    char *text;
    const bool ok = check_report_path("-o", settings->file, "", &invocation->input_files) &&
                    succeeded(restride_calibrate(settings->isa, &text)) && deliver_text(text, settings->file);
    return ok ? EXIT_OK : EXIT_BAD_INPUT;
}

#define FIELD(name) offsetof(struct calibrate_settings, name)

static const struct option options[] = {
    {"--output", "-o", "FILE", parse_output_path, FIELD(file), "default: standard output"},
    {"--isa", NULL, "ISA", parse_string, FIELD(isa),
     "auto, amx, avx512[-vnni|-bf16], avx-vnni, avx2, neon[-dot|-i8mm|-bf16] or portable"},
    {0},
};

const struct command calibrate_command = {
    .name = "calibrate",
    .operand = "",
    .summary = "Measures this machine for the planner",
    .details =
        "Times each kind of work that the kernels count, on one core and in a few seconds, and writes a machine\n"
        "profile. With --machine FILE, the other commands choose kernels and layouts by it.",
    .example = "restride calibrate -o machine.txt",
    .options = options,
    .settings_size = sizeof(struct calibrate_settings),
    .run = calibrate,
};
