/* From exact sums of bytes to results: the epilogue of every integer kernel. For _simd.c files. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_REQUANTIZE_H
#define PLUGIN_CPU_KERNELS_GEMM_REQUANTIZE_H

#include "plugin_cpu/kernels/gemm/epilogue.h"
#include "plugin_cpu/kernels/quantized/rounding.h"

enum { STRIP_VECTORS = 4 };

/* The vectors from one row of sums to the next. Sums are read four vectors at a time, also past the last row. */
#define SUMS_PITCH(vectors) ((vectors) == 3 ? 4 : (vectors))

struct strip_epilogue;

/* It may change the sums. */
typedef void finish_function(const struct strip_epilogue *strip, ivec *sums, int64_t rows, void *to,
                             const float *residual);

/* For a strip of up to STRIP_VECTORS of columns, which lie side by side. */
struct strip_epilogue {
    /* The caller sets these. The strides count elements. */
    int64_t columns, to_stride, residual_stride;
    bool has_residual;

    finish_function *finish;
    int vectors;
    bool has_weight_zeros;
    const struct activation *activation;
    struct quant_params output;
    vec scales[STRIP_VECTORS], biases[STRIP_VECTORS];
    ivec weight_zeros[STRIP_VECTORS]; /* as the weights are packed, which is signed */
    struct byte_rounding rounding;
};

/* `column` counts in the node. The bias, which may be NULL, starts at it. Results in float32 are only clamped, and
 * still need any other activation. */
void PER_ISA(prepare_strip)(struct strip_epilogue *strip, const struct requantization *requantization,
                            void *const *operands, const struct activation *activation, const float *bias,
                            int64_t column);

ALWAYS_INLINE bvec requantize_vectors(const struct strip_epilogue *strip, const int pitch, const ivec *sums)
{
    vec x[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        x[i] = vec_fma(ivec_to_floats(sums[i]), strip->scales[i % pitch], strip->biases[i % pitch]);
    return bvec_round(x, &strip->rounding);
}

#endif
