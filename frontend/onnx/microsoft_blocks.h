/* The operators of com.microsoft whose weights are quantised in blocks. */
#ifndef FRONTEND_ONNX_MICROSOFT_BLOCKS_H
#define FRONTEND_ONNX_MICROSOFT_BLOCKS_H

#include "frontend/onnx/node.h"

restride_status import_matmul_nbits(struct onnx_node *node);
restride_status import_gather_block_quantized(struct onnx_node *node);

#endif
