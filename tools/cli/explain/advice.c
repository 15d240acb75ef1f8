#include "advice.h"

bool report_with_advice(const struct runner *runner, const struct invocation *invocation, restride_report report,
                        const char *path)
{
    restride_model_bytes source = RESTRIDE_MODEL_BYTES_INIT;
    source.path = invocation->operands.items[0];
    char *text;
    const bool shows_progress = terminal_columns() > 0;
    if (shows_progress)
        show_progress("%s", "Trying what may make it faster");
    const restride_status status =
        restride_request_advise(runner->request, &source, &invocation->options, report, &text);
    if (shows_progress)
        show_progress("%s", "");
    return succeeded(status) && deliver_text(text, path);
}
