#include "runner.h"

static enum exit_status info(const struct invocation *invocation)
{
    char *text = NULL;
    const restride_status status = restride_describe(invocation->operands.items[0], &invocation->options, &text);
    const bool printed = text && deliver_text(text, NULL);
    return succeeded(status) && printed ? EXIT_OK : EXIT_BAD_INPUT;
}

const struct command info_command = {
    .name = "info",
    .operand = "MODEL",
    .summary = "Lists a model's inputs, outputs and operators",
    .details = "Everything unsupported is listed at once, and makes the exit status 2.",
    .example = "restride info model.onnx",
    .compiles = true,
    .run = info,
};
