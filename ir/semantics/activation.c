#include "ir/semantics/activation.h"

#include <math.h>

#define NAME_ROW(with, upper, lower, name, ...) name,
const char *const activation_names[] = {FOR_EACH_ACTIVATION(NAME_ROW, ) NULL};

struct activation activation_from_attrs(restride_attrs attrs)
{
    if (!attr_find(attrs, "activation"))
        return (struct activation){ACTIVATION_NONE};
    return (struct activation){(enum activation_kind)attr_int(attrs, "activation"),
                               attr_float(attrs, "activation_alpha"), attr_float(attrs, "activation_beta")};
}

struct activation activation_of_operator(enum activation_kind kind, restride_attrs attrs)
{
    if (kind == ACTIVATION_GELU && attr_int(attrs, "approximate"))
        kind = ACTIVATION_GELU_TANH;
    return (struct activation){kind, attr_float_or(attrs, "alpha", 0), attr_float_or(attrs, "beta", 0)};
}

/* Unlike fmin and fmax, this lets a NaN through. */
static double clipped(double x, double low, double high)
{
    const double raised = x < low ? low : x;
    return raised > high ? high : raised;
}

#define DEFINE_ACTIVATION(name, result)                                                                                \
    static double name##_of(double x, double alpha, double beta)                                                       \
    {                                                                                                                  \
        (void)alpha, (void)beta;                                                                                       \
        return result;                                                                                                 \
    }

/* clang-format off */
DEFINE_ACTIVATION(none, x)
DEFINE_ACTIVATION(relu, x < 0 ? 0 : x)
DEFINE_ACTIVATION(clip, clipped(x, alpha, beta))
DEFINE_ACTIVATION(leaky_relu, x < 0 ? alpha * x : x)
DEFINE_ACTIVATION(sigmoid, 1 / (1 + exp(-x)))
DEFINE_ACTIVATION(tanh, tanh(x))
DEFINE_ACTIVATION(hard_sigmoid, clipped(alpha * x + beta, 0, 1))
DEFINE_ACTIVATION(hard_swish, x * clipped(x / 6 + 0.5, 0, 1))
DEFINE_ACTIVATION(swish, x / (1 + exp(-alpha * x)))
DEFINE_ACTIVATION(gelu, 0.5 * x * erfc(-x * M_SQRT1_2))
DEFINE_ACTIVATION(gelu_tanh, 0.5 * x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))))
/* clang-format on */

#define FUNCTION_ROW(with, upper, lower, ...) lower##_of,

double activation_apply(const struct activation *activation, double x)
{
    static double (*const functions[])(double, double, double) = {FOR_EACH_ACTIVATION(FUNCTION_ROW, )};
    return functions[activation->kind](x, activation->alpha, activation->beta);
}
