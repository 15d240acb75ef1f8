/* The function that Conv and MatMul apply last, after their bias and residual. */
#ifndef IR_SEMANTICS_ACTIVATION_H
#define IR_SEMANTICS_ACTIVATION_H

#include "ir/semantics/attrs.h"

/* Operators on floats that are just a function of x and of up to two attributes. A row defines the operator, lets
 * epilogues and pointwise chains fuse it, and names its functions: NAME_of in activation.c, and vec_NAME_of in
 * plugin_cpu/simd/activation.h.
 *
 * The columns: two forms of its name, its name in ONNX, whether it is never negative, how many attributes it has, the
 * defaults of "alpha" and "beta", and its vector operations beyond the first. `with` is passed on to each X. */
/* clang-format off */
#define FOR_EACH_PLAIN_ACTIVATION(X, with) \
    X(with, LEAKY_RELU,   leaky_relu,   "LeakyRelu",   false, 1, 0.01F, 0,    0) \
    X(with, SIGMOID,      sigmoid,      "Sigmoid",     true,  0, 0,     0,    18) \
    X(with, TANH,         tanh,         "Tanh",        false, 0, 0,     0,    20) \
    X(with, HARD_SIGMOID, hard_sigmoid, "HardSigmoid", true,  2, 0.2F,  0.5F, 1) \
    X(with, HARD_SWISH,   hard_swish,   "HardSwish",   false, 0, 0,     0,    2) \
    X(with, SWISH,        swish,        "Swish",       false, 1, 1,     0,    18)

/* The operators of these others take integers, bounds or a choice of formula, and have rules of their own. The bounds
 * of Clip are alpha and beta. Kernels rely on the first three being the ones that only clip. */
#define FOR_EACH_ACTIVATION(X, with) \
    X(with, NONE,         none,         "none",        false, 0, 0,     0,    0) \
    X(with, RELU,         relu,         "Relu",        true,  0, 0,     0,    0) \
    X(with, CLIP,         clip,         "Clip",        false, 0, 0,     0,    0) \
    FOR_EACH_PLAIN_ACTIVATION(X, with) \
    X(with, GELU,         gelu,         "Gelu",        false, 0, 0,     0,    18) \
    X(with, GELU_TANH,    gelu_tanh,    "GeluTanh",    false, 0, 0,     0,    21)
/* clang-format on */

#define ACTIVATION_ENUM_ROW(with, upper, ...) ACTIVATION_##upper,
enum activation_kind { FOR_EACH_ACTIVATION(ACTIVATION_ENUM_ROW, ) ACTIVATION_COUNT };

/* By kind, and then NULL: the choices of the "activation" attribute. */
extern const char *const activation_names[];

struct activation {
    enum activation_kind kind;
    float alpha, beta;
};

/* From the attributes "activation", "activation_alpha" and "activation_beta"; none for an operator without them. */
struct activation activation_from_attrs(restride_attrs attrs);

/* From the attributes of an operator whose row names `kind`. A Clip's bounds are inputs, and are left out. */
struct activation activation_of_operator(enum activation_kind kind, restride_attrs attrs);

double activation_apply(const struct activation *activation, double x);

#endif
