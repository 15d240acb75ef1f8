/* How long a reference implementation takes, for those who run one where it cannot be cancelled. */
#ifndef IR_WORK_H
#define IR_WORK_H

#include "ir/op.h"

/* Roughly the elements that it reads and writes, plus the turns of its innermost loop. The shapes must be static, and
 * the outputs' data is not looked at. */
double op_work(const struct op_call *call);

#endif
