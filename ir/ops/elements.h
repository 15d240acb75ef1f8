/* The parts that rules for symbolic elements share. */
#ifndef IR_OPS_ELEMENTS_H
#define IR_OPS_ELEMENTS_H

#include "ir/ops/tensor.h"

/* Whether it is a short enough integer or bool scalar or vector. */
bool may_have_elements(const struct tensor *tensor);

/* An element of such a tensor, or DIM_UNKNOWN. A tensor of one element gives it for any index, as it broadcasts. */
int64_t element_of(const struct tensor *tensor, int64_t index);

/* For operators that only move the elements of input 0 (for Concat, of all inputs): runs the reference on dims. */
bool elements_by_moving(const struct op_call *call, int64_t *elements);

#endif
