#include "ir/ops/rules.h"

static restride_status log_cum_sum_exp_shapes(const struct op_call *call)
{
    int axis;
    TRY(resolve_axis_attr(call, call->inputs[0]->shape.rank, &axis));
    return shape_of_first_input(call);
}

static double log_of_summed_exps(double a, double b)
{
    /* Equal infinities have no difference. */
    if (a == b)
        return a + M_LN2;
    return (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

static restride_status log_cum_sum_exp_reference(const struct op_call *call)
{
    const struct tensor *x = call->inputs[0];
    const struct lanes lanes = lanes_along(&x->shape, attr_axis(call->attrs, "axis", x->shape.rank));
    for (int64_t outer = 0; outer < lanes.outer; outer++)
        for (int64_t inner = 0; inner < lanes.inner; inner++) {
            double total = -INFINITY;
            for (int64_t i = 0; i < lanes.size; i++) {
                const int64_t place = (outer * lanes.size + i) * lanes.inner + inner;
                total = log_of_summed_exps(total, real_at(x, place));
                set_real(call->outputs[0], place, total);
            }
        }
    return RESTRIDE_OK;
}

static const struct attr_schema log_cum_sum_exp_attrs[] = {INT_SCHEMA("axis", 0)};

const struct op_def log_cum_sum_exp_op = {
    "LogCumSumExp", ARITY(1, 1), ATTRS(log_cum_sum_exp_attrs),
    RULES(types_all_floats, log_cum_sum_exp_shapes, log_cum_sum_exp_reference, linear_work)};
