/* Packs constant weights while binding: in parallel, piece by piece, straight from wherever the host keeps them.
 * Subnormal ones become zero, since many cores take a hundred cycles for each product with one. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_WEIGHTS_H
#define PLUGIN_CPU_KERNELS_GEMM_WEIGHTS_H

#include "plugin_cpu/kernels/gemm/gemm.h"

enum weight_form {
    FORM_PANELS = 1,
    FORM_DEPTHWISE,
    FORM_WINOGRAD,
    FORM_WINOGRAD_1D,
    FORM_CHANNEL_ENERGIES,
    FORM_UNPACKED,
    FORM_LONG_ROWS,
    FORM_NARROW,
};

/* A dense constant of [groups][columns][depth], as a Conv's weights are, or of [depth][columns][taps], as a MatMul's
 * and a ConvTranspose's are. */
struct weight_matrix {
    const restride_value *value;
    int64_t groups, columns, depth, taps;
    bool depth_is_outer;
    const struct microkernel *kernel; /* that packs it; NULL for float32's */
};

/* The matrix must name its micro-kernel. */
static inline int64_t packed_depth_of(const struct weight_matrix *matrix)
{
    return matrix->depth_is_outer ? matrix->depth
                                  : packed_depth(matrix->kernel, matrix->depth / matrix->taps, matrix->taps);
}

/* The key for derive_constant, which tells apart the ways to see one constant as matrices. `variant` is below 256. */
uint64_t weight_form_key(const struct weight_matrix *matrix, enum weight_form form, uint32_t variant);

/* A constant in its own order, for a GEMM that cannot use panels. */
restride_status bind_unpacked_weights(restride_device *device, const restride_binder *binder,
                                      const restride_value *value, const void **weights);

/* Another form, which `convert` makes one panel at a time. Depth must be the inner axis. */
struct weight_conversion {
    enum weight_form form;
    uint32_t variant;
    int64_t floats;
    void (*convert)(const void *context, const float *panel, int64_t panel_index, float *converted);
    const void *context;
};

restride_status bind_converted_weights(restride_device *device, const restride_binder *binder,
                                       const struct weight_matrix *matrix, const struct weight_conversion *conversion,
                                       const float **converted);

/* Gives [groups], or where the depth is outer [taps], of packed_floats(depth, columns). */
static inline restride_status bind_packed_weights(restride_device *device, const restride_binder *binder,
                                                  const struct weight_matrix *matrix, const float **panels)
{
    return bind_converted_weights(device, binder, matrix, NULL, panels);
}

/* One matrix of floats as [column / width][k][column % width], in the type of its micro-kernel. */
struct long_rows {
    const void *data;
    int64_t width; /* a multiple of PANEL */
    bool are_finite;
};

restride_status bind_long_rows(restride_device *device, const restride_binder *binder,
                               const struct weight_matrix *matrix, struct long_rows *rows);

/* The scales or the zero points of weights in blocks. The value is NULL if the node lacks that input. */
struct weight_matrix block_parameter_matrix(const restride_node *node, const struct weight_matrix *weights,
                                            size_t input);

/* For a WeightOnlyMatMul or an ExpertMatMul whose scales and zero points are constant. */
restride_status bind_weight_blocks(restride_device *device, const restride_binder *binder, const restride_node *node,
                                   const struct weight_matrix *weights, struct weight_blocks *blocks);

/* Packed weights of any type: a constant's, or else those that each run makes in the step's shared scratch. */
struct packed_weights {
    const void *constant;
    int shared_scratch;
    int64_t offset;
};

static inline const void *weights_in_run(const struct packed_weights *weights, void *const *operands)
{
    return weights->constant ? weights->constant : (const char *)operands[weights->shared_scratch] + weights->offset;
}

/* `conversion` may be NULL. Weights that are not constant must be a dense input of the candidate,
 * and get a task that packs them after the first `taken_bytes` of the shared scratch. The conversion's context must
 * then last as long as the plan. */
restride_status bind_any_weights(restride_device *device, const restride_binder *binder,
                                 const struct candidate *candidate, const struct weight_matrix *matrix,
                                 const struct weight_conversion *conversion, int64_t taken_bytes,
                                 struct packed_weights *weights);

#endif
