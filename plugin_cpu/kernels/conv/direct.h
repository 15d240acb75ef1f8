/* Direct convolution: a GEMM whose rows are output pixels, and whose depth runs over the taps and input channels. */
#ifndef PLUGIN_CPU_KERNELS_CONV_DIRECT_H
#define PLUGIN_CPU_KERNELS_CONV_DIRECT_H

#include "plugin_cpu/kernels/conv/prologue.h"
#include "plugin_cpu/kernels/conv/staging.h"

/* Output pixels that follow each other in memory: whole rows, or a part of one. */
struct pixel_box {
    int64_t batch;
    int64_t first[SPATIAL_AXES], count[SPATIAL_AXES];
};

/* The input is staged if it needs padding or a prologue: for each box, or once for all in the step's shared scratch. */
enum staging { STAGE_NOTHING, STAGE_EACH_BOX, STAGE_ONCE };

struct direct_conv {
    struct conv_shape shape;
    bool rounds; /* its products are of bfloat16 */
    const struct microkernel *gemm;
    const struct staging_kernels *staging_kernels;
    struct packed_weights weights;
    int32_t *depth_offsets;

    struct channel_map input_map;
    int scale, shift; /* operands; the input is operand 0 */
    int64_t scale_batch_stride, shift_batch_stride;
    struct channel_affine affine;
    bool has_affine;
    const struct byte_program *byte_prologue; /* or NULL */
    struct epilogue epilogue;
    int next_operand; /* the first that is not the convolution's input */
    int shared_scratch;

    /* What the GEMM reads: the input, or its staged copy. */
    enum staging staging;
    struct channel_map source_map;
    int64_t source_strides[SPATIAL_AXES];
    int64_t staged_bytes; /* of one box, or of one image */

    bool stages_output;
    int64_t box_pixels; /* at most */
};

/* Weights stay narrow where reading them takes longer than the arithmetic, which is with few pixels. */
const struct microkernel *direct_conv_microkernel(enum isa isa, const restride_node *node,
                                                  const struct conv_shape *shape, bool rounds);

bool direct_conv_needs_staging(enum isa isa, const struct conv_shape *shape, const struct prologue *prologue,
                               restride_layout input_layout);

/* All but the traffic of the output. */
double direct_conv_cost(const restride_device *device, enum isa isa, const struct conv_shape *shape,
                        const struct prologue *prologue, restride_layout input_layout, bool rounds);

/* `conv->shape`, `rounds`, `staging`, `stages_output` and `shared_scratch` must be set. No box will be larger than
 * `largest`. STAGE_NOTHING may become STAGE_EACH_BOX. */
restride_status direct_conv_bind(restride_device *device, const restride_binder *binder,
                                 const struct candidate *candidate, const restride_desc *operands,
                                 const struct prologue *prologue, const int64_t *largest, struct direct_conv *conv);

/* For boxes that have at most so many output channels of a group. */
size_t direct_conv_scratch_bytes(const struct direct_conv *conv, int64_t columns);

/* Stages some columns of some rows of the padded image. Rows are counted over its depth and height, for STAGE_ONCE. */
void direct_conv_stage_rows(const struct direct_conv *conv, void *const *operands, int64_t batch, struct part rows,
                            struct part columns);

/* Computes output channels [first_channel, end_channel): whole groups, or whole panels of the only one. */
void direct_conv_run(const struct direct_conv *conv, void *const *operands, const struct pixel_box *box,
                     int64_t first_channel, int64_t end_channel, const struct conv_target *target, void *scratch);

#endif
