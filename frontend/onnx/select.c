#include "frontend/onnx/node.h"

const struct onnx_op onnx_select_ops[] = {{0}};
