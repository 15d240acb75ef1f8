#include "serialize/openvino/write_ops.h"

const struct op_writer openvino_regions_writers[OP_COUNT] = {{0}};
