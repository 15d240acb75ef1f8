#include "ir/ops/epilogue.h"

restride_status check_epilogue(const struct op_call *call, int64_t bias_length)
{
    TRY(require_input_shape(call, 2, &(restride_shape){1, {bias_length}}, "the bias"));
    const struct tensor *residual = call_input(call, 3);
    const restride_shape *output = &call->outputs[0]->shape;
    if (residual && shapes_conflict(&residual->shape, output))
        return INVALID_MODEL("the residual has the shape %s, but the output has %s", shape_text(&residual->shape).chars,
                             shape_text(output).chars);
    return RESTRIDE_OK;
}

struct epilogue epilogue_of(const struct op_call *call)
{
    return (struct epilogue){call_input(call, 2), call_input(call, 3), call->outputs[0],
                             activation_from_attrs(call->attrs)};
}

void epilogue_store(const struct epilogue *epilogue, double *sums, int64_t count, int64_t first, int64_t first_bias,
                    int64_t bias_step)
{
    if (epilogue->bias)
        accumulate_run(sums, 1, (struct run){epilogue->bias, first_bias, bias_step}, count, 1);
    if (epilogue->residual)
        accumulate_run(sums, 1, (struct run){epilogue->residual, first, 1}, count, 1);
    for (int64_t i = 0; i < count; i++)
        set_real(epilogue->output, first + i, activation_apply(&epilogue->activation, sums[i]));
}
