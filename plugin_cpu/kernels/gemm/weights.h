/* Packs constant weights while binding: in parallel, piece by piece, straight from wherever the host keeps them. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_WEIGHTS_H
#define PLUGIN_CPU_KERNELS_GEMM_WEIGHTS_H

#include "plugin_cpu/kernels/gemm/gemm.h"

enum weight_form { FORM_PANELS_OF_ROWS = 1, FORM_PANELS_OF_COLUMNS, FORM_DEPTHWISE, FORM_WINOGRAD };

/* A dense constant of [groups][columns][depth], as a Conv's weights are, or of [depth][columns][taps], as a MatMul's
 * and a ConvTranspose's are. */
struct weight_matrix {
    const restride_value *value;
    int64_t groups, columns, depth, taps;
    bool depth_is_outer;
};

/* Gives [groups], or where the depth is outer [taps], of packed_floats(depth, columns). */
restride_status bind_packed_weights(restride_device *device, const restride_binder *binder,
                                    const struct weight_matrix *matrix, const float **panels);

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

#endif
