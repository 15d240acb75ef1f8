/* Inputs for comparisons, with the values that kernels tend to get wrong. */
#ifndef TESTS_SUPPORT_SPECIAL_VALUES_H
#define TESTS_SUPPORT_SPECIAL_VALUES_H

#include "restride/restride.h"

/* For `fill_input`: replaces about one float in sixty by NaN, an infinity or zero. */
void sprinkle_special_values(size_t index, restride_tensor *tensor);

#endif
