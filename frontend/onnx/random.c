#include "frontend/onnx/node.h"

const struct onnx_op onnx_random_ops[] = {{0}};
