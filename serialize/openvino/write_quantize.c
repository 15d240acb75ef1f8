#include "serialize/openvino/write_ops.h"

const struct op_writer openvino_quantize_writers[OP_COUNT] = {{0}};
