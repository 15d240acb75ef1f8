/* From floats to quantised values. For _simd.c files. */
#ifndef PLUGIN_CPU_KERNELS_QUANTIZED_ROUNDING_H
#define PLUGIN_CPU_KERNELS_QUANTIZED_ROUNDING_H

#include "plugin_cpu/kernels/quantized/quant_params.h"
#include "plugin_cpu/simd/integers.h"

/* NaN gives the bound on every instruction set. */
ALWAYS_INLINE vec at_least(vec x, vec bound)
{
#if defined(SIMD_NEON)
    return vmaxnmq_f32(x, bound);
#else
    return vec_max(x, bound);
#endif
}

ALWAYS_INLINE ivec vec_quantize(vec x, struct quant_params params)
{
    /* A tie that is moved up by one goes to the other neighbour. */
    const int32_t zero = params.zero - params.ties_to_odd;
    const vec quotient = at_least(x / params.scale + (float)params.ties_to_odd, vec_splat((float)-zero));
    return ivec_nearest(vec_min(quotient, vec_splat((float)(UINT8_MAX - zero)))) + (zero + params.flip);
}

#endif
