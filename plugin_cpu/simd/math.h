/* Functions of each lane, to about 2e-7 of the result. NaN goes through, and infinities give the limits. A result that
 * would be near or below the smallest normal number is 0, because denormals take a hundred cycles on many cores. */
#ifndef PLUGIN_CPU_SIMD_MATH_H
#define PLUGIN_CPU_SIMD_MATH_H

#include "plugin_cpu/simd/simd.h"

#include <math.h>

/* The coefficients go from the highest power down. Those in this file are weighted minimax fits. */
#define VEC_POLYNOMIAL(x, coefficients) vec_polynomial(x, coefficients, sizeof(coefficients) / sizeof(float))

ALWAYS_INLINE vec vec_polynomial(vec x, const float *coefficients, int count)
{
    vec sum = vec_splat(coefficients[0]);
    UNROLL
    for (int i = 1; i < count; i++)
        sum = vec_fma(sum, x, vec_splat(coefficients[i]));
    return sum;
}

/* The size of `magnitude` with the sign of `sign`. */
ALWAYS_INLINE vec vec_copy_sign(vec magnitude, vec sign)
{
    return (vec)((ivec)vec_abs(magnitude) | ((ivec)sign & INT32_MIN));
}

/* Adding this rounds to an integer n, and leaves the exponent field of 2^(n-1) in the low bits. Half the power is taken
 * so that n = 128 is still finite and n = -126 is zero. */
#define EXPONENT_ROUNDER (0x1.8p23F + 126)

ALWAYS_INLINE vec vec_half_power_of_two(vec rounded)
{
    return (vec)((uvec)rounded << 23);
}

/* For x in [-87.3, 89]: e^x = 2 * half_scale * e^remainder. */
ALWAYS_INLINE vec vec_exp_remainder(vec x, vec *half_scale)
{
    const vec rounded = vec_fma(x, vec_splat((float)M_LOG2E), vec_splat(EXPONENT_ROUNDER));
    const vec n = rounded - EXPONENT_ROUNDER;
    *half_scale = vec_half_power_of_two(rounded);
    /* ln 2 in two parts, the first so short that its product with n is exact. */
    return vec_fma(n, vec_splat(-1.42860677e-6F), vec_fma(n, vec_splat(-0.693145752F), x));
}

/* e^x for x up to 89, which spares a clamp where the maximum has been subtracted. */
ALWAYS_INLINE vec vec_exp_bounded(vec x)
{
    static const float doubled[] = {2 * 0.00829029363F, 2 * 0.0418981202F, 2 * 0.166676372F,
                                    2 * 0.499991477F,   2 * 0.999999702F,  2};
    vec half_scale;
    const vec remainder = vec_exp_remainder(vec_max(vec_splat(-87.3F), x), &half_scale);
    return VEC_POLYNOMIAL(remainder, doubled) * half_scale;
}

ALWAYS_INLINE vec vec_exp(vec x)
{
    return vec_exp_bounded(vec_min(vec_splat(89), x));
}

/* 2^x for x up to 128. */
ALWAYS_INLINE vec vec_exp2_bounded(vec x)
{
    static const float doubled[] = {2 * 0.00132647424F, 2 * 0.00967151765F, 2 * 0.0555073358F,
                                    2 * 0.240222424F,   2 * 0.693147004F,   2};
    x = vec_max(vec_splat(-126), x);
    const vec rounded = x + EXPONENT_ROUNDER;
    return VEC_POLYNOMIAL(x - (rounded - EXPONENT_ROUNDER), doubled) * vec_half_power_of_two(rounded);
}

/* e^x - 1 for x up to 88, accurate also near 0. */
ALWAYS_INLINE vec vec_expm1_bounded(vec x)
{
    static const float series[] = {0.0013882526F, 0.00836654101F, 0.0416672006F, 0.166665435F, 0.49999997F, 1};
    vec half_scale;
    const vec remainder = vec_exp_remainder(vec_max(vec_splat(-20), x), &half_scale);
    const vec scale = half_scale + half_scale;
    return vec_fma(VEC_POLYNOMIAL(remainder, series) * remainder, scale, scale - 1);
}

/* log((1 + s) / (1 - s)) for |s| up to 0.172. */
ALWAYS_INLINE vec vec_log_of_ratio(vec s)
{
    static const float series[] = {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2};
    const vec size = vec_max(vec_splat(0x1p-20F), vec_abs(s));
    return VEC_POLYNOMIAL(size * size, series) * s;
}

ALWAYS_INLINE vec vec_log(vec x)
{
    const uint32_t root_of_half = 0x3f3504f3;
    const ivec is_denormal = x < 0x1p-126F;
    const uvec bits = (uvec)vec_select(is_denormal, __builtin_convertvector((ivec)x, vec), x) - root_of_half;
    const vec exponent = __builtin_convertvector(((ivec)bits >> 23) - (is_denormal & 149), vec);
    const vec mantissa = (vec)((bits & 0x7fffff) + root_of_half);
    const vec result = vec_fma(exponent, vec_splat((float)M_LN2), vec_log_of_ratio((mantissa - 1) / (mantissa + 1)));
    const vec not_positive = vec_select(x == 0, vec_splat(-INFINITY), vec_splat(NAN));
    return vec_select(x > 0, vec_select(x < INFINITY, result, x), not_positive);
}

ALWAYS_INLINE vec vec_sigmoid(vec x)
{
    const vec decay = vec_exp_bounded(-vec_abs(x));
    return vec_select(x < 0, decay, vec_splat(1)) / (decay + 1);
}

ALWAYS_INLINE vec vec_tanh(vec x)
{
    const vec drop = vec_expm1_bounded(vec_abs(x) * -2);
    return vec_copy_sign(drop / (drop + 2), x);
}

ALWAYS_INLINE vec vec_erf(vec x)
{
    static const float log_erfc_over_x[] = {-4.06509207e-05F, 0.000380571204F, -0.00125049485F, -0.000207509263F,
                                            0.0193230398F,    -0.10281489F,    -0.636616409F,   -1.12837923F};
    const vec size = vec_abs(x);
    return vec_copy_sign(vec_expm1_bounded(VEC_POLYNOMIAL(size, log_erfc_over_x) * size), x);
}

#endif
