/* The activation functions, most of which an epilogue can apply too. */
#include "ir/semantics/activation.h"
#include "ir/ops/rules.h"

static restride_status activation_reference(const struct op_call *call)
{
    const struct activation activation = activation_of_operator(op_def(call->op)->activation, call->attrs);
    const int64_t count = tensor_count(call->outputs[0]);
    for (int64_t i = 0; i < count; i++)
        set_real(call->outputs[0], i, activation_apply(&activation, real_at(call->inputs[0], i)));
    return RESTRIDE_OK;
}

static restride_status relu_reference(const struct op_call *call)
{
    const struct tensor *x = call->inputs[0];
    if (type_is_float(x->type))
        return activation_reference(call);
    const int64_t count = tensor_count(x);
    for (int64_t i = 0; i < count; i++)
        set_integer(call->outputs[0], i, real_at(x, i) < 0 ? 0 : integer_at(x, i));
    return RESTRIDE_OK;
}

static restride_status elu_reference(const struct op_call *call)
{
    const double alpha = attr_float(call->attrs, "alpha");
    const int64_t count = tensor_count(call->outputs[0]);
    for (int64_t i = 0; i < count; i++) {
        const double x = real_at(call->inputs[0], i);
        set_real(call->outputs[0], i, x < 0 ? alpha * expm1(x) : x);
    }
    return RESTRIDE_OK;
}

static restride_status softplus_reference(const struct op_call *call)
{
    const int64_t count = tensor_count(call->outputs[0]);
    for (int64_t i = 0; i < count; i++) {
        const double x = real_at(call->inputs[0], i);
        set_real(call->outputs[0], i, fmax(x, 0) + log1p(exp(-fabs(x))));
    }
    return RESTRIDE_OK;
}

static restride_status clip_shapes(const struct op_call *call)
{
    TRY(require_one_element(call, 1, "the minimum"));
    TRY(require_one_element(call, 2, "the maximum"));
    return shape_of_first_input(call);
}

static void apply_bound(const struct tensor *y, const struct tensor *bound, enum order beyond)
{
    const int64_t count = bound ? tensor_count(y) : 0;
    for (int64_t i = 0; i < count; i++)
        if (compare_elements(y, i, bound, 0) == beyond)
            copy_elements(y, i, bound, 0, 1);
}

static restride_status clip_reference(const struct op_call *call)
{
    const struct tensor *y = call->outputs[0];
    copy_elements(y, 0, call->inputs[0], 0, tensor_count(y));
    apply_bound(y, call_input(call, 1), ORDER_LESS);
    apply_bound(y, call_input(call, 2), ORDER_GREATER);
    return RESTRIDE_OK;
}

static const char *const approximations[] = {"none", "tanh", NULL};

static const struct attr_schema elu_attrs[] = {FLOAT_SCHEMA("alpha", 1)};
static const struct attr_schema gelu_attrs[] = {CHOICE_SCHEMA("approximate", approximations)};

#define ON_FLOATS(name_, traits_, reference_)                                                                          \
    .name = (name_), .traits = TRAIT_ELEMENTWISE | (traits_), ARITY(1, 1),                                             \
    RULES(types_all_floats, shape_of_first_input, reference_, linear_work)

#define DEFINE_OP(with, upper, lower, name_, is_non_negative, count, alpha, beta, ...)                                 \
    static const struct attr_schema lower##_attrs[] = {FLOAT_SCHEMA("alpha", alpha), FLOAT_SCHEMA("beta", beta)};      \
    const struct op_def lower##_op = {                                                                                 \
        ON_FLOATS(name_, (is_non_negative) ? TRAIT_NON_NEGATIVE : 0, activation_reference), .attrs = lower##_attrs,    \
        .attr_count = (count), .activation = ACTIVATION_##upper};
FOR_EACH_PLAIN_ACTIVATION(DEFINE_OP, )

const struct op_def relu_op = {"Relu", TRAIT_ELEMENTWISE | TRAIT_NON_NEGATIVE, ARITY(1, 1),
                               .activation = ACTIVATION_RELU,
                               RULES(types_all_numbers, shape_of_first_input, relu_reference, linear_work)};
const struct op_def elu_op = {ON_FLOATS("Elu", 0, elu_reference), ATTRS(elu_attrs)};
const struct op_def softplus_op = {ON_FLOATS("Softplus", TRAIT_NON_NEGATIVE, softplus_reference)};
const struct op_def gelu_op = {ON_FLOATS("Gelu", 0, activation_reference), ATTRS(gelu_attrs),
                               .activation = ACTIVATION_GELU};
const struct op_def clip_op = {"Clip", TRAIT_ELEMENTWISE, ARITY(1, 3), .activation = ACTIVATION_CLIP,
                               RULES(types_all_numbers, clip_shapes, clip_reference, linear_work)};
