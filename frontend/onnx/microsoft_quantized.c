#include "frontend/onnx/node.h"

const struct onnx_op microsoft_quantized_ops[] = {{0}};
