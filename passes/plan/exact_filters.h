#ifndef PASSES_PLAN_EXACT_FILTERS_H
#define PASSES_PLAN_EXACT_FILTERS_H

#include "ir/graph.h"

/* What restride_value.has_exact_filter says. Of trained weights it reads only the start of each filter. */
restride_status find_exact_filter(const struct value *weights, bool *found);

#endif
