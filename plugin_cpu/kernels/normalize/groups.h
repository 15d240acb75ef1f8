/* Normalising groups of elements. The result may take the place of the input. */
#ifndef PLUGIN_CPU_KERNELS_NORMALIZE_GROUPS_H
#define PLUGIN_CPU_KERNELS_NORMALIZE_GROUPS_H

#include "plugin_cpu/isa.h"

/* A row of groups. Group i has its element k at from[i * from_stride + k * from_step], and so for `to`. */
struct groups {
    const float *from;
    float *to;
    int64_t count, size;
    int64_t from_stride, to_stride, from_step, to_step;
    const float *scale, *bias; /* over k; the bias may be NULL */
    float epsilon;
    bool takes_log, nan_to_zero;
    bool centres; /* or else it is RMS normalisation */
};

typedef void groups_function(const struct groups *groups);

struct normalize_kernels {
    groups_function *softmax_along;  /* the steps must be 1 */
    groups_function *softmax_across; /* fast where the strides are 1 */
    groups_function *layer_norm;     /* the steps must be 1 */
};

DECLARE_PER_ISA(normalize_kernels);

#endif
