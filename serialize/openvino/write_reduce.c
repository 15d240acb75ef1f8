/* Reductions, searches and normalisations. */
#include "serialize/openvino/write_ops.h"

#include "ir/tensor/element.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

static struct port *layer_reduce(struct net *net, struct layer_kind kind, struct port *x, struct port *axes,
                                 bool keeps_dims)
{
    const char *data = DATA(net, "keep_dims=\"%s\"", net_flag_text(keeps_dims));
    return with_rank(LAYER(net, kind.type, kind.opset, data, x, axes), keeps_dims ? x->shape.rank : -1);
}

static struct port *axes_from(struct net *net, struct port *x, int64_t first)
{
    if (x->shape.rank < 0)
        return layer_range(net, net_int(net, first), first < 0 ? net_int(net, 0) : layer_rank(net, x));
    int64_t axes[RESTRIDE_MAX_RANK];
    size_t count = 0;
    for (int64_t axis = first < 0 ? first + x->shape.rank : first; axis >= 0 && axis < x->shape.rank; axis++)
        axes[count++] = axis;
    return net_ints(net, axes, count);
}

/* In OpenVINO no axes means no reduction, and in ONNX it can mean all axes. NULL if there is nothing to reduce. */
static struct port *reduced_axes(struct net *net, const struct node *node, struct port *x)
{
    const struct value *given = given_input(node, 1);
    const bool none_means_all = !attr_int(node->attrs, "noop_with_empty_axes");
    if (!given)
        return none_means_all && x->shape.rank != 0 ? axes_from(net, x, 0) : NULL;
    struct known_ints listed;
    if (x->shape.rank > 0 && read_known_ints(given, &listed)) {
        unsigned mask = 0;
        for (size_t i = 0; i < listed.count; i++)
            mask |= 1U << (listed.items[i] < 0 ? listed.items[i] + x->shape.rank : listed.items[i]);
        listed.count = 0;
        for (int axis = 0; axis < x->shape.rank; axis++)
            if (mask >> axis & 1)
                listed.items[listed.count++] = axis;
        return net_ints(net, listed.items, listed.count);
    }
    struct port *axes = layer_convert(net, net_operand(net, 1), RESTRIDE_INT64);
    if (!none_means_all || list_length(given) > 0)
        return axes;
    struct port *zero = net_int(net, 0);
    struct port *is_empty = layer_comparison(net, "Equal", layer_dim(net, axes, 0), zero);
    return layer_concat(net, axes, layer_range(net, zero, layer_select(net, is_empty, layer_rank(net, x), zero)));
}

static struct port *write_reduction(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct port *x = net_operand(net, 0);
    struct port *axes = reduced_axes(net, node, x);
    if (!axes)
        return node->op == OP_REDUCE_L2 ? LAYER(net, "Abs", 1, NULL, x) : x;
    /* The CPU plugin has its logical reductions for constant axes only. */
    const restride_type type = x->type == RESTRIDE_BOOL ? RESTRIDE_INT32 : x->type;
    struct port *reduced =
        layer_reduce(net, kind, layer_convert(net, x, type), axes, attr_int(node->attrs, "keepdims"));
    return type == x->type ? reduced : layer_comparison(net, "Less", net_scalar(net, type, 0), reduced);
}

/* Whether every element might be the infinity that loses against all numbers. */
static bool may_reduce_to_infinity(const struct node *node)
{
    const struct node *source = node->inputs[0]->producer;
    if (!type_is_float(node->inputs[0]->tensor.type))
        return false;
    switch (source ? source->op : OP_COUNT) {
    case OP_SIGMOID:
    case OP_TANH:
    case OP_SOFTMAX:
        return false;
    case OP_RELU:
    case OP_ABS:
    case OP_EXP:
        return node->op == OP_REDUCE_MIN;
    default:
        return true;
    }
}

/* OpenVINO starts from the last finite float, which thus wins against the infinity beyond it. No half of a number is
 * that large, so doubling overflows just where the result is infinite. A Multiply would merge with the next one. */
static struct port *write_extreme(struct net *net, const struct node *node, struct layer_kind kind)
{
    if (!may_reduce_to_infinity(node))
        return write_reduction(net, node, kind);
    struct port *x = net_operand(net, 0);
    struct port *axes = reduced_axes(net, node, x);
    if (!axes)
        return x;
    struct port *wide = layer_convert(net, x, x->type == RESTRIDE_FLOAT64 ? x->type : RESTRIDE_FLOAT32);
    struct port *halves = layer_binary(net, "Multiply", wide, net_scalar(net, wide->type, 0.5));
    struct port *half = layer_reduce(net, kind, halves, axes, attr_int(node->attrs, "keepdims"));
    return layer_convert(net, layer_binary(net, "Add", half, half), x->type);
}

static struct port *write_log_sum_exp(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct port *x = net_operand(net, 0);
    struct port *axes = reduced_axes(net, node, x);
    if (!axes)
        return x;
    const restride_type own = x->type;
    x = layer_convert(net, x, own == RESTRIDE_FLOAT64 ? own : RESTRIDE_FLOAT32);
    /* The greatest element is taken out so that nothing overflows, but an infinite one would leave NaNs. */
    const char *finite = DATA(net, "min=\"%s\" max=\"%s\"", net_real_text(net, -FLT_MAX), net_real_text(net, FLT_MAX));
    struct port *greatest = layer_reduce(net, (struct layer_kind){"ReduceMax", 1}, x, axes, true);
    struct port *shift = LAYER(net, "Clamp", 1, finite, greatest);
    struct port *powers = LAYER(net, "Exp", 1, NULL, layer_binary(net, "Subtract", x, shift));
    struct port *logarithm = LAYER(net, "Log", 1, NULL, layer_reduce(net, kind, powers, axes, true));
    /* OpenVINO's Exp makes an infinity of a NaN, so NaNs go round it. */
    struct port *is_nan = with_type(LAYER(net, "IsNaN", 10, NULL, x), RESTRIDE_BOOL);
    struct port *nan_count = layer_reduce(net, kind, layer_convert(net, is_nan, x->type), axes, true);
    struct port *result = layer_select(net, layer_comparison(net, "Less", net_scalar(net, x->type, 0), nan_count),
                                       net_scalar(net, x->type, NAN), layer_binary(net, "Add", logarithm, shift));
    if (!attr_int(node->attrs, "keepdims"))
        result = layer_reduce(net, kind, result, axes, false);
    return layer_convert(net, result, own);
}

/* A stable sort breaks ties by the lowest index, as ONNX does. */
static struct port *layer_top(struct net *net, struct port *x, struct port *count, int64_t axis, bool largest)
{
    const char *data =
        DATA(net, "axis=\"%" PRId64 "\" mode=\"%s\" sort=\"value\" index_element_type=\"i64\" stable=\"true\"", axis,
             largest ? "max" : "min");
    struct port *values = with_rank(LAYER_WITH_OUTPUTS(net, 2, "TopK", 11, data, x, count), x->shape.rank);
    with_type(with_rank(net_sibling(net, values, 1), x->shape.rank), RESTRIDE_INT64);
    return values;
}

static struct port *write_arg(struct net *net, const struct node *node, struct layer_kind kind)
{
    const int64_t axis = attr_int(node->attrs, "axis");
    const bool takes_last = attr_int(node->attrs, "select_last_index");
    struct port *x = net_operand(net, 0);
    /* TopK would leave an empty axis empty. The model runs only if another axis is empty too, and so the result. */
    if (x->shape.rank > 0 && x->shape.dims[attr_axis(node->attrs, "axis", x->shape.rank)] == 0)
        return layer_reduce(net, (struct layer_kind){"ReduceSum", 1}, layer_convert(net, x, RESTRIDE_INT64),
                            INTS(net, axis), attr_int(node->attrs, "keepdims"));
    if (takes_last)
        x = LAYER(net, "Slice", 8, NULL, x, INTS(net, -1), INTS(net, INT64_MIN), INTS(net, -1), INTS(net, axis));
    struct port *index = net_sibling(net, layer_top(net, x, net_int(net, 1), axis, node->op == OP_ARG_MAX), 1);
    if (takes_last) {
        struct port *size = layer_dim(net, x, axis);
        index = layer_binary(net, "Subtract", layer_binary(net, "Subtract", size, net_int(net, 1)), index);
    }
    return attr_int(node->attrs, "keepdims") ? index : LAYER(net, kind.type, kind.opset, NULL, index, INTS(net, axis));
}

static struct port *write_top_k(struct net *net, const struct node *node, struct layer_kind kind)
{
    (void)kind;
    struct port *x = net_operand(net, 0);
    double known;
    struct port *count = read_known_scalar(node->inputs[1], &known) ? net_scalar(net, RESTRIDE_INT64, known)
                                                                    : layer_as_scalar(net, net_operand(net, 1));
    struct port *values = layer_top(net, x, count, attr_int(node->attrs, "axis"), attr_int(node->attrs, "largest"));
    net_set_output(net, 1, net_sibling(net, values, 1));
    return values;
}

static struct port *write_cum_sum(struct net *net, const struct node *node, struct layer_kind kind)
{
    const char *data = DATA(net, "exclusive=\"%s\" reverse=\"%s\"", net_flag_text(attr_int(node->attrs, "exclusive")),
                            net_flag_text(attr_int(node->attrs, "reverse")));
    return LAYER(net, kind.type, kind.opset, data, net_operand(net, 0), layer_as_scalar(net, net_operand(net, 1)));
}

static struct port *write_softmax(struct net *net, const struct node *node, struct layer_kind kind)
{
    kind.data = DATA(net, "axis=\"%" PRId64 "\"", attr_int(node->attrs, "axis"));
    return write_directly(net, node, kind);
}

static struct port *write_batch_norm(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct port *inputs[5] = {net_operand(net, 0)};
    for (size_t i = 1; i < COUNT_OF(inputs); i++)
        inputs[i] = layer_convert(net, net_operand(net, i), inputs[0]->type);
    const bool lacks_channels = inputs[0]->shape.rank == 1;
    if (lacks_channels)
        inputs[0] = layer_framed(net, node->inputs[0], 0, 1);
    kind.data = DATA(net, "epsilon=\"%s\"", net_real_text(net, attr_float(node->attrs, "epsilon")));
    struct port *result = net_add(net, kind, inputs, COUNT_OF(inputs), 1);
    return lacks_channels ? layer_reshape(net, result, INTS(net, -1), false) : result;
}

static void write_layer_statistics(struct net *net, const struct node *node, struct port *axes)
{
    const struct layer_kind reduce_mean = {"ReduceMean", 1};
    struct port *x = layer_convert(net, net_operand(net, 0), (restride_type)attr_int(node->attrs, "stash_type"));
    struct port *mean = layer_reduce(net, reduce_mean, x, axes, true);
    net_set_output(net, 1, mean);
    if (node->output_count < 3 || !value_is_used(node->outputs[2]))
        return;
    struct port *distance = layer_binary(net, "Subtract", x, mean);
    struct port *squares = layer_binary(net, "Multiply", distance, distance);
    struct port *variance = layer_reduce(net, reduce_mean, squares, axes, true);
    variance = layer_binary(net, "Add", variance, net_scalar(net, x->type, attr_float(node->attrs, "epsilon")));
    net_set_output(net, 2, layer_binary(net, "Power", variance, net_scalar(net, x->type, -0.5)));
}

static struct port *write_layer_norm(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct port *x = net_operand(net, 0);
    struct port *axes = axes_from(net, x, attr_int(node->attrs, "axis"));
    const char *data = DATA(net, "eps=\"%s\" normalize_variance=\"true\" eps_mode=\"INSIDE_SQRT\"",
                            net_real_text(net, attr_float(node->attrs, "epsilon")));
    struct port *result = LAYER(net, kind.type, kind.opset, data, x, axes);
    result = layer_binary(net, "Multiply", result, net_operand(net, 1));
    if (node_input(node, 2))
        result = layer_binary(net, "Add", result, net_operand(net, 2));
    if ((node->output_count > 1 && value_is_used(node->outputs[1])) ||
        (node->output_count > 2 && value_is_used(node->outputs[2])))
        write_layer_statistics(net, node, axes);
    return result;
}

/* A pool down the channels sums the squares where OpenVINO's own window would be one too short, or its rank wrong. */
static struct port *write_lrn_as_pool(struct net *net, const struct node *node, struct port *x, int64_t size)
{
    const char *data =
        DATA(net,
             "kernel=\"%" PRId64 ", 1\" strides=\"1, 1\" pads_begin=\"%" PRId64 ", 0\" pads_end=\"%" PRId64
             ", 0\" exclude-pad=\"false\" auto_pad=\"explicit\" rounding_type=\"floor\"",
             size, (size - 1) / 2, size / 2);
    struct port *squares = layer_binary(net, "Multiply", x, x);
    struct port *shape = layer_shape(net, x);
    struct port *length = x->shape.rank == 2 ? INTS(net, 1) : layer_product(net, shape, 2, INT64_MAX);
    struct port *rows = layer_reshape(net, squares, layer_concat(net, layer_sublist(net, shape, 0, 2), length), false);
    struct port *image = with_rank(LAYER(net, "Unsqueeze", 1, NULL, rows, INTS(net, 1)), 4);
    struct port *means = LAYER(net, "AvgPool", 1, data, image);
    struct port *base = layer_reshape(net, means, shape, false);
    base = layer_binary(net, "Multiply", base, net_scalar(net, x->type, attr_float(node->attrs, "alpha")));
    base = layer_binary(net, "Add", base, net_scalar(net, x->type, attr_float(node->attrs, "bias")));
    struct port *factor = layer_binary(net, "Power", base, net_scalar(net, x->type, -attr_float(node->attrs, "beta")));
    return layer_binary(net, "Multiply", x, factor);
}

static struct port *write_lrn(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct port *x = net_operand(net, 0);
    const int64_t size = attr_int(node->attrs, "size");
    /* OpenVINO refuses to pool an empty axis. */
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (x->shape.dims[axis] == 0)
            return x;
    if (size % 2 == 0 || x->shape.rank != 4)
        return write_lrn_as_pool(net, node, x, size);
    const char *data =
        DATA(net, "alpha=\"%s\" beta=\"%s\" bias=\"%s\" size=\"%" PRId64 "\"",
             net_real_text(net, attr_float(node->attrs, "alpha")), net_real_text(net, attr_float(node->attrs, "beta")),
             net_real_text(net, attr_float(node->attrs, "bias")), size);
    return LAYER(net, kind.type, kind.opset, data, x, INTS(net, 1));
}

const struct op_writer openvino_reduce_writers[OP_COUNT] = {
    [OP_REDUCE_SUM] = {write_reduction, {"ReduceSum", 1}},
    [OP_REDUCE_MEAN] = {write_reduction, {"ReduceMean", 1}},
    [OP_REDUCE_MAX] = {write_extreme, {"ReduceMax", 1}},
    [OP_REDUCE_MIN] = {write_extreme, {"ReduceMin", 1}},
    [OP_REDUCE_PROD] = {write_reduction, {"ReduceProd", 1}},
    [OP_REDUCE_L2] = {write_reduction, {"ReduceL2", 4}},
    [OP_REDUCE_LOG_SUM_EXP] = {write_log_sum_exp, {"ReduceSum", 1}},
    [OP_ARG_MAX] = {write_arg, {"Squeeze", 1}},
    [OP_ARG_MIN] = {write_arg, {"Squeeze", 1}},
    [OP_TOP_K] = {write_top_k},
    [OP_CUM_SUM] = {write_cum_sum, {"CumSum", 3}},
    [OP_SOFTMAX] = {write_softmax, {"SoftMax", 8}},
    [OP_LOG_SOFTMAX] = {write_softmax, {"LogSoftmax", 5}},
    [OP_BATCH_NORM] = {write_batch_norm, {"BatchNormInference", 5}},
    [OP_LAYER_NORM] = {write_layer_norm, {"MVN", 6}},
    [OP_LRN] = {write_lrn, {"LRN", 1}},
};
