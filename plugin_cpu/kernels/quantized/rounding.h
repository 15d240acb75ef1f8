/* From floats to quantised values. For _simd.c files. */
#ifndef PLUGIN_CPU_KERNELS_QUANTIZED_ROUNDING_H
#define PLUGIN_CPU_KERNELS_QUANTIZED_ROUNDING_H

#include "plugin_cpu/kernels/quantized/quant_params.h"
#include "plugin_cpu/simd/bytes.h"

/* For quotients to which `ties_to_odd` was added: a tie that is moved up by one goes to the other neighbour. The floats
 * are clipped first, which needs a positive scale unless the bounds are infinite. */
ALWAYS_INLINE struct byte_rounding rounding_between(struct quant_params params, float low, float high)
{
    const int32_t zero = params.zero - params.ties_to_odd;
    if (low == -INFINITY && high == INFINITY)
        return byte_rounding_of(zero, 0, UINT8_MAX, params.flip);
    const vec quotients = (vec){low, high} / params.scale + (float)params.ties_to_odd;
    const ivec bounds =
        ivec_nearest(vec_min(at_least(quotients, vec_splat((float)-zero)), vec_splat((float)(UINT8_MAX - zero)))) +
        zero;
    return byte_rounding_of(zero, bounds[0], bounds[1], params.flip);
}

/* x / scale, bit for bit, if the scale is ordinary and the quotient finite (Brisebarre, Muller and Raina, 2004). */
ALWAYS_INLINE vec vec_divide(vec x, float scale, float reciprocal)
{
#if defined(SIMD_AVX2) || defined(SIMD_AVX512) || defined(SIMD_NEON)
    const vec rough = x * reciprocal;
    return vec_fma(vec_fma(rough, vec_splat(-scale), x), vec_splat(reciprocal), rough);
#else
    (void)reciprocal;
    return x / scale;
#endif
}

#endif
