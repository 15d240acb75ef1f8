/* Which choices the user's options leave. */
#ifndef PASSES_PLAN_FORCING_H
#define PASSES_PLAN_FORCING_H

#include "passes/plan/problem.h"

/* Fails if an override asks for what its node doesn't have, and says what it has. */
restride_status check_overrides(const struct problem *problem);

/* The layout that the options hold the node to, or RESTRIDE_LAYOUT_AUTO. */
restride_layout layout_forced_on(const struct problem *problem, const struct node_state *node);

bool choice_is_allowed(const struct node_state *node, restride_layout forced_layout, const struct choice *choice);

#endif
