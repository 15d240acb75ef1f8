/* Pad and Resize. What OpenVINO's own layers cannot do becomes a Gather along each axis. */
#include "serialize/openvino/write_ops.h"

#include "base/sizes.h"
#include "ir/semantics/resize_coordinates.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "serialize/openvino/names.h"

#include <math.h>
#include <string.h>

enum { PADS = 1, PAD_VALUE, PAD_AXES };

/* The amounts for every axis. Where they are known, the ports are not made. */
struct pads {
    bool are_known;
    int64_t amounts[2][RESTRIDE_MAX_RANK];
    struct port *ports[2];
};

static bool read_known_pads(const struct node *node, struct pads *pads)
{
    const int rank = rank_of(node->inputs[0]);
    const struct value *listed = node_input(node, PAD_AXES);
    struct known_ints amounts;
    struct known_ints axes;
    if (!is_checked(node) || !read_known_ints(node->inputs[PADS], &amounts) ||
        (listed && !read_known_ints(listed, &axes)))
        return false;
    const size_t count = amounts.count / 2;
    for (size_t i = 0; i < count; i++) {
        const int64_t axis = listed ? axes.items[i] : (int64_t)i;
        for (size_t side = 0; side < 2; side++)
            pads->amounts[side][axis < 0 ? axis + rank : axis] = amounts.items[side * count + i];
    }
    return true;
}

static void compute_pads(struct net *net, const struct node *node, struct port *x, struct pads *pads)
{
    struct port *both = layer_convert(net, net_operand(net, PADS), RESTRIDE_INT64);
    both = layer_reshape(net, both, INTS(net, 2, -1), false);
    for (int side = 0; side < 2; side++)
        pads->ports[side] = with_rank(layer_gather(net, both, net_int(net, side), 0), 1);
    if (!node_input(node, PAD_AXES))
        return;
    struct port *axes = layer_convert(net, net_operand(net, PAD_AXES), RESTRIDE_INT64);
    axes = layer_binary(net, "FloorMod", axes, layer_rank(net, x));
    struct port *shape = layer_shape(net, x);
    struct port *zeros = layer_binary(net, "Multiply", shape, net_int(net, 0));
    for (int side = 0; side < 2; side++)
        pads->ports[side] =
            LAYER(net, "ScatterElementsUpdate", 3, NULL, zeros, axes, pads->ports[side], net_int(net, 0));
}

static struct port *pad_amount(struct net *net, const struct pads *pads, int side, int axis)
{
    return pads->are_known ? net_int(net, pads->amounts[side][axis])
                           : layer_gather(net, pads->ports[side], net_int(net, axis), 0);
}

/* Negative pads cut first, and what is left is then repeated. */
static struct port *pad_by_gather(struct net *net, struct port *x, const struct pads *pads, int axis, const char *mode)
{
    struct port *zero = net_int(net, 0);
    struct port *one = net_int(net, 1);
    struct port *before = pad_amount(net, pads, 0, axis);
    struct port *after = pad_amount(net, pads, 1, axis);
    struct port *cut_before = layer_binary(net, "Minimum", before, zero);
    struct port *kept = layer_binary(net, "Add", layer_dim(net, x, axis), cut_before);
    struct port *end = layer_binary(net, "Add", kept, after);
    kept = layer_binary(net, "Minimum", kept, end);
    struct port *indices = layer_range(net, layer_binary(net, "Subtract", cut_before, before), end);
    if (strcmp(mode, "wrap") == 0) {
        indices = layer_binary(net, "FloorMod", indices, kept);
    } else {
        struct port *last = layer_binary(net, "Subtract", kept, one);
        struct port *limit = last;
        if (strcmp(mode, "reflect") == 0) {
            struct port *period = layer_binary(net, "Maximum", layer_binary(net, "Add", last, last), one);
            indices = layer_binary(net, "FloorMod", indices, period);
            limit = layer_binary(net, "Subtract", period, indices);
        }
        indices = layer_binary(net, "Maximum", layer_binary(net, "Minimum", indices, limit), zero);
    }
    return layer_gather(net, x, layer_binary(net, "Subtract", indices, cut_before), axis);
}

/* OpenVINO's Pad cannot wrap, reflects once at most, and pads before it cuts. */
static bool pad_layer_suits(const struct pads *pads, const restride_shape *shape, const char *mode)
{
    if (strcmp(mode, "constant") == 0)
        return true;
    for (int axis = 0; pads->are_known && axis < shape->rank; axis++) {
        const int64_t most = max_i64(pads->amounts[0][axis], pads->amounts[1][axis]);
        if (min_i64(pads->amounts[0][axis], pads->amounts[1][axis]) < 0 ||
            (strcmp(mode, "reflect") == 0 && shape->dims[axis] >= 0 && most >= shape->dims[axis]))
            return false;
    }
    return strcmp(mode, "wrap") != 0;
}

static struct port *write_pad(struct net *net, const struct node *node, struct layer_kind kind)
{
    const char *mode = attr_named(node->attrs, "mode")->text;
    struct port *x = net_operand(net, 0);
    struct pads pads = {0};
    pads.are_known = read_known_pads(node, &pads);
    if (!pads.are_known)
        compute_pads(net, node, x, &pads);
    if (!pad_layer_suits(&pads, &x->shape, mode)) {
        if (x->shape.rank < 0)
            return net_refuse(net, "it wraps around an input whose rank is not known");
        for (int axis = 0; axis < x->shape.rank; axis++)
            if (!pads.are_known || pads.amounts[0][axis] || pads.amounts[1][axis])
                x = pad_by_gather(net, x, &pads, axis, mode);
        return x;
    }
    for (int side = 0; side < 2 && pads.are_known; side++)
        pads.ports[side] = net_ints(net, pads.amounts[side], (size_t)x->shape.rank);
    struct port *value = NULL;
    if (strcmp(mode, "constant") == 0)
        value = given_input(node, PAD_VALUE) ? layer_as_scalar(net, net_operand(net, PAD_VALUE))
                                             : net_scalar(net, x->type, 0);
    return LAYER(net, kind.type, kind.opset, DATA(net, "pad_mode=\"%s\"", mode), x, pads.ports[0], pads.ports[1],
                 value);
}

enum { ROI = 1, SCALES, SIZES };

/* Longer axes are left to Interpolate, and their indices are not looked at. */
enum { MOST_LISTED_INDICES = 1 << 20 };

struct resizing {
    enum resize_mode mode;
    enum resize_transform transform;
    const struct value *amounts; /* the scales or the sizes */
    bool has_scales;
    int count;
    int64_t axes[RESTRIDE_MAX_RANK]; /* of the amounts */
    unsigned changed;                /* bit i: axis i may change */
    bool is_resolved;
    struct resize_axis resolved[RESTRIDE_MAX_RANK];
};

static bool read_operand(const struct node *node, size_t index, struct resize_operand *operand)
{
    const struct value *value = given_input(node, index);
    if (value && value->tensor.data)
        *operand = (struct resize_operand){value->tensor.type, value->tensor.data, list_length(value)};
    return !value || value->tensor.data;
}

static bool keeps_axis(const struct node *node, const struct resizing *resizing, int item)
{
    const int64_t axis = resizing->axes[item];
    if (resizing->is_resolved)
        return resize_axis_is_identity(&resizing->resolved[axis]);
    if (!resizing->has_scales)
        return node->outputs[0]->tensor.shape.dims[axis] == node->inputs[0]->tensor.shape.dims[axis];
    /* Exporters join constant ones for the batch and the channels to the scales that they compute. */
    const struct node *producer = resizing->amounts->producer;
    const struct value *scales = producer && producer->op == OP_CONCAT ? producer->inputs[0] : resizing->amounts;
    return scales->tensor.data && item < list_length(scales) &&
           element_get_double(scales->tensor.type, scales->tensor.data, item) == 1;
}

static void read_resizing(const struct node *node, struct resizing *resizing)
{
    const restride_shape *shape = &node->inputs[0]->tensor.shape;
    const restride_attr *listed = attr_named(node->attrs, "axes");
    const struct value *sizes = given_input(node, SIZES);
    *resizing =
        (struct resizing){.mode = (enum resize_mode)attr_int(node->attrs, "mode"),
                          .transform = (enum resize_transform)attr_int(node->attrs, "coordinate_transformation_mode"),
                          .has_scales = !sizes || (given_input(node, SCALES) && list_length(node->inputs[SCALES]) > 0),
                          .count = listed->count ? (int)listed->count : shape->rank};
    resizing->amounts = node->inputs[resizing->has_scales ? SCALES : SIZES];
    struct resize_operands operands = {0};
    resizing->is_resolved =
        shape_is_static(shape) && read_operand(node, SCALES, &operands.scales) &&
        read_operand(node, SIZES, &operands.sizes) &&
        (resizing->transform != RESIZE_TF_CROP_AND_RESIZE || read_operand(node, ROI, &operands.roi));
    if (resizing->is_resolved)
        resize_axes_of(node->attrs, shape, &operands, resizing->resolved);
    for (int i = 0; i < resizing->count; i++) {
        const int64_t axis = attr_item_or(listed, (size_t)i, i);
        resizing->axes[i] = axis < 0 ? axis + shape->rank : axis;
        resizing->changed |= (unsigned)!keeps_axis(node, resizing, i) << resizing->axes[i];
    }
}

/* Whether some output lies so near the middle between two inputs that float32 arithmetic might pick the other one. */
static bool has_fragile_ties(const struct resize_axis *axis)
{
    int exponent;
    if (axis->transform != RESIZE_ALIGN_CORNERS && frexp(resize_scale(axis), &exponent) == 0.5)
        return false;
    const double tie = axis->rounding == RESIZE_FLOOR || axis->rounding == RESIZE_CEIL ? 0 : 0.5;
    for (int64_t i = 0; i < axis->output; i++) {
        const double source = resize_source(axis, i);
        if (source != 0 && fabs(remainder(source - tie, 1)) <= 1e-6 * (fabs(source) + 1))
            return true;
    }
    return false;
}

static bool can_gather(const struct resizing *resizing, int rank)
{
    if (resizing->mode != RESIZE_NEAREST || !resizing->is_resolved)
        return false;
    for (int i = 0; i < rank; i++) {
        const struct resize_axis *axis = &resizing->resolved[i];
        if (axis->output > MOST_LISTED_INDICES || resize_extrapolates(axis, resize_source(axis, 0)) ||
            resize_extrapolates(axis, resize_source(axis, axis->output - 1)))
            return false;
    }
    return true;
}

static struct port *resize_by_gather(struct net *net, struct port *x, const struct resizing *resizing)
{
    for (int axis = 0; axis < x->shape.rank; axis++) {
        const struct resize_axis *along = &resizing->resolved[axis];
        if (!(resizing->changed >> axis & 1))
            continue;
        int64_t *indices = exporter_array(&net->exporter, (size_t)along->output, sizeof *indices);
        if (!indices)
            break;
        for (int64_t i = 0; i < along->output; i++)
            indices[i] = resize_nearest(along, i);
        x = layer_gather(net, x, net_ints(net, indices, (size_t)along->output), axis);
    }
    return x;
}

static bool may_shrink(const struct resizing *resizing, int rank)
{
    for (int axis = 0; resizing->is_resolved && axis < rank; axis++)
        if (resize_scale(&resizing->resolved[axis]) < 1)
            return true;
    return !resizing->is_resolved;
}

/* Interpolate's mode, or NULL and the reason why it has none. */
static const char *interpolation_mode(const struct node *node, const struct resizing *resizing, const char **obstacle)
{
    const int rank = rank_of(node->inputs[0]);
    const bool excludes_outside = attr_int(node->attrs, "exclude_outside");
    const bool antialiases =
        resizing->mode != RESIZE_NEAREST && attr_int(node->attrs, "antialias") && may_shrink(resizing, rank);
    const bool is_half_pixel =
        resizing->transform == RESIZE_HALF_PIXEL || resizing->transform == RESIZE_PYTORCH_HALF_PIXEL;
    const bool is_spatial = !(resizing->changed & 3);
    if (resizing->transform == RESIZE_TF_CROP_AND_RESIZE || resizing->transform == RESIZE_HALF_PIXEL_SYMMETRIC)
        *obstacle = "Interpolate has no such coordinate_transformation_mode";
    else if (!resizing->has_scales && attr_int(node->attrs, "keep_aspect_ratio_policy") != RESIZE_STRETCH)
        *obstacle = "Interpolate has no keep_aspect_ratio_policy";
    else if (antialiases && resizing->mode == RESIZE_CUBIC &&
             attr_float(node->attrs, "cubic_coeff_a") != PILLOW_CUBIC_COEFFICIENT)
        *obstacle = "Interpolate antialiases only with a cubic_coeff_a of -0.5";
    else if (antialiases && excludes_outside && is_half_pixel && rank == 4 && is_spatial)
        return resizing->mode == RESIZE_CUBIC ? "bicubic_pillow" : "bilinear_pillow";
    else if (antialiases)
        *obstacle = "Interpolate antialiases only images, and only with exclude_outside and half pixels";
    else if (resizing->mode == RESIZE_CUBIC && excludes_outside)
        *obstacle = "Interpolate has no exclude_outside";
    else if (resizing->mode == RESIZE_LINEAR)
        return is_spatial && (rank == 4 || rank == 5) ? "linear_onnx" : "linear";
    else
        return resizing->mode == RESIZE_CUBIC ? "cubic" : "nearest";
    return NULL;
}

static bool minds_slack(const struct node *node, const struct resizing *resizing)
{
    const struct tensor *scales = &resizing->amounts->tensor;
    if (!resizing->has_scales || attr_float(node->attrs, "scale_slack") != 0)
        return false;
    for (int i = 0; scales->data && i < resizing->count; i++)
        if (resize_slack_matters(node->inputs[0]->tensor.shape.dims[resizing->axes[i]],
                                 element_get_double(scales->type, scales->data, i)))
            return true;
    return !scales->data;
}

/* Interpolate adds a slack to each scale. Where an axis would come out longer for it, it gets a scale that is less. */
static struct port *less_slack(struct net *net, struct port *x, struct port *scales, struct port *axes)
{
    struct port *dims = net_convert(net, layer_gather(net, layer_shape(net, x), axes, 0), RESTRIDE_FLOAT32);
    struct port *padded = layer_binary(net, "Add", scales, net_scalar(net, RESTRIDE_FLOAT32, OPENVINO_SCALE_SLACK));
    struct port *sizes = LAYER(net, "Floor", 1, NULL, layer_binary(net, "Multiply", dims, padded));
    struct port *is_longer = layer_comparison(net, "Less", layer_binary(net, "Multiply", dims, scales), sizes);
    struct port *less = layer_binary(net, "Subtract", scales, net_scalar(net, RESTRIDE_FLOAT32, OPENVINO_SCALE_SLACK));
    return layer_select(net, is_longer, less, scales);
}

static struct port *write_interpolate(struct net *net, const struct node *node, const struct resizing *resizing,
                                      const char *mode)
{
    struct port *x = net_operand(net, 0);
    /* The fast modes want the spatial axes alone. */
    int first = 0;
    while (first < 2 && first < resizing->count - 1 && resizing->axes[first] == first && !(resizing->changed & 3))
        first++;
    const int count = resizing->count - first;
    const restride_type type = resizing->has_scales ? RESTRIDE_FLOAT32 : RESTRIDE_INT64;
    const struct tensor *given = &resizing->amounts->tensor;
    struct port *amounts;
    if (given->data && given->type == type)
        amounts = net_constant(net, type, &(restride_shape){1, {count}},
                               (const char *)given->data + (size_t)first * type_bytes(type));
    else
        amounts = layer_sublist(net, layer_convert(net, net_value(net, resizing->amounts), type), first, INT64_MAX);
    struct port *axes = net_ints(net, resizing->axes + first, (size_t)count);
    if (minds_slack(node, resizing))
        amounts = less_slack(net, x, amounts, axes);
    const char *no_pads = net_ints_text(net, (const int64_t[RESTRIDE_MAX_RANK]){0}, x->shape.rank);
    const char *data = DATA(
        net,
        "mode=\"%s\" shape_calculation_mode=\"%s\" coordinate_transformation_mode=\"%s\" nearest_mode=\"%s\" "
        "antialias=\"false\" pads_begin=\"%s\" pads_end=\"%s\" cube_coeff=\"%s\"",
        mode, resizing->has_scales ? "scales" : "sizes",
        attr_named(node->attrs, "coordinate_transformation_mode")->text, attr_named(node->attrs, "nearest_mode")->text,
        no_pads, no_pads, net_real_text(net, attr_float(node->attrs, "cubic_coeff_a")));
    return LAYER(net, "Interpolate", 11, data, x, amounts, axes);
}

static struct port *write_resize(struct net *net, const struct node *node, struct layer_kind kind)
{
    (void)kind;
    const int rank = rank_of(node->inputs[0]);
    if (!is_checked(node))
        return net_refuse(net, "the rank of its input is not known");
    struct resizing resizing;
    read_resizing(node, &resizing);
    if (!resizing.changed)
        return net_operand(net, 0);
    const char *obstacle = NULL;
    const char *mode = interpolation_mode(node, &resizing, &obstacle);
    if (can_gather(&resizing, rank)) {
        bool is_exact = mode && type_is_float(node->inputs[0]->tensor.type) && rank >= 3 && !(resizing.changed & 3);
        for (int axis = 0; axis < rank; axis++)
            is_exact = is_exact && !((resizing.changed >> axis & 1) && has_fragile_ties(&resizing.resolved[axis]));
        if (!is_exact)
            return resize_by_gather(net, net_operand(net, 0), &resizing);
    }
    return mode ? write_interpolate(net, node, &resizing, mode) : net_refuse(net, obstacle);
}

const struct op_writer openvino_resample_writers[OP_COUNT] = {
    [OP_PAD] = {write_pad, {"Pad", 12}},
    [OP_RESIZE] = {write_resize},
};
