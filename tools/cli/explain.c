#include "runner.h"

static enum exit_status explain(const struct invocation *invocation)
{
    struct runner runner;
    const bool ok =
        runner_start_for_reports(&runner, invocation) && runner_report(&runner, RESTRIDE_REPORT_EXPLANATION, NULL);
    runner_close(&runner);
    return ok ? EXIT_OK : EXIT_BAD_INPUT;
}

const struct command explain_command = {
    .name = "explain",
    .operand = "MODEL",
    .summary = "Says why each copy is there",
    .details = "For every Reorder, Split and Concat: what was chosen, what forced it, the bytes moved, what the\n"
               "alternative would have cost, and what could be changed. Like cases form one entry. It also names the\n"
               "nodes that fall back to the reference implementation.",
    .example = "restride explain model.onnx --split view",
    .compiles = true,
    .takes_inputs = true,
    .run = explain,
};
