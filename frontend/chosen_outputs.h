#ifndef FRONTEND_CHOSEN_OUTPUTS_H
#define FRONTEND_CHOSEN_OUTPUTS_H

#include "frontend/frontend.h"

/* Makes the tensors that the options name, if any, the graph's only outputs. `options` may be NULL. */
restride_status apply_chosen_outputs(const struct import_options *options, struct graph *graph);

#endif
