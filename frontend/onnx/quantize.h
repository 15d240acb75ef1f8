/* What the quantised operators of ONNX and of com.microsoft share. A zero point may be NULL. */
#ifndef FRONTEND_ONNX_QUANTIZE_H
#define FRONTEND_ONNX_QUANTIZE_H

#include "frontend/onnx/node.h"

restride_status import_quantize(struct onnx_node *node);
restride_status import_dequantize(struct onnx_node *node);
restride_status import_qlinear_conv(struct onnx_node *node);

/* The float32 that the quantised values at input `first` stand for, with the scale and the zero point that follow them.
 */
struct value *dequantized_input(struct onnx_node *node, size_t first, int64_t axis);

/* Sets output 0 to `x` quantised by the scale at input `first` and the zero point after it, or else to `type`. */
restride_status set_quantized_result(struct onnx_node *node, struct value *x, size_t first, restride_type type);

/* A node of the row's operator on these inputs, with the ONNX node's attributes. */
struct value *import_on(struct onnx_node *node, struct value *const *inputs, size_t count);

/* To and from the layout that the attribute channels_last asks for. */
struct value *build_channels_moved(struct builder *builder, struct value *x, bool to_the_end);

struct value *build_float(struct builder *builder, struct value *x);

#endif
