#include "frontend/onnx/node.h"

const struct onnx_op onnx_linear_attention_ops[] = {{0}};
