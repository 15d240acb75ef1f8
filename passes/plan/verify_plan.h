#ifndef PASSES_PLAN_VERIFY_PLAN_H
#define PASSES_PLAN_VERIFY_PLAN_H

#include "ir/plan.h"

/* Checks that every tensor lies inside its buffer, that no step writes an input or a constant, that none reads what its
 * own region or a later one writes, and that no buffer in the arena is overwritten while it is still needed. */
restride_status plan_verify(const struct plan *plan);

#endif
