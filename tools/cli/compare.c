#include "command.h"

static enum exit_status compare(const struct invocation *invocation)
{
    complain("this build cannot yet compare %s; restride diff compares two saved profiles",
             invocation->operands.items[0]);
    return EXIT_BAD_INPUT;
}

const struct command compare_command = {
    .name = "compare",
    .operand = "MODEL",
    .summary = "Settles whether a change made a model slower",
    .details = "",
    .example = "restride compare model.onnx",
    .run = compare,
};
