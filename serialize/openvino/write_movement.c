/* Operators that reshape, cut, join or pick elements, and those that make them from shapes. */
#include "serialize/openvino/write_ops.h"

#include "base/sizes.h"
#include "ir/tensor/shape.h"
#include "serialize/openvino/names.h"

#include <inttypes.h>

static struct port *write_reshape(struct net *net, const struct node *node, struct layer_kind kind)
{
    kind.data = DATA(net, "special_zero=\"%s\"", net_flag_text(!attr_int(node->attrs, "allowzero")));
    return write_directly(net, node, kind);
}

static struct port *write_flatten(struct net *net, const struct node *node, struct layer_kind kind)
{
    (void)kind;
    const restride_shape *flat = &node->outputs[0]->tensor.shape;
    const int64_t axis = attr_int(node->attrs, "axis");
    const int64_t rows = flat->rank == 2 ? max_i64(flat->dims[0], -1) : -1;
    const int64_t columns = flat->rank == 2 ? max_i64(flat->dims[1], -1) : -1;
    struct port *x = net_operand(net, 0);
    if ((rows >= 0 && columns >= 0) || rows > 0 || columns > 0)
        return layer_reshape(net, x, INTS(net, rows, columns), false);
    struct port *shape = layer_shape(net, x);
    struct port *outer = layer_product(net, shape, 0, axis);
    return layer_reshape(net, x, layer_concat(net, outer, layer_product(net, shape, axis, INT64_MAX)), false);
}

static struct port *write_squeeze(struct net *net, const struct node *node, struct layer_kind kind)
{
    return LAYER(net, kind.type, kind.opset, NULL, net_operand(net, 0),
                 given_input(node, 1) ? net_operand(net, 1) : NULL);
}

static struct port *write_transpose(struct net *net, const struct node *node, struct layer_kind kind)
{
    const restride_attr *perm = attr_named(node->attrs, "perm");
    struct port *x = net_operand(net, 0);
    int64_t reversed[RESTRIDE_MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++)
        reversed[axis] = x->shape.rank - 1 - axis;
    /* No order at all reverses the axes too. */
    struct port *order = perm->count ? net_ints(net, perm->ints, perm->count)
                                     : net_ints(net, reversed, (size_t)max_i64(x->shape.rank, 0));
    return LAYER(net, kind.type, kind.opset, NULL, x, order);
}

static struct port *unit_steps(struct net *net, const struct value *starts)
{
    const int64_t count = list_length(starts);
    if (count < 0 || count > RESTRIDE_MAX_RANK) {
        struct port *length = layer_shape(net, net_value(net, starts));
        return with_rank(LAYER(net, "Broadcast", 3, "mode=\"numpy\"", net_int(net, 1), length), 1);
    }
    int64_t ones[RESTRIDE_MAX_RANK];
    for (int64_t i = 0; i < count; i++)
        ones[i] = 1;
    return net_ints(net, ones, (size_t)count);
}

static struct port *index_operand(struct net *net, size_t index)
{
    struct port *given = net_operand(net, index);
    return given ? layer_convert(net, given, RESTRIDE_INT64) : NULL;
}

/* OpenVINO has the steps before the axes. */
static struct port *write_slice(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct port *steps = node_input(node, 4) ? index_operand(net, 4) : unit_steps(net, node->inputs[1]);
    return LAYER(net, kind.type, kind.opset, NULL, net_operand(net, 0), index_operand(net, 1), index_operand(net, 2),
                 steps, index_operand(net, 3));
}

/* ONNX rounds the parts up and leaves the last one short, where OpenVINO's Split demands equal ones. */
static struct port *even_lengths(struct net *net, const struct node *node, struct port *x, int64_t axis)
{
    const int64_t count = (int64_t)node->output_count;
    const int64_t size = x->shape.rank < 0 ? -1 : x->shape.dims[axis < 0 ? axis + x->shape.rank : axis];
    if (size < 0) {
        struct port *whole = layer_dim(net, x, axis);
        struct port *raised = layer_binary(net, "Add", whole, net_int(net, count - 1));
        struct port *length = layer_binary(net, "Divide", raised, net_int(net, count));
        struct port *lengths = LAYER(net, "Broadcast", 3, "mode=\"numpy\"", length, INTS(net, count - 1));
        return layer_concat(net, with_shape(lengths, &(restride_shape){1, {count - 1}}), INTS(net, -1));
    }
    int64_t *lengths = exporter_array(&net->exporter, node->output_count, sizeof *lengths);
    if (!lengths)
        return &net->nowhere;
    for (int64_t i = 0; i < count; i++)
        lengths[i] = i < count - 1 ? ceil_div(size, count) : size - i * ceil_div(size, count);
    return net_ints(net, lengths, node->output_count);
}

static struct port *write_split(struct net *net, const struct node *node, struct layer_kind kind)
{
    const int64_t axis = attr_int(node->attrs, "axis");
    struct port *x = net_operand(net, 0);
    struct port *lengths = node_input(node, 1) ? net_operand(net, 1) : even_lengths(net, node, x, axis);
    struct port *first =
        LAYER_WITH_OUTPUTS(net, node->output_count, kind.type, kind.opset, NULL, x, net_int(net, axis), lengths);
    for (size_t i = 1; i < node->output_count; i++)
        net_set_output(net, i, net_sibling(net, first, i));
    return first;
}

static struct port *write_along_axis(struct net *net, const struct node *node, struct layer_kind kind)
{
    kind.data = DATA(net, "axis=\"%" PRId64 "\"", attr_int(node->attrs, "axis"));
    return write_directly(net, node, kind);
}

/* OpenVINO takes any number of repeats, so the result's rank is known only with that number. */
static struct port *write_tile(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct port *x = net_operand(net, 0);
    struct port *repeats = net_operand(net, 1);
    if (x->shape.rank >= 0 && list_length(node->inputs[1]) < 0)
        repeats = layer_reshape(net, repeats, INTS(net, x->shape.rank), false);
    return LAYER(net, kind.type, kind.opset, NULL, x, repeats);
}

static struct port *write_gather(struct net *net, const struct node *node, struct layer_kind kind)
{
    return LAYER(net, kind.type, kind.opset, kind.data, net_operand(net, 0), net_operand(net, 1),
                 net_int(net, attr_int(node->attrs, "axis")));
}

static struct port *write_gather_nd(struct net *net, const struct node *node, struct layer_kind kind)
{
    kind.data = DATA(net, "batch_dims=\"%" PRId64 "\"", attr_int(node->attrs, "batch_dims"));
    return write_directly(net, node, kind);
}

static struct port *write_scatter(struct net *net, const struct node *node, struct layer_kind kind)
{
    static const char *const reductions[] = {"none", "sum", "prod", "min", "max"};
    const bool has_axis = node->op == OP_SCATTER_ELEMENTS;
    const char *data = DATA(net, "reduction=\"%s\"%s", reductions[attr_int(node->attrs, "reduction")],
                            has_axis ? " use_init_val=\"true\"" : "");
    return LAYER(net, kind.type, kind.opset, data, net_operand(net, 0), net_operand(net, 1), net_operand(net, 2),
                 has_axis ? net_int(net, attr_int(node->attrs, "axis")) : NULL);
}

static struct port *write_shape(struct net *net, const struct node *node, struct layer_kind kind)
{
    (void)kind;
    return layer_sublist(net, layer_shape(net, net_operand(net, 0)), attr_int(node->attrs, "start"),
                         attr_int(node->attrs, "end"));
}

static struct port *write_range(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct port *bounds[3];
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        bounds[i] = layer_as_scalar(net, net_operand(net, i));
    kind.data = DATA(net, "output_type=\"%s\"", openvino_type_name(node->outputs[0]->tensor.type));
    return net_add(net, kind, bounds, COUNT_OF(bounds), 1);
}

const struct op_writer openvino_movement_writers[OP_COUNT] = {
    [OP_RESHAPE] = {write_reshape, {"Reshape", 1}},
    [OP_FLATTEN] = {write_flatten},
    [OP_SQUEEZE] = {write_squeeze, {"Squeeze", 1}},
    [OP_UNSQUEEZE] = {write_directly, {"Unsqueeze", 1}},
    [OP_TRANSPOSE] = {write_transpose, {"Transpose", 1}},
    [OP_SLICE] = {write_slice, {"Slice", 8}},
    [OP_SPLIT] = {write_split, {"VariadicSplit", 1}},
    [OP_CONCAT] = {write_along_axis, {"Concat", 1}},
    [OP_EXPAND] = {write_directly, {"Broadcast", 3, "mode=\"bidirectional\""}},
    [OP_TILE] = {write_tile, {"Tile", 1}},
    [OP_GATHER] = {write_gather, {"Gather", 8, "batch_dims=\"0\""}},
    [OP_GATHER_ELEMENTS] = {write_along_axis, {"GatherElements", 6}},
    [OP_GATHER_ND] = {write_gather_nd, {"GatherND", 8}},
    [OP_SCATTER_ELEMENTS] = {write_scatter, {"ScatterElementsUpdate", 12}},
    [OP_SCATTER_ND] = {write_scatter, {"ScatterNDUpdate", 15}},
    [OP_SHAPE] = {write_shape},
    [OP_RANGE] = {write_range, {"Range", 4}},
};
