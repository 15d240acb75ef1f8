#include "runtime/log.h"

#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"

#include <stdarg.h>
#include <stdio.h>

void log_message(const restride_model *model, restride_log_level level, const char *format, ...)
{
    const restride_options *options = &model->settings.options;
    if (!options->log)
        return;
    char message[1024];
    const int length = snprintf(message, sizeof message, "%.500s: ", model->name);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message + length, sizeof message - (size_t)length, format, arguments);
    va_end(arguments);
    options->log(options->log_context, level, message);
}

void log_new_plan(const restride_model *model, const struct plan *plan, bool is_first, double seconds)
{
    if (!model->settings.options.log)
        return;
    const bool has_input = plan->graph->inputs.count > 0;
    log_message(model, RESTRIDE_LOG_DEBUG, "planned%s%s in %.0f us; steps: %zu, arena: %zu bytes",
                has_input ? " for " : "", has_input ? shape_text(&plan->inputs[0]->desc.shape).chars : "",
                1e6 * seconds, plan->steps.count, plan->arena_bytes);
    for (size_t s = 0; is_first && s < plan->steps.count; s++) {
        const struct plan_step *step = &plan->steps.items[s];
        if (step->kind == STEP_REFERENCE && step->host_state)
            log_message(model, RESTRIDE_LOG_WARNING,
                        "%s \"%s\" (%s) runs on the reference implementation, which is slow", step->op, step->name,
                        type_name(step->outputs[0]->desc.type));
    }
}
