#include "frontend/openvino/importer.h"

const struct ov_op ov_regions_ops[] = {{0}};
