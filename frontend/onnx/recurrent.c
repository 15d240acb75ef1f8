#include "frontend/onnx/node.h"

const struct onnx_op onnx_recurrent_ops[] = {{0}};
