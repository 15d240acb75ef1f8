/* What the reference implementations, the passes and the kernels of quantised operators agree on. A quantised tensor
 * holds values q, and stands for (q - zero point) * scale. */
#ifndef IR_SEMANTICS_QUANTIZATION_H
#define IR_SEMANTICS_QUANTIZATION_H

#include "ir/tensor/element.h"

#include <math.h>

/* The inputs of QuantizedMatMul and QuantizedConv after the factors, the bias and the residual. */
enum { A_SCALE_INPUT = 4, A_ZERO_INPUT, B_SCALE_INPUT, B_ZERO_INPUT };

/* The same for WeightOnlyMatMul. */
enum { BLOCK_SCALES_INPUT = 4, BLOCK_ZEROS_INPUT };

/* QuantizedAdd has the quantised values, the scale and the zero point of each addend in turn. */
enum { ADDEND_INPUTS = 3 };

/* Lookup's table has an entry for each pattern of a byte's bits. */
enum { TABLE_BYTES = 256 };

/* What QuantizeLinear can give. */
static inline bool type_is_quantized(restride_type type)
{
    return type_is_integer(type) ? type_bits(type) <= 32 : type_is_float(type) && type_bits(type) <= 8;
}

/* Those of them that the passes keep quantised. */
static inline bool type_is_narrow_integer(restride_type type)
{
    return type_is_integer(type) && type_bits(type) <= 8;
}

static inline bool type_is_byte(restride_type type)
{
    return type == RESTRIDE_UINT8 || type == RESTRIDE_INT8;
}

/* Of an integer type of up to 32 bits. */
static inline double quantized_min(restride_type type)
{
    return type_is_signed_integer(type) ? -ldexp(1, (int)type_bits(type) - 1) : 0;
}

static inline double quantized_max(restride_type type)
{
    return quantized_min(type) + ldexp(1, (int)type_bits(type)) - 1;
}

/* Positive, and so far from the limits of float32 that products and quotients neither overflow nor lose digits. */
static inline bool scale_is_ordinary(float scale)
{
    return scale > 1e-15F && scale < 1e15F;
}

struct quantization {
    float scale;
    int32_t zero;
};

/* DynamicQuantizeLinear's, for a range that includes 0. */
static inline struct quantization quantization_of_range(float low, float high)
{
    const float scale = low == high ? 1 : (high - low) / UINT8_MAX;
    return (struct quantization){scale, (int32_t)nearbyintf(fminf(fmaxf(-low / scale, 0), UINT8_MAX))};
}

#endif
