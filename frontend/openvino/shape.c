/* Layers that measure a tensor, give it another shape, or make one from a shape. */
#include "frontend/openvino/importer.h"
#include "ir/tensor/element.h"

#include <math.h>

static restride_status import_shape_of(struct ov_node *node)
{
    struct value *shape = BUILD(node->builder, OP_SHAPE, node->inputs[0]);
    return ov_result(node, build_cast(node->builder, shape, ov_type(node, "output_type", RESTRIDE_INT64)));
}

static restride_status import_reshape(struct ov_node *node)
{
    TRY(ov_require(node, "special_zero"));
    const bool copies_zeros = ov_bool(node, "special_zero", false);
    double count;
    /* A scalar in place of the vector asks for a scalar. */
    if (node->inputs[1]->tensor.shape.rank == 0 && ov_is_scalar(node->inputs[1], &count) && count == 1)
        node->inputs[1] = build_ints(node->builder, NULL, 0);
    node->inputs[1] = build_int_vector(node->builder, node->inputs[1]);
    return ov_import_with(node, &(restride_attr)INT_ATTR("allowzero", !copies_zeros), 1);
}

static struct value *build_axes(struct builder *builder, unsigned mask)
{
    struct short_list axes = {0};
    for (int axis = 0; axis < RESTRIDE_MAX_RANK; axis++)
        if (mask >> axis & 1)
            axes.items[axes.count++] = axis;
    return build_ints(builder, axes.items, axes.count);
}

static restride_status import_with_axes_as_given(struct ov_node *node)
{
    node->inputs[1] = build_int_vector(node->builder, node->inputs[1]);
    return ov_import_directly(node);
}

/* Among constant axes one may be listed twice, and one whose size is not 1 stays. */
static restride_status import_squeeze(struct ov_node *node)
{
    struct value *x = node->inputs[0];
    const restride_shape *shape = &x->tensor.shape;
    if (!node->inputs[1])
        return ov_import_directly(node);
    if (shape->rank < 0 || !node->inputs[1]->constant)
        return import_with_axes_as_given(node);
    struct short_list axes;
    TRY(ov_known_axes(node, 1, shape->rank, &axes));
    if (!axes.count)
        return ov_result(node, BUILD(node->builder, OP_SQUEEZE, x));
    unsigned mask = 0;
    for (size_t i = 0; i < axes.count; i++)
        mask |= (unsigned)!dims_conflict(shape->dims[axes.items[i]], 1) << axes.items[i];
    return ov_result(node, mask ? BUILD(node->builder, OP_SQUEEZE, x, build_axes(node->builder, mask)) : x);
}

/* Input 2 says which axis of the output each axis of the input becomes. */
static restride_status place_axes(struct ov_node *node)
{
    const restride_shape *target = &node->inputs[1]->tensor.shape;
    if (!node->inputs[2])
        return INVALID_MODEL("the mode \"explicit\" needs a third input");
    if (target->rank != 1 || target->dims[0] < 0 || target->dims[0] > RESTRIDE_MAX_RANK)
        return UNSUPPORTED("the rank of the output must be known, and at most %d", RESTRIDE_MAX_RANK);
    struct short_list axes;
    TRY(ov_known_axes(node, 2, (int)target->dims[0], &axes));
    unsigned new_axes = (1U << target->dims[0]) - 1;
    for (size_t i = 0; i < axes.count; i++) {
        if (i && axes.items[i] <= axes.items[i - 1])
            return INVALID_MODEL("the axes must ascend");
        new_axes &= ~(1U << axes.items[i]);
    }
    if (new_axes && node->inputs[0]->tensor.shape.rank != 0)
        node->inputs[0] = BUILD(node->builder, OP_UNSQUEEZE, node->inputs[0], build_axes(node->builder, new_axes));
    return node->builder->status;
}

static restride_status import_broadcast(struct ov_node *node)
{
    enum { NUMPY, BIDIRECTIONAL, EXPLICIT };
    if (OV_CHOICE(node, "mode", "numpy", "bidirectional", "explicit", "none") >= EXPLICIT)
        TRY(place_axes(node));
    struct value *shape = build_int_vector(node->builder, node->inputs[1]);
    return ov_result(node, BUILD(node->builder, OP_EXPAND, node->inputs[0], shape));
}

static struct value *lengthened_to(struct builder *builder, struct value *list, struct value *other)
{
    struct value *missing = BUILD(builder, OP_SUB, BUILD(builder, OP_SHAPE, other), BUILD(builder, OP_SHAPE, list));
    struct value *count = BUILD(builder, OP_MAX, missing, build_int(builder, 0));
    return BUILD_JOINED(builder, 0, BUILD(builder, OP_EXPAND, build_int(builder, 1), count), list);
}

/* The shorter of the shape and the repeats gains ones at its front. */
static restride_status import_tile(struct ov_node *node)
{
    struct builder *builder = node->builder;
    struct value *x = node->inputs[0];
    struct value *repeats = build_int_vector(builder, node->inputs[1]);
    TRY(builder->status);
    const int rank = x->tensor.shape.rank;
    const int64_t count = vector_length(repeats);
    if (rank < 0 || count < 0 || count > RESTRIDE_MAX_RANK) {
        struct value *shape = BUILD(builder, OP_SHAPE, x);
        x = build_reshape(builder, x, lengthened_to(builder, shape, repeats));
        return ov_result(node, BUILD(builder, OP_TILE, x, lengthened_to(builder, repeats, shape)));
    }
    if (count > rank)
        x = BUILD(builder, OP_UNSQUEEZE, x, build_axes(builder, (1U << (count - rank)) - 1));
    for (int64_t i = count; i < rank; i++)
        repeats = BUILD_JOINED(builder, 0, build_int(builder, 1), repeats);
    return ov_result(node, BUILD(builder, OP_TILE, x, repeats));
}

static bool is_whole_number(const struct value *value)
{
    double known;
    if (ov_is_scalar(value, &known))
        return known == floor(known);
    while (type_is_float(value->tensor.type) && value->producer && value->producer->op == OP_CAST)
        value = value->producer->inputs[0];
    return !type_is_float(value->tensor.type);
}

/* The type that holds the operands. Only a Range that OpenVINO folds has its operands cut to integers first. */
static restride_type counting_type(const struct ov_node *node, restride_type output)
{
    bool are_whole = true, are_alike = true, is_double = output == RESTRIDE_FLOAT64;
    for (size_t i = 0; i < node->input_count; i++) {
        are_whole &= is_whole_number(node->inputs[i]);
        are_alike &= node->inputs[i]->tensor.type == output;
        is_double |= node->inputs[i]->tensor.type == RESTRIDE_FLOAT64;
    }
    if (are_alike)
        return output;
    if (type_is_integer(output) && (are_whole || node->layer->is_constant))
        return type_is_signed_integer(output) && type_bits(output) >= 32 ? output : RESTRIDE_INT64;
    return is_double ? RESTRIDE_FLOAT64 : RESTRIDE_FLOAT32;
}

static restride_status import_range(struct ov_node *node)
{
    struct builder *builder = node->builder;
    const restride_type type = ov_type(node, "output_type", node->inputs[0]->tensor.type);
    const restride_type counting = counting_type(node, type);
    for (size_t i = 0; i < node->input_count; i++)
        node->inputs[i] = build_cast(builder, node->inputs[i], counting);
    TRY(ov_import_directly(node));
    struct value *items = node->outputs[0];
    if (type_is_float(counting) && !type_is_float(type))
        items = BUILD(builder, OP_ROUND, items);
    return ov_result(node, build_cast(builder, items, type));
}

static restride_status import_one_hot(struct ov_node *node)
{
    enum { INDICES, DEPTH, ON, OFF };
    struct builder *builder = node->builder;
    struct value *const *in = node->inputs;
    int rank;
    int axis;
    TRY(ov_require(node, "axis"));
    TRY(ov_rank(node, INDICES, &rank));
    TRY(ov_axis(node, -1, rank + 1, &axis));
    const bool wraps = OV_CHOICE(node, "negative_indices_mode", "ignore_negative", "normalize");
    struct value *is_hot = build_one_hot(builder, in[INDICES], in[DEPTH], axis, wraps);
    return ov_result(node, BUILD(builder, OP_WHERE, is_hot, in[ON], in[OFF]));
}

const struct ov_op ov_shape_ops[] = {
    {"Broadcast", import_broadcast, 2, 3},
    {"OneHot", import_one_hot, 4, 4},
    {"Range", import_range, 3, 3, OP_RANGE},
    {"Reshape", import_reshape, 2, 2, OP_RESHAPE},
    {"ShapeOf", import_shape_of, 1, 1},
    {"Squeeze", import_squeeze, 1, 2, OP_SQUEEZE},
    {"Tile", import_tile, 2, 2},
    {"Unsqueeze", import_with_axes_as_given, 2, 2, OP_UNSQUEEZE},
    {NULL},
};
