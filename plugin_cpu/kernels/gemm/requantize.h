/* From exact sums of bytes to results: the epilogue of every integer kernel. For _simd.c files. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_REQUANTIZE_H
#define PLUGIN_CPU_KERNELS_GEMM_REQUANTIZE_H

#include "plugin_cpu/kernels/gemm/epilogue.h"
#include "plugin_cpu/kernels/quantized/rounding.h"

/* One vector of columns, in rows that are a stride apart. */
struct integer_sums {
    const struct requantization *requantization;
    void *const *operands;
    const struct activation *activation;
    int64_t column, lanes, rows;
    const float *bias, *residual; /* each may be NULL */
    void *to;
    int64_t residual_stride, to_stride;
};

/* Of the weights as they are packed, which is signed. */
ALWAYS_INLINE ivec weight_zeros(const struct requantization *requantization, void *const *operands, int64_t column,
                                int64_t lanes)
{
    const struct quant_source *weights = &requantization->weights;
    if (!requantization->zeros_vary)
        return ivec_splat(quant_params_from(weights, operands).zero - SIGN_BIT);
    return (ivec_load_bytes_up_to((const uint8_t *)operands[weights->zero] + column, lanes) ^ weights->flip) - SIGN_BIT;
}

/* Defined with the integer micro-kernel. */
void PER_ISA(requantize_sums)(const struct integer_sums *job, const ivec *sums);

#endif
