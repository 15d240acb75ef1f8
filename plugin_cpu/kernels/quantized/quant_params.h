/* Spans of floats and of the bytes that stand for them. */
#ifndef PLUGIN_CPU_KERNELS_QUANTIZED_QUANT_PARAMS_H
#define PLUGIN_CPU_KERNELS_QUANTIZED_QUANT_PARAMS_H

#include "ir/semantics/quantization.h"
#include "plugin_cpu/kernels/kernel.h"

enum { SIGN_BIT = 0x80 };

/* A byte stands for ((byte ^ flip) - zero) * scale. Flipping int8's sign bit lets one kernel serve both types. */
struct quant_params {
    float scale;
    int32_t zero;
    uint8_t flip;
    bool ties_to_odd; /* how the quotient of a float and the scale is rounded */
};

static inline uint8_t flip_of(restride_type type)
{
    return type == RESTRIDE_INT8 ? SIGN_BIT : 0;
}

/* False unless both are single constants, and the scale is ordinary. The zero point may be NULL. */
bool constant_quant_params(restride_type type, const restride_value *scale, const restride_value *zero,
                           struct quant_params *params);

/* Where a step finds its quant_params while it runs. For NO_OPERAND that is in `constant`. */
struct quant_source {
    int scale, zero;
    struct quant_params constant;
};

struct quant_source quant_source_of(const struct candidate *candidate, restride_type type, const restride_value *scale,
                                    const restride_value *zero);

/* That of the result of a QuantizeLinear. */
struct quant_source quant_source_after(const struct candidate *candidate, const restride_node *quantize);

/* The first, if there are several. */
static inline struct quant_params quant_params_from(const struct quant_source *source, void *const *operands)
{
    struct quant_params params = source->constant;
    if (source->scale != NO_OPERAND)
        params.scale = *(const float *)operands[source->scale];
    if (source->zero != NO_OPERAND)
        params.zero = *(const uint8_t *)operands[source->zero] ^ params.flip;
    return params;
}

struct byte_program;
struct byte_rows;

struct float_range {
    float low, high;
};

struct quantize_kernels {
    void (*quantize)(const float *from, uint8_t *to, int64_t count, struct quant_params params);
    void (*dequantize)(const uint8_t *from, float *to, int64_t count, struct quant_params params);
    void (*add_dequantized)(const uint8_t *from, float *to, int64_t count, struct quant_params params);
    void (*compute)(const struct byte_program *program, const struct byte_rows *rows);
    /* It includes 0, and passes over NaN. */
    struct float_range (*range)(const float *from, int64_t count);
};

DECLARE_PER_ISA(quantize_kernels);

#endif
