#include "frontend/onnx/node.h"

const struct onnx_op onnx_flex_attention_ops[] = {{0}};
