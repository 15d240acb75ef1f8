/* How long a reference implementation takes, for those who run one where it cannot be cancelled. */
#ifndef IR_WORK_H
#define IR_WORK_H

#include "ir/op.h"

/* Roughly the elements that it reads and writes, plus the turns of its innermost loop. The shapes must be static, and
 * the outputs' data is not looked at. */
double op_work(const struct op_call *call);

/* The turns of the innermost loop. Each operator's definition names one of these. */
typedef double work_function(const struct op_call *call);

work_function linear_work;      /* none beyond one for each element */
work_function row_squared_work; /* each element meets all those of its last axis */
work_function pairwise_work;    /* each element of input 0 meets each of input 1 */
work_function n_log_n_work;
work_function matmul_work, conv_work, conv_transpose_work, pool_work, resize_work, lrn_work, region_work,
    recurrent_work;

#endif
