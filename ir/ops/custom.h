#ifndef IR_OPS_CUSTOM_H
#define IR_OPS_CUSTOM_H

#include "ir/op.h"

/* The most inputs, and the most outputs, that a custom operator may have. */
enum { MAX_CUSTOM_OPERANDS = 64 };

/* Calls the operator's `run` on the call's attributes, descriptors, data and layout. It fills in `user_data`. */
restride_status custom_run(const restride_custom_op *custom, const restride_custom_call *call);

#endif
