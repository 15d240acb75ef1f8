#ifndef PASSES_PLAN_LOWER_H
#define PASSES_PLAN_LOWER_H

#include "passes/plan/decide.h"

/* Binds a decision to the planning's shapes. RESTRIDE_UNSUPPORTED says that it does not suit them. */
restride_status lower(const struct planning *planning, const struct decision *decision, struct plan **plan);

#endif
