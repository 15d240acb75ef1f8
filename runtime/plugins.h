/* Loads a model's plugins and makes their devices. */
#ifndef RUNTIME_PLUGINS_H
#define RUNTIME_PLUGINS_H

#include "passes/plan/target.h"
#include "runtime/settings.h"

/* The CPU's plugin, and those that the options name. Close them also after a failure, and before the settings are
 * freed. */
restride_status plugins_open(struct settings *settings, struct target *target);
void plugins_close(struct target *target);

#endif
