/* Runs the steps that need no plugin: reference implementations and custom operators. */
#ifndef RUNTIME_HOST_STEP_H
#define RUNTIME_HOST_STEP_H

#include "ir/plan.h"

/* `addresses` are the step's own, and `scratch` has the plan's thread_scratch_bytes. */
restride_status host_step_run(const struct plan_step *step, void *const *addresses, void *scratch,
                              const bool *is_cancelled);

#endif
