#include "frontend/onnx/node.h"

const struct onnx_op onnx_ml_ops[] = {{0}};
