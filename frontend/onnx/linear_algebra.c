#include "frontend/onnx/node.h"

const struct onnx_op onnx_linear_algebra_ops[] = {{0}};
