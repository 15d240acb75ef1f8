/* The function that Conv and MatMul apply last, after their bias and residual. */
#ifndef IR_BASE_ACTIVATION_H
#define IR_BASE_ACTIVATION_H

#include "ir/base/attrs.h"

/* In the order of activation_names, the choices of the "activation" attribute. */
enum activation_kind {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_CLIP,       /* to [alpha, beta] */
    ACTIVATION_LEAKY_RELU, /* slope alpha */
    ACTIVATION_SIGMOID,
    ACTIVATION_TANH,
    ACTIVATION_HARD_SIGMOID, /* alpha * x + beta, clipped to [0, 1] */
    ACTIVATION_HARD_SWISH,
    ACTIVATION_SWISH, /* x * sigmoid(alpha * x) */
    ACTIVATION_GELU,
    ACTIVATION_GELU_TANH,
};

extern const char *const activation_names[];

struct activation {
    enum activation_kind kind;
    float alpha, beta;
};

/* From the attributes "activation", "activation_alpha" and "activation_beta"; none for an operator without them. */
struct activation activation_from_attrs(restride_attrs attrs);

double activation_apply(const struct activation *activation, double x);

#endif
