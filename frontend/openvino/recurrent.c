#include "frontend/openvino/importer.h"

const struct ov_op ov_recurrent_ops[] = {{0}};
