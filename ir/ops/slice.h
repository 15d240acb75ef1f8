#ifndef IR_OPS_SLICE_H
#define IR_OPS_SLICE_H

#include "ir/op.h"

/* For a Slice that op_infer has accepted on known operands: the first index and the step along every axis. */
void slice_resolve(const struct op_call *call, int64_t *starts, int64_t *steps);

#endif
