/* For tests of kernels that accept gaps between their channels. */
#ifndef TESTS_SUPPORT_CHANNEL_RANGE_H
#define TESTS_SUPPORT_CHANNEL_RANGE_H

#include "ir/plan.h"

/* A model in which two like nodes read channel ranges of one tensor and write channel ranges of another. `rest` is what
 * follows a node's first input, as in ", %pads) {mode=edge}". The text lasts as long as that of model_text(). */
const char *model_on_channel_range(const char *spatial_dims, const char *constants, const char *op, const char *rest);

/* How many steps run a kernel whose name begins so. */
size_t count_kernel_steps(const struct plan *plan, const char *prefix);

#endif
