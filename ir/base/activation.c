#include "ir/base/activation.h"

#include <math.h>

const char *const activation_names[] = {"none",        "Relu",      "Clip",  "LeakyRelu", "Sigmoid",  "Tanh",
                                        "HardSigmoid", "HardSwish", "Swish", "Gelu",      "GeluTanh", NULL};

struct activation activation_from_attrs(restride_attrs attrs)
{
    if (!attr_find(attrs, "activation"))
        return (struct activation){ACTIVATION_NONE};
    return (struct activation){(enum activation_kind)attr_int(attrs, "activation"),
                               attr_float(attrs, "activation_alpha"), attr_float(attrs, "activation_beta")};
}

/* Unlike fmin and fmax, this lets a NaN through. */
static double clipped(double x, double low, double high)
{
    const double raised = x < low ? low : x;
    return raised > high ? high : raised;
}

double activation_apply(const struct activation *activation, double x)
{
    const double alpha = activation->alpha;
    switch (activation->kind) {
    case ACTIVATION_NONE:
        break;
    case ACTIVATION_RELU:
        return x < 0 ? 0 : x;
    case ACTIVATION_CLIP:
        return clipped(x, alpha, activation->beta);
    case ACTIVATION_LEAKY_RELU:
        return x < 0 ? alpha * x : x;
    case ACTIVATION_SIGMOID:
        return 1 / (1 + exp(-x));
    case ACTIVATION_TANH:
        return tanh(x);
    case ACTIVATION_HARD_SIGMOID:
        return clipped(alpha * x + activation->beta, 0, 1);
    case ACTIVATION_HARD_SWISH:
        return x * clipped(x / 6 + 0.5, 0, 1);
    case ACTIVATION_SWISH:
        return x / (1 + exp(-alpha * x));
    case ACTIVATION_GELU:
        return 0.5 * x * erfc(-x * M_SQRT1_2);
    case ACTIVATION_GELU_TANH:
        return 0.5 * x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    }
    return x;
}
