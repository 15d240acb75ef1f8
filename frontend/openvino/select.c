#include "frontend/openvino/importer.h"

const struct ov_op ov_select_ops[] = {{0}};
