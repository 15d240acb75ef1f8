/* Spans of floats and of the bytes that stand for them. */
#ifndef PLUGIN_CPU_KERNELS_QUANTIZED_STEPS_H
#define PLUGIN_CPU_KERNELS_QUANTIZED_STEPS_H

#include "ir/base/quantization.h"
#include "plugin_cpu/kernels/gemm/epilogue.h"

enum { SIGN_BIT = 0x80 };

/* A byte stands for ((byte ^ flip) - zero) * scale. Flipping int8's sign bit lets one kernel serve both types. */
struct coding {
    float scale;
    int32_t zero;
    uint8_t flip;
    bool ties_to_odd; /* how the quotient of a float and the scale is rounded */
};

static inline uint8_t flip_of(restride_type type)
{
    return type == RESTRIDE_INT8 ? SIGN_BIT : 0;
}

/* Where a step finds a coding while it runs. Either operand may be NO_OPERAND. */
struct coding_source {
    int scale, zero;
    uint8_t flip;
    bool ties_to_odd;
};

struct coding_source coding_source_of(const restride_candidate *candidate, restride_type type,
                                      const restride_value *scale, const restride_value *zero);

/* That of the result of a QuantizeLinear. */
struct coding_source coding_source_after(const restride_candidate *candidate, const restride_node *quantize);

static inline struct coding coding_at(const struct coding_source *source, void *const *operands, int64_t scale_index,
                                      int64_t zero_index)
{
    const uint8_t zero = source->zero == NO_OPERAND ? 0 : ((const uint8_t *)operands[source->zero])[zero_index];
    return (struct coding){source->scale == NO_OPERAND ? 1 : ((const float *)operands[source->scale])[scale_index],
                           zero ^ source->flip, source->flip, source->ties_to_odd};
}

static inline struct coding coding_from(const struct coding_source *source, void *const *operands)
{
    return coding_at(source, operands, 0, 0);
}

struct float_range {
    float low, high;
};

struct step_kernels {
    void (*quantize)(const float *from, uint8_t *to, int64_t count, struct coding coding);
    void (*dequantize)(const uint8_t *from, float *to, int64_t count, struct coding coding);
    void (*add_dequantized)(const uint8_t *from, float *to, int64_t count, struct coding coding);
    /* It includes 0, and passes over NaN. */
    struct float_range (*range)(const float *from, int64_t count);
};

DECLARE_PER_ISA(step_kernels);

#endif
