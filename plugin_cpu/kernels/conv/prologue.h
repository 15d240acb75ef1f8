/* The nodes before a Conv that it can do on the way in: [Mul] [Add] [Relu or Clip] for each channel, or a Gather of
 * channels, which costs nothing at all. Before a convolution of bytes it is a byte chain with such factors. */
#ifndef PLUGIN_CPU_KERNELS_CONV_PROLOGUE_H
#define PLUGIN_CPU_KERNELS_CONV_PROLOGUE_H

#include "plugin_cpu/kernels/conv/conv.h"

struct prologue {
    const restride_node *nodes[LONGEST_BYTE_CHAIN + 1]; /* its own, and then the Conv */
    size_t length;                                      /* of its own */
    const restride_value *input;
    const restride_value *scale, *shift, *channels; /* each may be NULL */
    float low, high;
    struct byte_chain bytes;
};

/* Follows the chain from `first`, which may be the Conv itself. False if it does not lead into a Conv's data. */
bool prologue_match(const restride_node *first, struct prologue *prologue);

static inline const restride_node *prologue_conv(const struct prologue *prologue)
{
    return prologue->nodes[prologue->length];
}

static inline bool prologue_is_affine(const struct prologue *prologue)
{
    return prologue->length > 0 && !prologue->channels;
}

/* Starts a candidate with the chain's nodes, reading the input and then any scale and shift. */
struct candidate prologue_candidate(const struct kernel *kernel, const struct prologue *prologue,
                                    restride_layout input_layout, restride_layout layout);

/* The input's channel for each of the Conv's, checked. */
restride_status prologue_read_channels(const struct prologue *prologue, const restride_binder *binder,
                                       int32_t *channels);

#endif
