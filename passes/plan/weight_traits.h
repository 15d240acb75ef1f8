#ifndef PASSES_PLAN_WEIGHT_TRAITS_H
#define PASSES_PLAN_WEIGHT_TRAITS_H

#include "ir/graph.h"
#include "restride/plugin.h"

/* Sets what a plugin is told of the elements of a node's weights, since it cannot read them while it makes offers. Of
 * ordinary trained weights this reads only the start of each filter. */
restride_status find_weight_traits(const struct node *node, restride_value *shown);

#endif
