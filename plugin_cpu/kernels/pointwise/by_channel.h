/* Elementwise nodes that a kernel can do with a factor, a shift and two bounds. */
#ifndef PLUGIN_CPU_KERNELS_POINTWISE_BY_CHANNEL_H
#define PLUGIN_CPU_KERNELS_POINTWISE_BY_CHANNEL_H

#include "plugin_cpu/kernels/kernel.h"

/* If the node is that operator on `data` and on floats for each channel, and perhaps for each image, those; or NULL. */
const restride_value *side_by_channel(const restride_node *node, restride_op_id op, const restride_value *data);

/* For a Relu, or a Clip with constant bounds. Otherwise the bounds stay as they are. */
bool match_clamp(const restride_node *node, float *low, float *high);

#endif
