/* Operators that pick elements by their values. */
#include "frontend/onnx/node.h"

static restride_status import_compress(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct value *x = node->inputs[0];
    struct value *condition = node->inputs[1];
    if (condition->tensor.shape.rank >= 0)
        TRY(require_input_rank(node, 1, 1, 1));
    restride_attr axis = {0};
    if (!take_attr(node, "axis", RESTRIDE_ATTR_INT, &axis))
        x = build_reshape(builder, x, build_int(builder, -1));
    struct value *positions = BUILD(builder, OP_SQUEEZE, BUILD(builder, OP_NON_ZERO, condition), build_int(builder, 0));
    return set_result(node, BUILD_ALONG(builder, OP_GATHER, axis.integer, x, positions));
}

const struct onnx_op onnx_select_ops[] = {
    {"Compress", import_compress, OP_GATHER, 2, 2},
    {NULL},
};
