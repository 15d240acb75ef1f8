/* Binds the steps that run without a plugin: reference implementations and custom operators. */
#ifndef PASSES_PLAN_HOST_STEP_H
#define PASSES_PLAN_HOST_STEP_H

#include "ir/plan.h"

/* Fills in the step's host_state from the node's call and the descriptors of its operands, omitted ones left out. */
restride_status host_step_bind(struct plan *plan, struct plan_step *step, const struct op_call *call,
                               restride_layout layout, const restride_desc *operands);

#endif
