/* A step that multiplies bytes: a MatMul's or a Conv's, whose rows are the pixels of a channels-last tensor. */
#ifndef PLUGIN_CPU_KERNELS_QUANTIZED_INTEGER_STEP_H
#define PLUGIN_CPU_KERNELS_QUANTIZED_INTEGER_STEP_H

#include "plugin_cpu/kernels/gemm/partition.h"
#include "plugin_cpu/kernels/matmul/product.h"
#include "plugin_cpu/kernels/quantized/integer_gemm.h"

enum { MOST_WINDOW_AXES = 3 };

/* Padded in front to MOST_WINDOW_AXES axes. */
struct integer_window {
    struct window_axis axes[MOST_WINDOW_AXES];
    int64_t strides[MOST_WINDOW_AXES]; /* of the input */
    int64_t taps;
    const int64_t *tap_offsets;
};

/* Operand 0 is `a`, and operand 1 is `b` unless there are panels. A Conv's groups are its last batch axis. */
struct integer_step {
    const struct integer_kernels *kernels;
    const struct quantize_kernels *quantize_kernels;
    const struct pointwise_kernels *pointwise;
    struct product_shape shape;
    int64_t groups;
    struct matrix_strides a, b, c, residual;
    const struct integer_window *window; /* NULL: each row of `a` lies in one piece */
    bool is_depthwise;                   /* it then counts as one group, whose depth is the taps */
    bool copies_rows;                    /* of `a`, unless they are whole quads of unsigned bytes where they lie */
    const int8_t *panels;
    struct quant_source a_params, b_params, c_params;
    int64_t scale_step, zero_step; /* from column to column: 0 or 1 */
    struct epilogue epilogue;
    int output;
    restride_type output_type;
    struct partition partition;
    int64_t columns_per_unit;
    /* Where the parts of the scratch start. The sums come first. */
    int64_t row_sums_at, taps_at, a_at, b_at;
};

/* Sets copies_rows and the offsets in the scratch, for a step that is otherwise complete. */
restride_task integer_task(struct integer_step *step, double cost);

#endif
