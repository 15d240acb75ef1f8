#ifndef PASSES_PLAN_LOWER_H
#define PASSES_PLAN_LOWER_H

#include "passes/plan/decide.h"

/* Binds a decision to the planner's current shapes. RESTRIDE_UNSUPPORTED says that it does not suit them. */
restride_status lower(struct planner *planner, const struct decision *decision, struct plan **plan);

#endif
