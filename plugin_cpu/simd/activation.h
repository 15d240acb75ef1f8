/* The activations of ir/base/activation.h on vectors. */
#ifndef PLUGIN_CPU_SIMD_ACTIVATION_H
#define PLUGIN_CPU_SIMD_ACTIVATION_H

#include "ir/base/activation.h"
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

/* With a constant `kind` the switch folds away. */
ALWAYS_INLINE vec vec_activate_as(enum activation_kind kind, float alpha, float beta, vec x)
{
    switch (kind) {
    case ACTIVATION_NONE:
        break;
    case ACTIVATION_RELU:
        return vec_max(vec_zero(), x);
    case ACTIVATION_CLIP:
        return vec_clip(x, alpha, beta);
    case ACTIVATION_LEAKY_RELU:
        return vec_select(x < 0, x * alpha, x);
    case ACTIVATION_SIGMOID:
        return vec_sigmoid(x);
    case ACTIVATION_TANH:
        return vec_tanh(x);
    case ACTIVATION_HARD_SIGMOID:
        return vec_hard_sigmoid(x, alpha, beta);
    case ACTIVATION_HARD_SWISH:
        return x * vec_hard_sigmoid(x, 1.0F / 6, 0.5F);
    case ACTIVATION_SWISH:
        return vec_gated(x, x, alpha);
    case ACTIVATION_GELU:
        return vec_gelu(x);
    case ACTIVATION_GELU_TANH:
        /* 1 + tanh(u) = 2 sigmoid(2u) */
        return vec_gated(x, x * vec_fma(x * x, vec_splat(0.044715F), vec_splat(1)), 1.59576912F);
    }
    return x;
}

#endif
