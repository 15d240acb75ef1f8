#include "frontend/onnx/node.h"

const struct onnx_op onnx_signal_ops[] = {{0}};
