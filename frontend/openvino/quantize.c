#include "frontend/openvino/importer.h"

const struct ov_op ov_quantize_ops[] = {{0}};
