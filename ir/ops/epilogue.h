/* What Conv and MatMul do with their sums: add a bias (input 2) and a residual (input 3), and apply an activation. */
#ifndef IR_OPS_EPILOGUE_H
#define IR_OPS_EPILOGUE_H

#include "ir/ops/rules.h"
#include "ir/semantics/activation.h"

/* How many sums a reference keeps on its stack. */
enum { SUMS_AT_ONCE = 512 };

#define EPILOGUE_SCHEMAS                                                                                               \
    CHOICE_SCHEMA("activation", activation_names), FLOAT_SCHEMA("activation_alpha", 0),                                \
        FLOAT_SCHEMA("activation_beta", 0)

/* Checks the operands against output 0, whose shape is set. */
restride_status check_epilogue(const struct op_call *call, int64_t bias_length);

struct epilogue {
    const struct tensor *bias, *residual, *output;
    struct activation activation;
};

struct epilogue epilogue_of(const struct op_call *call);

/* Finishes the outputs from `first` on. Their biases are `bias_step` apart. */
void epilogue_store(const struct epilogue *epilogue, double *sums, int64_t count, int64_t first, int64_t first_bias,
                    int64_t bias_step);

#endif
