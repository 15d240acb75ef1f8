#include "plugin_cpu/kernels/pointwise/by_channel.h"

const restride_value *side_by_channel(const restride_node *node, restride_op_id op, const restride_value *data)
{
    if (!node_is(node, op) || data->shape.rank < 3 || !shape_equal(&data->shape, &node->outputs[0]->shape) ||
        (node->inputs[0] == data) == (node->inputs[1] == data))
        return NULL;
    const restride_value *side = node->inputs[node->inputs[0] == data];
    const int missing = data->shape.rank - side->shape.rank;
    const bool is_by_channel = side->type == RESTRIDE_FLOAT32 && (missing == 0 || missing == 1) &&
                               side->shape.dims[1 - missing] == data->shape.dims[1] &&
                               shape_product(&side->shape, 2 - missing, side->shape.rank) == 1;
    return is_by_channel ? side : NULL;
}

static bool read_bound(const restride_value *bound, float *value)
{
    if (bound && bound->is_constant && bound->type == RESTRIDE_FLOAT32)
        *value = *(const float *)bound->data;
    return !bound || (bound->is_constant && !isnan(*value));
}

bool match_clamp(const restride_node *node, float *low, float *high)
{
    float bounds[] = {node_is(node, RESTRIDE_OP_RELU) ? 0 : -INFINITY, INFINITY};
    if (!node_is(node, RESTRIDE_OP_RELU) &&
        !(node_is(node, RESTRIDE_OP_CLIP) && read_bound(input_of(node, 1), &bounds[0]) &&
          read_bound(input_of(node, 2), &bounds[1])))
        return false;
    *low = bounds[0];
    *high = bounds[1];
    return true;
}
