/* From a nest's tile to the operands of a pointwise program. */
#ifndef PLUGIN_CPU_KERNELS_POINTWISE_PLANES_H
#define PLUGIN_CPU_KERNELS_POINTWISE_PLANES_H

#include "plugin_cpu/kernels/nest.h"
#include "plugin_cpu/kernels/pointwise/program.h"

/* The rows of one plane of the tile at `offsets`. The nest's last operand is the target, and the others the sources. */
static inline struct pointwise_target find_plane(const struct nest *nest, void *const *operands, const int64_t *offsets,
                                                 int64_t plane, struct pointwise_source *sources)
{
    for (int i = 0;; i++) {
        const int64_t *strides = nest->operands[i].strides;
        float *data = (float *)operands[i] + offsets[i] + plane * strides[2];
        if (i == nest->operand_count - 1)
            return (struct pointwise_target){data, strides[1], strides[0]};
        sources[i] = (struct pointwise_source){data, strides[1], strides[0]};
    }
}

#endif
