/* Depthwise convolution: one window for each channel. A convolution in small groups is the same, with a window for
 * each channel of the group in turn. */
#ifndef PLUGIN_CPU_KERNELS_CONV_DEPTHWISE_H
#define PLUGIN_CPU_KERNELS_CONV_DEPTHWISE_H

#include "plugin_cpu/kernels/conv/conv.h"

/* Of a planar row, at a time. */
enum { PLANAR_VECTORS = 4 };

/* A row of the window that falls inside the input: the input's row, and the weights of the row's first tap. */
struct window_row {
    const void *input;
    const float *weights;
};

/* One row of the output. The weights are [tap][channel], `weight_pitch` apart. */
struct depthwise_row {
    const struct window_axis *width;
    const struct window_row *rows;
    int64_t row_count;
    int64_t input_offset; /* from each of those rows' addresses to its first pixel; planar rows have none */
    int64_t channels, weight_pitch;
    const float *bias, *residual; /* each may be NULL */
    void *output;
    const struct channel_map *input_map, *output_map, *residual_map;
    float low, high;

    /* With more than 1, the row has at most a panel of channels, whose weights are [tap][channel of the group][PANEL].
     */
    int64_t group_channels, first_channel;
};

static inline int64_t depthwise_padded_pitch(const struct window_axis *width)
{
    return round_up(window_span(width, round_up(width->output, PANEL)) + 1, PANEL);
}

struct depthwise_kernels {
    /* With vectors of channels. */
    void (*channels_row)(const struct depthwise_row *row);
    /* With vectors along the width of one channel. `padded` has room for the window's rows. */
    void (*planar_row)(const struct depthwise_row *row, float *padded);
    /* For a width of 3 at a stride of 1 or 2, whole vectors, and groups that divide a vector or that vectors divide. */
    void (*grouped_row)(const struct depthwise_row *row);
};

DECLARE_PER_ISA(depthwise_kernels);

/* The outputs of a row of bytes that are computed at a time. */
enum { BYTE_SEGMENT = 32 };

/* Whole rows of the output, in some channels of channels-last bytes. The addresses are at the first of those. */
struct byte_depthwise {
    const struct window_axis *width;
    const uint8_t *const *inputs; /* for each row, those under its window; NULL in the padding */
    int64_t rows, window_rows;
    int64_t first_channel, channels;
    const int32_t *weights; /* of all channels */
    int64_t weight_pitch;
    const struct epilogue *epilogue;
    void *const *operands;
    void *output;
    const float *residual;                                /* or NULL */
    int64_t input_stride, output_stride, residual_stride; /* from pixel to pixel */
};

struct byte_depthwise_kernels {
    int rows_in_lane;
    void (*run)(const struct byte_depthwise *job, void *scratch);
};

DECLARE_PER_EXTENSION(byte_depthwise_kernels);

static inline int64_t window_row_count(const struct conv_shape *shape)
{
    return shape->axes[DEPTH].kernel * shape->axes[HEIGHT].kernel;
}

struct depthwise_conv {
    struct conv_shape shape;
    const struct depthwise_kernels *kernels;
    const struct byte_depthwise_kernels *byte_kernels;
    const struct microkernel *packer; /* of weights that are bytes */
    const struct pointwise_kernels *pointwise;
    struct packed_weights weights;
    int64_t weight_pitch;
    struct epilogue epilogue;
};

/* Without the traffic of the input and the output. */
double depthwise_cost(const restride_device *device, const restride_node *node, const struct conv_shape *shape,
                      restride_layout layout);

/* `*next_operand` is as for epilogue_bind. */
restride_status depthwise_bind(restride_device *device, const restride_binder *binder,
                               const struct candidate *candidate, const restride_node *node, restride_layout layout,
                               int *next_operand, struct depthwise_conv *conv);

/* A row with all but its rows, maps and addresses, for the channels from `channel` on. */
struct depthwise_row depthwise_row_for(const struct depthwise_conv *conv, void *const *operands, int64_t channel,
                                       int64_t channels);

/* Runs a row in any layout, with its activation. Only a planar one needs `padded`. */
void depthwise_run_row(const struct depthwise_conv *conv, const struct depthwise_row *row, float *padded);

/* Bytes */

restride_status byte_depthwise_bind(restride_device *device, const restride_binder *binder,
                                    const struct candidate *candidate, const restride_node *node,
                                    struct depthwise_conv *conv);
size_t byte_depthwise_scratch_bytes(const struct conv_shape *shape);

/* With the whole epilogue. The rows are counted over the output's depth and height. */
void byte_depthwise_run(const struct depthwise_conv *conv, void *const *operands, const struct byte_image *image,
                        struct part rows, struct part channels, const struct conv_target *target, void *scratch);

#endif
