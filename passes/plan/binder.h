/* Has the plugin bind a step, whose addresses are in place, and takes the tasks into the plan. */
#ifndef PASSES_PLAN_BINDER_H
#define PASSES_PLAN_BINDER_H

#include "passes/plan/builder.h"

restride_status bind_kernel(struct builder *builder, struct plan_step *step, const struct kernel_offer *offer,
                            const restride_desc *operands);
restride_status bind_copies(struct builder *builder, struct plan_step *step, size_t pair_count,
                            const restride_desc *pairs);

/* Lets the plugins pack the constants of a node whose shapes are not known yet. */
restride_status pack_weights_of(const struct target *target, const restride_node *node);

#endif
