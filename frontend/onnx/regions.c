#include "frontend/onnx/node.h"

const struct onnx_op onnx_regions_ops[] = {{0}};
