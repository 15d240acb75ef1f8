/* The bias, residual, activation and requantisation that Conv and MatMul share, in every type. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_EPILOGUE_H
#define PLUGIN_CPU_KERNELS_GEMM_EPILOGUE_H

#include "plugin_cpu/kernels/gemm/gemm.h"
#include "plugin_cpu/kernels/pointwise/program.h"
#include "plugin_cpu/kernels/quantized/byte_chain.h"

#include <math.h>

enum { BIAS_INPUT = 2, RESIDUAL_INPUT = 3 };

/* What exact sums of bytes stand for, and what is made of them. */
struct requantization {
    struct quant_source input, weights, output;
    bool scales_vary, zeros_vary;     /* of the weights, from column to column */
    restride_type output_type;        /* int32 for the sums themselves, float32, or a byte */
    int64_t channels;                 /* of the input, under each tap */
    const struct byte_program *after; /* what becomes of bytes while they are in the cache; or NULL */
    bool adds;                        /* that takes a late residual */
};

/* For the int32 sums of uint8 and int8 without zero points. */
static inline struct requantization plain_sums(int64_t channels)
{
    const struct quant_source none = {NO_OPERAND, NO_OPERAND};
    const struct quant_source signed_none = {NO_OPERAND, NO_OPERAND, {1, SIGN_BIT, SIGN_BIT}};
    return (struct requantization){none, signed_none, none, .output_type = RESTRIDE_INT32, .channels = channels};
}

static inline void requantization_finish(const struct requantization *requantization, void *data, int64_t stride,
                                         const void *residual, int64_t residual_stride, int64_t rows, int64_t width)
{
    if (requantization->after)
        byte_program_run(requantization->after,
                         (struct byte_rows){data, requantization->adds ? residual : NULL, data, stride, residual_stride,
                                            stride, .rows = rows, .width = width});
}

static inline int64_t output_bytes(const struct requantization *requantization)
{
    return requantization && type_is_byte(requantization->output_type) ? 1 : sizeof(float);
}

struct epilogue {
    int bias, residual; /* among the candidate's operands, or NO_OPERAND */
    struct activation activation;
    const struct requantization *requantization; /* NULL for floats */
    bool residual_is_late;                       /* it is an Add's, after the activation */
};

/* Adds the node's bias, residual, scales and zero points to what the candidate reads. */
void epilogue_offer(struct candidate *candidate, const restride_node *node, restride_layout layout,
                    restride_spacing spacing);

/* Appends the QuantizeLinear that follows a last node that sums bytes, and then a byte chain of at most `most` nodes,
 * to a candidate without outputs. An addend is read like `output`. Gives the number of the chain's nodes, or -1 if
 * there is no such QuantizeLinear. */
int candidate_requantizes(const restride_device *device, struct candidate *candidate, size_t most,
                          const restride_operand *output);

/* Offers a complete candidate and, if its last node sums bytes, the same with each such continuation. */
restride_status offer_with_quantize(const restride_device *device, const struct candidate *candidate,
                                    const struct offers *offers);

/* The same, with the Add that follows a float Conv's activation. The output's layout must not be planar. */
restride_status offer_with_late_residual(const restride_device *device, const struct candidate *candidate,
                                         const struct offers *offers);
restride_status late_residual_bind(const struct candidate *candidate, struct epilogue *epilogue);

/* Of a node that sums bytes; or NULL. */
const restride_value *weight_zero_of(const restride_node *node);

/* Whether the zero points of a node that sums bytes are one for its input, and at most one for each column. */
bool requantization_suits(const restride_node *node);

/* Does nothing unless the node, which is one of the candidate's, sums bytes. */
restride_status requantization_bind(const restride_device *device, const restride_binder *binder,
                                    const struct candidate *candidate, const restride_node *node, int64_t channels,
                                    struct epilogue *epilogue);

/* Finds the bias and the residual again, from the operand `*next` on, and moves that past them. */
struct epilogue epilogue_bind(const restride_node *node, int *next);

double epilogue_cost(const restride_device *device, enum isa isa, const restride_node *node);

/* Whether every input and the output of the node are float32. */
bool is_all_float32(const restride_node *node);

static inline const float *operand_or_null(void *const *operands, int index, int64_t offset)
{
    return index == NO_OPERAND ? NULL : (const float *)operands[index] + offset;
}

static inline int64_t residual_bytes(const struct epilogue *epilogue)
{
    return epilogue->residual_is_late ? output_bytes(epilogue->requantization) : (int64_t)sizeof(float);
}

static inline const void *residual_or_null(const struct epilogue *epilogue, void *const *operands, int64_t offset)
{
    return epilogue->residual == NO_OPERAND
               ? NULL
               : address_of(operands[epilogue->residual], offset, residual_bytes(epilogue));
}

static inline void gemm_start_at_column(struct gemm *gemm, const struct epilogue *epilogue, void *const *operands,
                                        int64_t column)
{
    gemm->bias = operand_or_null(operands, epilogue->bias, column);
    gemm->residual_is_late = epilogue->residual_is_late;
    gemm->first_column = column;
    gemm->requantization = epilogue->requantization;
    gemm->operands = operands;
}

/* Relu and Clip are a clamp between these, in registers. The kinds past ACTIVATION_CLIP take a pass of their own. */
static inline float activation_low(const struct activation *activation)
{
    if (activation->kind == ACTIVATION_CLIP)
        return activation->alpha;
    return activation->kind == ACTIVATION_RELU ? 0 : -INFINITY;
}

static inline float activation_high(const struct activation *activation)
{
    return activation->kind == ACTIVATION_CLIP ? activation->beta : INFINITY;
}

/* In place, on pixels and channels in any layout. */
static inline void activate_mapped(const struct pointwise_kernels *kernels, const struct activation *activation,
                                   float *data, const struct channel_map *map, int64_t pixels, int64_t channels)
{
    const int64_t block = (int64_t)1 << map->block_shift;
    if (block == 1) {
        kernels->activate_rows(activation, data, map->block_stride, channels, pixels);
        return;
    }
    const int64_t run = map->block_stride == block ? channels : block;
    for (int64_t channel = 0; channel < channels; channel += run) {
        const int64_t width = min_i64(run, channels - channel);
        if (width == map->pixel_stride)
            kernels->activate_span(activation, data + channel_offset(map, channel), pixels * width);
        else
            kernels->activate_rows(activation, data + channel_offset(map, channel), map->pixel_stride, pixels, width);
    }
}

#endif
