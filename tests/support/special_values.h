/* Inputs for comparisons, with the values that kernels tend to get wrong. */
#ifndef TESTS_SUPPORT_SPECIAL_VALUES_H
#define TESTS_SUPPORT_SPECIAL_VALUES_H

#include "restride/restride.h"

/* For `fill_input`: replaces about one float in sixty by NaN, an infinity or zero. */
void sprinkle_special_values(size_t index, restride_tensor *tensor);

/* Replaces a few floats, a share of them or a stretch by NaN, infinities or huge numbers, as the seed decides. */
void scatter_special_values(uint64_t seed, restride_tensor *tensor);

#endif
