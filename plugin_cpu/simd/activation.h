/* The activations of ir/semantics/activation.h on vectors. */
#ifndef PLUGIN_CPU_SIMD_ACTIVATION_H
#define PLUGIN_CPU_SIMD_ACTIVATION_H

#include "ir/semantics/activation.h"
#include "plugin_cpu/simd/math.h"

ALWAYS_INLINE vec vec_clip(vec x, float low, float high)
{
    return vec_min(vec_splat(high), vec_max(vec_splat(low), x));
}

ALWAYS_INLINE vec vec_hard_sigmoid(vec x, float alpha, float beta)
{
    return vec_clip(vec_fma(x, vec_splat(alpha), vec_splat(beta)), 0, 1);
}

/* x * sigmoid(factor * gate). In base 2 the exponential needs no separate reduction of its argument. */
ALWAYS_INLINE vec vec_gated(vec x, vec gate, float factor)
{
    return x / (vec_exp2_bounded(vec_min(vec_splat(128), gate * (factor * -(float)M_LOG2E))) + 1);
}

/* Within 4e-7 of the result or of 1, whichever is larger. A lower degree misses ONNX's tolerance near -4. */
ALWAYS_INLINE vec vec_gelu(vec x)
{
    static const float log2_of_normal_tail[] = {-9.53674316e-07F, 4.15715003e-05F, -0.000792163424F, 0.00808832608F,
                                                -0.0533544868F,   -0.458859354F,   -1.15115666F,     -1};
    const vec tail = vec_exp2_bounded(VEC_POLYNOMIAL(vec_abs(x), log2_of_normal_tail));
    return x * vec_select(x < 0, tail, 1 - tail);
}

#define DEFINE_VECTOR_ACTIVATION(name, result)                                                                         \
    ALWAYS_INLINE vec vec_##name##_of(vec x, float alpha, float beta)                                                  \
    {                                                                                                                  \
        (void)alpha, (void)beta;                                                                                       \
        return result;                                                                                                 \
    }

/* clang-format off */
DEFINE_VECTOR_ACTIVATION(none, x)
DEFINE_VECTOR_ACTIVATION(relu, vec_max(vec_zero(), x))
DEFINE_VECTOR_ACTIVATION(clip, vec_clip(x, alpha, beta))
DEFINE_VECTOR_ACTIVATION(leaky_relu, vec_select(x < 0, x * alpha, x))
DEFINE_VECTOR_ACTIVATION(sigmoid, vec_sigmoid(x))
DEFINE_VECTOR_ACTIVATION(tanh, vec_tanh(x))
DEFINE_VECTOR_ACTIVATION(hard_sigmoid, vec_hard_sigmoid(x, alpha, beta))
DEFINE_VECTOR_ACTIVATION(hard_swish, x * vec_hard_sigmoid(x, 1.0F / 6, 0.5F))
DEFINE_VECTOR_ACTIVATION(swish, vec_gated(x, x, alpha))
DEFINE_VECTOR_ACTIVATION(gelu, vec_gelu(x))
/* 1 + tanh(u) = 2 sigmoid(2u) */
DEFINE_VECTOR_ACTIVATION(gelu_tanh, vec_gated(x, x * vec_fma(x * x, vec_splat(0.044715F), vec_splat(1)), 1.59576912F))

#define VECTOR_ACTIVATION_CASE(with, upper, lower, ...) case ACTIVATION_##upper: return vec_##lower##_of(x, alpha, beta);
/* clang-format on */

/* With a constant `kind` the switch folds away. */
ALWAYS_INLINE vec vec_activate_as(enum activation_kind kind, float alpha, float beta, vec x)
{
    switch (kind) {
        FOR_EACH_ACTIVATION(VECTOR_ACTIVATION_CASE, )
    case ACTIVATION_COUNT:
        break;
    }
    return x;
}

#endif
