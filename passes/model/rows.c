#include "passes/model/rows.h"

#include "ir/semantics/attention.h"
#include "passes/model/permutation.h"

bool is_dense_layer(const struct node *node)
{
    return (node->op == OP_MATMUL || node->op == OP_QUANTIZED_MATMUL || node->op == OP_WEIGHT_ONLY_MATMUL) &&
           is_constant(node->inputs[1]) && shape_of(node->inputs[1])->rank == 2;
}

static bool keeps_leading_dims(const struct node *reshape, int axis)
{
    const restride_shape *from = shape_of(reshape->inputs[0]), *to = shape_of(reshape->outputs[0]);
    for (int other = 0; other < to->rank; other++)
        if (other <= axis ? other >= from->rank || from->dims[other] != to->dims[other] : to->dims[other] < 1)
            return false;
    return true;
}

bool works_by_rows(const struct node *node, int axis)
{
    const int rank = node->outputs[0] ? shape_of(node->outputs[0])->rank : -1;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && shape_of(node->inputs[i])->rank < 0)
            return false;
    switch (axis < rank ? node->op : OP_COUNT) {
    case OP_COUNT:
        return false;
    case OP_LAYER_NORM:
    case OP_RMS_NORM:
        return node->output_count == 1 && axis < attr_axis(node->attrs, "axis", rank);
    case OP_ROTARY:
        return axis < rank - 1;
    case OP_ATTENTION:
        return axis == rank - 2;
    case OP_TRANSPOSE:
        return true;
    case OP_RESHAPE:
        return keeps_leading_dims(node, axis);
    default:
        return is_dense_layer(node) ? axis < rank - 1 : op_has(node->op, TRAIT_ELEMENTWISE);
    }
}

int row_axis_of_input(const struct node *node, int axis, size_t input)
{
    const size_t residual = 3;
    struct permutation permutation;
    if (match_transpose(node, &permutation))
        return (int)permutation.axes[axis];
    if (node->op == OP_RESHAPE)
        return input == 0 ? axis : EVERY_ROW;
    if (is_dense_layer(node) && input != 0 && input != residual)
        return EVERY_ROW;
    if (node->op == OP_ATTENTION && input != QUERY_INPUT && input != MASK_INPUT && input != SINKS_INPUT)
        return EVERY_ROW;
    const restride_shape *shape = shape_of(node->inputs[input]);
    const int own = axis - shape_of(node->outputs[0])->rank + shape->rank;
    return own < 0 || shape->dims[own] == 1 ? EVERY_ROW : own;
}
