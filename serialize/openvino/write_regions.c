/* Operators that sample images at computed points, and DFT. */
#include "serialize/openvino/write_ops.h"

#include <inttypes.h>
#include <string.h>

static struct port *write_roi_align(struct net *net, const struct node *node, struct layer_kind kind)
{
    const restride_attrs attrs = node->attrs;
    const char *mode = attr_named(attrs, "mode")->text;
    if (strcmp(mode, "max") == 0)
        return net_refuse(net, "OpenVINO takes the maximum of the samples, and not of their terms");
    const bool is_shifted = strcmp(attr_named(attrs, "coordinate_transformation_mode")->text, "half_pixel") == 0;
    kind.data = DATA(net,
                     "pooled_h=\"%" PRId64 "\" pooled_w=\"%" PRId64 "\" sampling_ratio=\"%" PRId64
                     "\" spatial_scale=\"%s\" mode=\"%.3s\" aligned_mode=\"%s\"",
                     attr_int(attrs, "output_height"), attr_int(attrs, "output_width"),
                     attr_int(attrs, "sampling_ratio"), net_real_text(net, attr_float(attrs, "spatial_scale")), mode,
                     is_shifted ? "half_pixel_for_nn" : "asymmetric");
    return write_directly(net, node, kind);
}

static struct port *write_roi_pooling(struct net *net, const struct node *node, struct layer_kind kind)
{
    const restride_attr *pooled = attr_named(node->attrs, "pooled_shape");
    const int64_t sizes[] = {attr_item_or(pooled, 0, 0), attr_item_or(pooled, 1, 0)};
    kind.data = DATA(
        net, "output_size=\"%s\" pooled_h=\"%" PRId64 "\" pooled_w=\"%" PRId64 "\" spatial_scale=\"%s\" method=\"max\"",
        net_ints_text(net, sizes, 2), sizes[0], sizes[1], net_real_text(net, attr_float(node->attrs, "spatial_scale")));
    return write_directly(net, node, kind);
}

static const char *pair_text(struct net *net, const struct node *node, const char *name, size_t first, int64_t fallback)
{
    const restride_attr *list = attr_named(node->attrs, name);
    return net_ints_text(net, (int64_t[]){attr_item_or(list, first, fallback), attr_item_or(list, first + 1, fallback)},
                         2);
}

static struct port *write_deform_conv(struct net *net, const struct node *node, struct layer_kind kind)
{
    enum { IMAGES, WEIGHTS, OFFSETS, BIAS, MASK };
    static const char *const auto_pads[] = {"explicit", "valid", "same_upper", "same_lower"};
    if (rank_of(node->inputs[WEIGHTS]) != 4)
        return net_refuse(net, "it is not known to have 2 spatial axes");
    const char *data =
        DATA(net,
             "strides=\"%s\" dilations=\"%s\" pads_begin=\"%s\" pads_end=\"%s\" auto_pad=\"%s\" group=\"%" PRId64
             "\" deformable_group=\"%" PRId64 "\" bilinear_interpolation_pad=\"%s\"",
             pair_text(net, node, "strides", 0, 1), pair_text(net, node, "dilations", 0, 1),
             pair_text(net, node, "pads", 0, 0), pair_text(net, node, "pads", 2, 0),
             auto_pads[attr_int(node->attrs, "auto_pad")], attr_int(node->attrs, "group"),
             attr_int(node->attrs, "offset_group"), net_flag_text(!attr_int(node->attrs, "clamps")));
    struct port *sums = LAYER(net, kind.type, kind.opset, data, net_operand(net, IMAGES), net_operand(net, OFFSETS),
                              net_operand(net, WEIGHTS), net_operand(net, MASK));
    with_shape(sums, &node->outputs[0]->tensor.shape);
    return node_input(node, BIAS) ? layer_binary(net, "Add", sums, layer_framed(net, node->inputs[BIAS], 1, 2)) : sums;
}

/* Cuts an axis to a size, or fills it up with zeros. */
static struct port *fitted(struct net *net, struct port *x, int axis, struct port *size)
{
    const size_t rank = (size_t)x->shape.rank;
    int64_t marks[RESTRIDE_MAX_RANK] = {0};
    struct port *before = net_ints(net, marks, rank);
    marks[axis] = 1;
    struct port *missing = layer_binary(net, "Subtract", size, layer_dim(net, x, axis));
    struct port *after = layer_binary(net, "Multiply", missing, net_ints(net, marks, rank));
    struct port *padded = LAYER(net, "Pad", 12, "pad_mode=\"constant\"", x, before, after);
    padded->shape.dims[axis] = -1;
    return padded;
}

static struct port *write_dft(struct net *net, const struct node *node, struct layer_kind kind)
{
    enum { SIGNAL, LENGTH, AXIS };
    const restride_shape *shape = &node->inputs[SIGNAL]->tensor.shape;
    const bool inverts = attr_int(node->attrs, "inverse");
    const bool is_onesided = attr_int(node->attrs, "onesided");
    double axis = -2;
    if (!is_checked(node) || (node_input(node, AXIS) && !read_known_scalar(node->inputs[AXIS], &axis)))
        return net_refuse(net, "its axis or the rank of its input is not known");
    const int last = shape->rank - 1;
    const bool takes_reals = is_onesided && !inverts;
    if (takes_reals && shape->dims[last] == 2)
        return net_refuse(net, "it takes one side of the transform of complex numbers");
    const int along = (int)axis + (axis < 0 ? shape->rank : 0);
    struct port *x = net_operand(net, SIGNAL);
    struct port *length = net_operand(net, LENGTH);
    if (length)
        length = layer_reshape(net, layer_convert(net, length, RESTRIDE_INT64), INTS(net, 1), false);
    /* OpenVINO's one-sided transforms go wrong where they have to pad. */
    if (length && is_onesided) {
        struct port *half = layer_binary(net, "Divide", length, INTS(net, 2));
        x = fitted(net, x, along, inverts ? layer_binary(net, "Add", half, INTS(net, 1)) : length);
    }
    if (takes_reals)
        x = with_rank(LAYER(net, "Squeeze", 1, NULL, x, INTS(net, last)), last);
    else if (shape->dims[last] != 2)
        x = fitted(net, x, last, INTS(net, 2));
    struct port *axes = INTS(net, along);
    const char *type = DATA(net, "%s%s%s", inverts ? "I" : "", is_onesided ? "R" : "", kind.type);
    struct port *y = with_rank(LAYER(net, type, kind.opset, NULL, x, axes, length), shape->rank);
    return inverts && is_onesided ? LAYER(net, "Unsqueeze", 1, NULL, with_rank(y, last), INTS(net, last)) : y;
}

const struct op_writer openvino_regions_writers[OP_COUNT] = {
    [OP_ROI_ALIGN] = {write_roi_align, {"ROIAlign", 9}},
    [OP_MAX_ROI_POOL] = {write_roi_pooling, {"ROIPooling", 2}},
    [OP_DEFORM_CONV] = {write_deform_conv, {"DeformableConvolution", 8}},
    [OP_DFT] = {write_dft, {"DFT", 9}},
};
