#ifndef PLUGIN_CPU_EXECUTOR_H
#define PLUGIN_CPU_EXECUTOR_H

#include "plugin_cpu/device.h"

/* Runs the tasks region by region, and allocates nothing. After a failure, `failed_task` and this thread's message say
 * what went wrong. */
restride_status execute_run(restride_device *device, const restride_run *run, size_t *failed_task);

#endif
