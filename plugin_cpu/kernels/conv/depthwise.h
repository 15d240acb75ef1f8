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
    const float *weights; /* for bytes, words whose lowest byte is the weight */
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

    /* For bytes. */
    const struct epilogue *epilogue;
    void *const *operands;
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
    /* For channels-last bytes, with the whole epilogue. */
    void (*integer_row)(const struct depthwise_row *row);
    /* For a width of 3 at a stride of 1 or 2, whole vectors, and groups that divide a vector or that vectors divide. */
    void (*grouped_row)(const struct depthwise_row *row);
};

DECLARE_PER_ISA(depthwise_kernels);

struct depthwise_conv {
    struct conv_shape shape;
    const struct depthwise_kernels *kernels;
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

#endif
