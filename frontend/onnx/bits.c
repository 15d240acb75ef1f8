#include "frontend/onnx/node.h"

const struct onnx_op onnx_bits_ops[] = {{0}};
