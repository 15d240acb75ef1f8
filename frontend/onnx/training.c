#include "frontend/onnx/node.h"

const struct onnx_op onnx_training_ops[] = {{0}};
