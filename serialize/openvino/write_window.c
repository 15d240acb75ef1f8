/* Convolutions, matrix products and pools. */
#include "serialize/openvino/write_ops.h"

#include "base/sizes.h"

enum { MOST_SPATIAL_AXES = 3 };

static bool read_supported_windows(struct net *net, const struct node *node, struct windows *windows)
{
    if (!read_windows(node, windows))
        net_refuse(net, "the rank of its input is not known");
    else if (node_input(node, 1) && rank_of(node->inputs[1]) < 0)
        net_refuse(net, "the rank of its weights is not known");
    else if (windows->rank > MOST_SPATIAL_AXES)
        net_refuse(net, "it has more than 3 spatial axes");
    else
        return true;
    return false;
}

static const char *window_data(struct net *net, const struct windows *windows, bool has_dilations)
{
    static const char *const auto_pads[] = {"explicit", "valid", "same_upper", "same_lower"};
    const int rank = windows->rank;
    return DATA(net, "strides=\"%s\"%s pads_begin=\"%s\" pads_end=\"%s\" auto_pad=\"%s\"",
                net_ints_text(net, windows->strides, rank),
                has_dilations ? DATA(net, " dilations=\"%s\"", net_ints_text(net, windows->dilations, rank)) : "",
                net_ints_text(net, windows->pads_begin, rank), net_ints_text(net, windows->pads_end, rank),
                auto_pads[windows->auto_pad]);
}

static int64_t reach_of(const struct windows *windows, int axis)
{
    return (windows->kernel[axis] - 1) * windows->dilations[axis] + 1;
}

/* With several groups, the weights get an axis for them in front. */
static struct port *grouped_weights(struct net *net, const struct value *weights, int64_t groups)
{
    const restride_shape *own = &weights->tensor.shape;
    if (!weights->constant || own->dims[0] % groups) {
        struct port *flat = net_value(net, weights);
        struct port *shape = layer_shape(net, flat);
        struct port *members = layer_binary(net, "Divide", layer_sublist(net, shape, 0, 1), INTS(net, groups));
        struct port *front = layer_concat(net, INTS(net, groups), members);
        return layer_reshape(net, flat, layer_concat(net, front, layer_sublist(net, shape, 1, INT64_MAX)), false);
    }
    restride_shape grouped = {own->rank + 1, {groups, own->dims[0] / groups}};
    for (int axis = 1; axis < own->rank; axis++)
        grouped.dims[axis + 1] = own->dims[axis];
    return net_reshaped_constant(net, weights, &grouped);
}

static struct port *finish_convolution(struct net *net, const struct node *node, struct layer_kind kind, int rank)
{
    const int64_t groups = attr_int(node->attrs, "group");
    struct port *x = net_operand(net, 0);
    struct port *weights = groups > 1 ? grouped_weights(net, node->inputs[1], groups) : net_operand(net, 1);
    struct port *sums = LAYER(net, groups > 1 ? DATA(net, "Group%s", kind.type) : kind.type, 1, kind.data, x, weights);
    with_shape(sums, &node->outputs[0]->tensor.shape);
    return node_input(node, 2) ? layer_binary(net, "Add", sums, layer_framed(net, node->inputs[2], 1, rank)) : sums;
}

static struct port *write_conv(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct windows windows;
    if (!read_supported_windows(net, node, &windows))
        return &net->nowhere;
    kind.data = window_data(net, &windows, true);
    return finish_convolution(net, node, kind, windows.rank);
}

/* Spells out what auto_pad or output_shape cuts from the two ends. A negative cut is padding. */
static bool resolve_cut(const struct node *node, struct windows *windows, int axis, int64_t extra)
{
    const restride_attr *wanted = attr_named(node->attrs, "output_shape");
    const int64_t input = rank_of(node->inputs[0]) < 0 ? -1 : node->inputs[0]->tensor.shape.dims[2 + axis];
    if (windows->kernel[axis] < 0 || (wanted->count && input < 0))
        return false;
    int64_t cut = reach_of(windows, axis) + extra - windows->strides[axis];
    if (wanted->count)
        cut += input * windows->strides[axis] - attr_item_or(wanted, (size_t)axis, 0);
    const int64_t shared = max_i64(cut, 0);
    windows->pads_begin[axis] = windows->auto_pad == AUTO_PAD_SAME_UPPER ? shared / 2 : shared - shared / 2;
    windows->pads_end[axis] = cut - windows->pads_begin[axis];
    return true;
}

static struct port *write_conv_transpose(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct windows windows;
    if (!read_supported_windows(net, node, &windows))
        return &net->nowhere;
    const bool is_implicit = windows.auto_pad != AUTO_PAD_NOTSET || attr_named(node->attrs, "output_shape")->count;
    int64_t output_padding[RESTRIDE_MAX_RANK];
    for (int axis = 0; axis < windows.rank; axis++) {
        const int64_t extra = attr_item_or(attr_named(node->attrs, "output_padding"), (size_t)axis, 0);
        if (is_implicit && !resolve_cut(node, &windows, axis, extra))
            return net_refuse(net, "its pads depend on sizes that are not known");
        output_padding[axis] = max_i64(0, extra - windows.pads_end[axis]);
        windows.pads_end[axis] = max_i64(0, windows.pads_end[axis] - extra);
    }
    windows.auto_pad = AUTO_PAD_NOTSET;
    kind.data = DATA(net, "%s output_padding=\"%s\"", window_data(net, &windows, true),
                     net_ints_text(net, output_padding, windows.rank));
    return finish_convolution(net, node, kind, windows.rank);
}

static struct port *matrix_product(struct net *net, const struct node *node, struct layer_kind kind)
{
    /* OpenVINO fails to load a model in which it has moved a later factor into a constant vector. */
    if (rank_of(node->inputs[1]) == 1 && node->inputs[1]->constant) {
        struct port *column = LAYER(net, kind.type, kind.opset, "transpose_a=\"false\" transpose_b=\"true\"",
                                    net_operand(net, 0), layer_framed(net, node->inputs[1], 1, 0));
        return LAYER(net, "Squeeze", 1, NULL, column, INTS(net, -1));
    }
    /* The CPU plugin wants a row for each output, and would otherwise keep a second, transposed copy. */
    const bool is_transposed = attr_int(node->attrs, "transpose_b");
    const bool swaps = !is_transposed && blob_can_transpose(node->inputs[1]);
    const char *data = DATA(net, "transpose_a=\"false\" transpose_b=\"%s\"", net_flag_text(is_transposed || swaps));
    return LAYER(net, kind.type, kind.opset, data, net_operand(net, 0),
                 swaps ? net_transposed_constant(net, node->inputs[1]) : net_operand(net, 1));
}

static struct port *write_matmul(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct port *product = matrix_product(net, node, kind);
    const int rank = with_shape(product, &node->outputs[0]->tensor.shape)->shape.rank;
    if (!node_input(node, 2))
        return product;
    return layer_binary(net, "Add", product, layer_framed(net, node->inputs[2], rank > 1 ? rank - 1 : 0, 0));
}

/* How much further than its declared padding a pool must reach, so that rounding down gives ceil_mode's windows. It is
 * -1 where the last window would start in the padding. OpenVINO's own rounding modes each differ from ONNX's somewhere.
 */
static int64_t ceil_overhang(const struct node *node, const struct windows *windows, int axis)
{
    const int64_t auto_pad = attr_int(node->attrs, "auto_pad");
    if (!attr_int(node->attrs, "ceil_mode") || auto_pad == AUTO_PAD_SAME_UPPER || auto_pad == AUTO_PAD_SAME_LOWER)
        return 0;
    const int64_t stride = windows->strides[axis];
    const int64_t reach = reach_of(windows, axis);
    const int64_t most = clamp_i64(reach - 1 - windows->pads_end[axis], -1, stride - 1);
    const int64_t input = rank_of(node->inputs[0]) < 0 ? -1 : node->inputs[0]->tensor.shape.dims[2 + axis];
    if (input < 0 || most < 0)
        return most;
    const int64_t padded = input + windows->pads_begin[axis] + windows->pads_end[axis];
    return max_i64(0, (node->outputs[0]->tensor.shape.dims[2 + axis] - 1) * stride + reach - padded);
}

static bool any_differs(const int64_t *items, int count, int64_t usual)
{
    for (int i = 0; i < count; i++)
        if (items[i] != usual)
            return true;
    return false;
}

static const char *pool_data(struct net *net, const struct windows *windows, bool has_dilations)
{
    return DATA(net, "%s kernel=\"%s\" rounding_type=\"floor\"", window_data(net, windows, has_dilations),
                net_ints_text(net, windows->kernel, windows->rank));
}

/* Peels the coordinates off each index from the last axis, which column-major order puts outermost. */
static struct port *column_major(struct net *net, struct port *indices, struct port *x, int spatial_rank)
{
    struct port *rest = indices;
    struct port *offset = net_int(net, 0);
    struct port *plane = net_int(net, 1);
    for (int axis = spatial_rank + 1; axis >= 2; axis--) {
        struct port *size = layer_dim(net, x, axis);
        struct port *coordinate = layer_binary(net, "FloorMod", rest, size);
        offset = layer_binary(net, "Add", layer_binary(net, "Multiply", offset, size), coordinate);
        rest = layer_binary(net, "Divide", layer_binary(net, "Subtract", rest, coordinate), size);
        plane = layer_binary(net, "Multiply", plane, size);
    }
    return layer_binary(net, "Add", layer_binary(net, "Multiply", rest, plane), offset);
}

static struct port *write_max_pool(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct windows windows;
    if (!read_supported_windows(net, node, &windows))
        return &net->nowhere;
    for (int axis = 0; axis < windows.rank; axis++)
        windows.pads_end[axis] += ceil_overhang(node, &windows, axis);
    const char *data = DATA(net, "%s index_element_type=\"i64\" axis=\"0\"", pool_data(net, &windows, true));
    struct port *x = net_operand(net, 0);
    struct port *maxima = LAYER_WITH_OUTPUTS(net, 2, kind.type, kind.opset, data, x);
    struct port *indices = with_type(net_sibling(net, maxima, 1), RESTRIDE_INT64);
    with_shape(indices, &node->outputs[0]->tensor.shape);
    if (node->output_count > 1 && value_is_used(node->outputs[1]))
        net_set_output(net, 1,
                       attr_int(node->attrs, "storage_order") ? column_major(net, indices, x, windows.rank) : indices);
    return maxima;
}

/* Whether the axis may be empty, and then has padding but no room for a window. */
static bool may_have_no_window(const struct port *x, const struct windows *windows, int axis, int64_t overhang)
{
    const int64_t padding = windows->pads_begin[axis] + windows->pads_end[axis];
    return (x->shape.rank < 0 || x->shape.dims[2 + axis] <= 0) && padding > 0 &&
           padding + overhang < reach_of(windows, axis);
}

/* Turns the declared padding into zeros of the input. Only an empty axis may be too short for a window, so such an
 * axis gets room for one, and a condition in `is_empty`, on which its windows must be cut off again. */
static struct port *pad_ahead(struct net *net, struct port *x, struct windows *windows, const int64_t *overhangs,
                              struct port **is_empty)
{
    int64_t begins[RESTRIDE_MAX_RANK] = {0};
    int64_t ends[RESTRIDE_MAX_RANK] = {0};
    for (int axis = 0; axis < windows->rank; axis++) {
        if (may_have_no_window(x, windows, axis, overhangs[axis]))
            is_empty[axis] = layer_comparison(net, "Equal", layer_dim(net, x, 2 + axis), net_int(net, 0));
        begins[2 + axis] = windows->pads_begin[axis];
        ends[2 + axis] = windows->pads_end[axis];
        windows->pads_begin[axis] = windows->pads_end[axis] = 0;
    }
    const size_t rank = 2 + (size_t)windows->rank;
    struct port *after = net_ints(net, ends, rank);
    for (int axis = 0; axis < windows->rank; axis++) {
        int64_t room[RESTRIDE_MAX_RANK] = {0};
        room[2 + axis] = reach_of(windows, axis);
        if (is_empty[axis])
            after = layer_binary(net, "Add", after,
                                 layer_select(net, is_empty[axis], net_ints(net, room, rank), net_int(net, 0)));
    }
    return with_rank(LAYER(net, "Pad", 12, "pad_mode=\"constant\"", x, net_ints(net, begins, rank), after,
                           net_scalar(net, x->type, 0)),
                     (int)rank);
}

/* OpenVINO averages a dequantised tensor in bytes, and rounds the means unless a FakeQuantize follows at once. It does
 * not look for the bytes behind a Maximum. */
static struct port *averaged_operand(struct net *net, const struct node *node)
{
    struct port *x = net_operand(net, 0);
    const struct node *source = node->inputs[0]->producer;
    const struct value *means = node->outputs[0];
    const bool is_requantized =
        means->use_count == 1 && !means->output_count && is_bare_fake_quantize(means->uses->node);
    return source && source->op == OP_DEQUANTIZE && !is_requantized ? layer_binary(net, "Maximum", x, x) : x;
}

static struct port *write_average_pool(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct windows windows;
    if (!read_supported_windows(net, node, &windows))
        return &net->nowhere;
    int64_t overhangs[RESTRIDE_MAX_RANK];
    for (int axis = 0; axis < windows.rank; axis++) {
        const int64_t overhang = ceil_overhang(node, &windows, axis);
        windows.pads_end[axis] += min_i64(overhang, 0);
        overhangs[axis] = max_i64(overhang, 0);
    }
    struct port *x = averaged_operand(net, node);
    struct port *is_empty[MOST_SPATIAL_AXES] = {0};
    bool counts_pads = attr_int(node->attrs, "count_include_pad");
    /* ONNX counts the declared padding but never the overhang, and OpenVINO counts both or neither. */
    if (counts_pads && any_differs(overhangs, windows.rank, 0)) {
        if (any_differs(windows.pads_begin, windows.rank, 0) || any_differs(windows.pads_end, windows.rank, 0))
            x = pad_ahead(net, x, &windows, overhangs, is_empty);
        counts_pads = false;
    }
    for (int axis = 0; axis < windows.rank; axis++)
        windows.pads_end[axis] += overhangs[axis];
    const bool is_dilated = any_differs(windows.dilations, windows.rank, 1);
    const char *data =
        DATA(net, "%s exclude-pad=\"%s\"", pool_data(net, &windows, is_dilated), net_flag_text(!counts_pads));
    struct port *means = LAYER(net, kind.type, is_dilated ? 16 : kind.opset, data, x);
    for (int axis = 0; axis < windows.rank; axis++)
        if (is_empty[axis])
            means = LAYER(net, "Slice", 8, NULL, means, INTS(net, 0),
                          layer_select(net, is_empty[axis], INTS(net, 0), INTS(net, INT64_MAX)), INTS(net, 1),
                          INTS(net, 2 + axis));
    return means;
}

const struct op_writer openvino_window_writers[OP_COUNT] = {
    [OP_CONV] = {write_conv, {"Convolution", 1}},
    [OP_CONV_TRANSPOSE] = {write_conv_transpose, {"ConvolutionBackpropData", 1}},
    [OP_MATMUL] = {write_matmul, {"MatMul", 1}},
    [OP_MAX_POOL] = {write_max_pool, {"MaxPool", 8}},
    [OP_AVERAGE_POOL] = {write_average_pool, {"AvgPool", 1}},
};
