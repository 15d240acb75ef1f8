/* The reports that say what would make a model faster. */
#ifndef TOOLS_CLI_EXPLAIN_ADVICE_H
#define TOOLS_CLI_EXPLAIN_ADVICE_H

#include "../runner.h"

/* As runner_report. The savings are measured if the runner was profiled. */
bool report_with_advice(const struct runner *runner, const struct invocation *invocation, restride_report report,
                        const char *path);

#endif
