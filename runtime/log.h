/* Tells the host's log function, if it lent one, what it would want to know. */
#ifndef RUNTIME_LOG_H
#define RUNTIME_LOG_H

#include "runtime/model.h"

/* The message starts with the model's name. */
void log_message(const restride_model *model, restride_log_level level, const char *format, ...) PRINTF_LIKE(3);

/* Also warns of the steps that run on the reference implementation, for a stage's first plan. */
void log_new_plan(const restride_model *model, const struct plan *plan, bool is_first, double seconds);

#endif
