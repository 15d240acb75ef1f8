/* Operators that pick elements by their values, and random numbers. */
#include "serialize/openvino/write_ops.h"

#include "ir/ops/select.h"
#include "ir/tensor/element.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

static struct port *write_non_zero(struct net *net, const struct node *node, struct layer_kind kind)
{
    if (rank_of(node->inputs[0]) == 0)
        return net_refuse(net, "OpenVINO gives a scalar one coordinate, and not none");
    return write_directly(net, node, kind);
}

static struct port *with_axis_moved(struct net *net, struct port *x, int rank, int from, int to)
{
    if (from == to)
        return x;
    int64_t order[RESTRIDE_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        const int among_others = axis - (axis > to);
        order[axis] = axis == to ? from : among_others + (among_others >= from);
    }
    return with_rank(LAYER(net, "Transpose", 1, NULL, x, net_ints(net, order, (size_t)rank)), rank);
}

static struct port *write_unique(struct net *net, const struct node *node, struct layer_kind kind)
{
    enum { OUTPUTS = 4 };
    const int64_t axis = attr_int(node->attrs, "axis");
    const char *data = DATA(net, "sorted=\"%s\" index_element_type=\"i64\" count_element_type=\"i64\"",
                            net_flag_text(attr_int(node->attrs, "sorted")));
    const int rank = rank_of(node->inputs[0]);
    if (axis != UNIQUE_NO_AXIS && axis != 0 && rank < 0)
        return net_refuse(net, "the rank of its input is not known");
    /* OpenVINO leaves duplicates along any axis but the first. */
    const int along = axis == UNIQUE_NO_AXIS ? 0 : attr_axis(node->attrs, "axis", rank);
    struct port *x = with_axis_moved(net, net_operand(net, 0), rank, along, 0);
    /* It also miscounts narrow integers. */
    const restride_type type = x->type;
    if (!type_is_float(type) && type_bits(type) < 32)
        x = layer_convert(net, x, RESTRIDE_INT32);
    struct port *values = LAYER_WITH_OUTPUTS(net, OUTPUTS, kind.type, kind.opset, data, x,
                                             axis == UNIQUE_NO_AXIS ? NULL : net_int(net, 0));
    for (size_t i = 1; i < OUTPUTS; i++)
        net_set_output(net, i, with_rank(with_type(net_sibling(net, values, i), RESTRIDE_INT64), 1));
    return with_axis_moved(net, layer_convert(net, values, type), rank, 0, along);
}

static struct port *scalar_operand(struct net *net, size_t index, restride_type type, double fallback)
{
    struct port *given = net_operand(net, index);
    return given ? layer_convert(net, layer_as_scalar(net, given), type) : net_scalar(net, type, fallback);
}

static struct port *real(struct net *net, double value)
{
    return net_scalar(net, RESTRIDE_FLOAT32, value);
}

static struct port *write_suppression(struct net *net, const struct node *node, struct layer_kind kind)
{
    enum { BOXES, SCORES, MOST_PER_CLASS, IOU_THRESHOLD, SCORE_THRESHOLD };
    const char *data = DATA(net, "box_encoding=\"%s\" sort_result_descending=\"false\" output_type=\"i64\"",
                            attr_int(node->attrs, "center_point_box") ? "center" : "corner");
    struct port *boxes = net_operand(net, BOXES);
    struct port *scores = net_operand(net, SCORES);
    /* OpenVINO counts in 32 bits. */
    struct port *most = scalar_operand(net, MOST_PER_CLASS, RESTRIDE_INT64, 0);
    most = layer_binary(net, "Minimum", most, net_int(net, INT32_MAX));
    /* It also suppresses a box whose overlap equals the threshold, so it gets the next float. */
    struct port *overlap = scalar_operand(net, IOU_THRESHOLD, RESTRIDE_FLOAT32, 0);
    overlap = layer_binary(net, "Divide", overlap, real(net, 1 - FLT_EPSILON / 2));
    overlap = layer_binary(net, "Maximum", overlap, real(net, FLT_MIN));
    struct port *least = scalar_operand(net, SCORE_THRESHOLD, RESTRIDE_FLOAT32, -FLT_MAX);
    struct port *chosen = LAYER_WITH_OUTPUTS(net, 3, kind.type, kind.opset, data, boxes, scores, most, overlap, least);
    with_rank(net_sibling(net, chosen, 1), 2);
    with_rank(with_type(net_sibling(net, chosen, 2), RESTRIDE_INT64), 1);
    return chosen;
}

/* Two seeds of 0 would stand for none. */
static struct port *uniform(struct net *net, const struct node *node, int stream, double low, double high)
{
    const float seed = attr_float(node->attrs, "seed");
    uint32_t seed_bits;
    memcpy(&seed_bits, &seed, sizeof seed_bits);
    const char *data = DATA(net, "output_type=\"f32\" global_seed=\"%" PRIu32 "\" op_seed=\"%d\"",
                            isnan(seed) ? 0 : seed_bits, isnan(seed) ? 0 : stream);
    struct port *shape = layer_convert(net, net_operand(net, 0), RESTRIDE_INT64);
    struct port *least = real(net, low);
    struct port *draws = LAYER(net, "RandomUniform", 8, data, shape, least, real(net, high));
    return with_shape(with_type(draws, RESTRIDE_FLOAT32), &node->outputs[0]->tensor.shape);
}

/* Box and Muller's transform. */
static struct port *normal(struct net *net, const struct node *node)
{
    struct port *tails = uniform(net, node, 1, FLT_MIN, 1);
    tails = layer_binary(net, "Maximum", tails, real(net, FLT_EPSILON / 2));
    struct port *logs = LAYER(net, "Log", 1, NULL, tails);
    struct port *radii = LAYER(net, "Sqrt", 1, NULL, layer_binary(net, "Multiply", logs, real(net, -2)));
    struct port *draws =
        layer_binary(net, "Multiply", radii, LAYER(net, "Cos", 1, NULL, uniform(net, node, 2, -M_PI, M_PI)));
    draws = layer_binary(net, "Multiply", draws, real(net, attr_float(node->attrs, "scale")));
    return layer_binary(net, "Add", draws, real(net, attr_float(node->attrs, "mean")));
}

static struct port *write_random(struct net *net, const struct node *node, struct layer_kind kind)
{
    (void)kind;
    const bool is_normal = strcmp(attr_named(node->attrs, "distribution")->text, "normal") == 0;
    struct port *draws = is_normal
                             ? normal(net, node)
                             : uniform(net, node, 1, attr_float(node->attrs, "low"), attr_float(node->attrs, "high"));
    return layer_convert(net, draws, node->outputs[0]->tensor.type);
}

const struct op_writer openvino_select_writers[OP_COUNT] = {
    [OP_NON_ZERO] = {write_non_zero, {"NonZero", 3, "output_type=\"i64\""}},
    [OP_UNIQUE] = {write_unique, {"Unique", 10}},
    [OP_NON_MAX_SUPPRESSION] = {write_suppression, {"NonMaxSuppression", 9}},
    [OP_RANDOM] = {write_random},
};
