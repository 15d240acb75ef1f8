/* The operators of com.microsoft whose weights are quantised in blocks. */
#ifndef FRONTEND_ONNX_MICROSOFT_BLOCKS_H
#define FRONTEND_ONNX_MICROSOFT_BLOCKS_H

#include "frontend/onnx/node.h"

restride_status import_matmul_nbits(struct onnx_node *node);
restride_status import_gather_block_quantized(struct onnx_node *node);

/* One product of a mixture of experts. All but the weights may be NULL. */
struct expert_layer {
    struct value *weights, *bias, *scales, *zeros;
    int64_t block;
};

/* From QMoE's packed operands to ExpertMatMul's. A block of 0 is the whole depth. */
restride_status unpack_experts(struct builder *builder, int64_t bits, int64_t block, struct expert_layer *layer);

#endif
