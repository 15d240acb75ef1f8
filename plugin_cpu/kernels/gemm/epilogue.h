/* The bias, residual and activation that Conv and MatMul share. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_EPILOGUE_H
#define PLUGIN_CPU_KERNELS_GEMM_EPILOGUE_H

#include "plugin_cpu/kernels/pointwise/program.h"

#include <math.h>

enum { BIAS_INPUT = 2, RESIDUAL_INPUT = 3, NO_OPERAND = -1 };

struct epilogue {
    int bias, residual; /* among the candidate's operands, or NO_OPERAND */
    struct activation activation;
};

/* Adds the node's bias and residual to what the candidate reads. */
void epilogue_offer(restride_candidate *candidate, const restride_node *node, restride_layout layout,
                    restride_spacing spacing);

/* Finds them again, from the operand `*next` on, and moves that past them. */
struct epilogue epilogue_bind(const restride_node *node, int *next);

double epilogue_cost(const restride_device *device, enum isa isa, const restride_node *node);

/* Whether every input and the output of the node are float32. */
bool is_all_float32(const restride_node *node);

static inline const float *operand_or_null(void *const *operands, int index, int64_t offset)
{
    return index == NO_OPERAND ? NULL : (const float *)operands[index] + offset;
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
