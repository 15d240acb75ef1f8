/* Layers that rearrange, join or pad elements. */
#include "frontend/openvino/importer.h"

#include <inttypes.h>

static restride_status import_concat(struct ov_node *node)
{
    TRY(ov_require(node, "axis"));
    return ov_import_with(node, &(restride_attr)INT_ATTR("axis", ov_int(node, "axis", 0)), 1);
}

static restride_status import_transpose(struct ov_node *node)
{
    struct short_list order;
    TRY(ov_known_ints(node, 1, "the order", &order));
    return ov_result(node, build_transpose(node->builder, node->inputs[0], order.items, order.count));
}

/* The mirror image includes the edge, unlike that of "reflect". */
static restride_status pad_symmetrically(struct ov_node *node)
{
    struct builder *builder = node->builder;
    struct value *x = node->inputs[0];
    struct short_list begins;
    struct short_list ends;
    int rank;
    TRY(ov_rank(node, 0, &rank));
    TRY(ov_known_ints(node, 1, "symmetric pads", &begins));
    TRY(ov_known_ints(node, 2, "symmetric pads", &ends));
    if (begins.count != (size_t)rank || ends.count != (size_t)rank)
        return INVALID_MODEL("there must be pads for each of the %d axes", rank);
    for (int axis = 0; axis < rank; axis++) {
        const int64_t begin = begins.items[axis];
        const int64_t end = ends.items[axis];
        const int64_t size = node->inputs[0]->tensor.shape.dims[axis];
        if (size >= 0 && (begin > size || end > size))
            return INVALID_MODEL("the pads of axis %d are longer than its %" PRId64 " elements", axis, size);
        struct value *parts[3];
        size_t count = 0;
        if (begin > 0)
            parts[count++] = build_slice(builder, x, axis, begin - 1, FAR_BEFORE, -1);
        parts[count++] = build_slice(builder, x, axis, begin < 0 ? -begin : 0, end < 0 ? end : FAR_AFTER, 1);
        if (end > 0)
            parts[count++] = build_slice(builder, x, axis, -1, -1 - end, -1);
        x = build_concat(builder, axis, parts, count);
    }
    return ov_result(node, x);
}

static restride_status import_pad(struct ov_node *node)
{
    enum { CONSTANT, EDGE, REFLECT, SYMMETRIC };
    static const char *const modes[] = {"constant", "edge", "reflect", "symmetric", NULL};
    struct builder *builder = node->builder;
    const int mode = ov_choice(node, "pad_mode", modes);
    if (mode == SYMMETRIC)
        return pad_symmetrically(node);
    struct value *begins = build_int_vector(builder, node->inputs[1]);
    node->inputs[1] = BUILD_JOINED(builder, 0, begins, build_int_vector(builder, node->inputs[2]));
    node->inputs[2] = node->inputs[3];
    node->input_count = mode == CONSTANT && node->inputs[2] ? 3 : 2;
    return ov_import_with(node, &(restride_attr)TEXT_ATTR("mode", modes[mode]), 1);
}

static restride_status import_shuffle_channels(struct ov_node *node)
{
    struct builder *builder = node->builder;
    struct value *x = node->inputs[0];
    const int64_t groups = ov_int(node, "group", 1);
    int rank;
    int axis;
    TRY(ov_rank(node, 0, &rank));
    TRY(ov_axis(node, 1, rank, &axis));
    if (groups < 1)
        return INVALID_MODEL("group is %" PRId64 ", but must be positive", groups);
    int64_t order[RESTRIDE_MAX_RANK + 1];
    for (int i = 0; i <= rank; i++)
        order[i] = i + (i == axis) - (i == axis + 1);
    struct value *outer = build_dims(builder, x, 0, axis);
    struct value *count = build_int(builder, groups);
    struct value *members = BUILD(builder, OP_DIV, build_size(builder, x, axis), count);
    struct value *shape = BUILD_JOINED(builder, 0, outer, count, members, build_dims(builder, x, axis + 1, rank));
    struct value *swapped = build_transpose(builder, build_reshape(builder, x, shape), order, (size_t)rank + 1);
    return ov_result(node, build_reshape(builder, swapped, BUILD(builder, OP_SHAPE, x)));
}

/* DepthToSpace and SpaceToDepth split a tensor into the same factors, and group them in two ways. The factors are
 * numbered as in space: the batch, the channels, and then each spatial axis followed by its place in a block. */
struct blocks {
    int spatial_rank, factor_count;
    struct value *side;
    struct value *factors[RESTRIDE_MAX_RANK];
    int64_t depth_order[RESTRIDE_MAX_RANK]; /* the factors as they lie in depth */
};

static restride_status read_blocks(struct ov_node *node, struct blocks *blocks)
{
    const bool is_depth_first = OV_CHOICE(node, "mode", "blocks_first", "depth_first");
    const int64_t side = ov_int(node, "block_size", 1);
    int rank;
    TRY(ov_rank(node, 0, &rank));
    const int spatial_rank = rank - 2;
    if (side < 1 || spatial_rank < 1 || 2 + 2 * spatial_rank > RESTRIDE_MAX_RANK)
        return INVALID_MODEL("blocks of size %" PRId64 " do not suit an input of rank %d", side, rank);
    *blocks = (struct blocks){spatial_rank, 2 + 2 * spatial_rank, build_int(node->builder, side)};
    blocks->factors[0] = build_size(node->builder, node->inputs[0], 0);
    blocks->depth_order[is_depth_first ? 1 : 1 + spatial_rank] = 1;
    for (int i = 0; i < spatial_rank; i++) {
        blocks->factors[3 + 2 * i] = blocks->side;
        blocks->depth_order[1 + is_depth_first + i] = 3 + 2 * i;
        blocks->depth_order[2 + spatial_rank + i] = 2 + 2 * i;
    }
    return node->builder->status;
}

static struct value *regrouped(struct ov_node *node, struct value *const *factors, const int64_t *order, size_t count,
                               struct value *const *dims)
{
    struct builder *builder = node->builder;
    struct value *split = build_reshape(builder, node->inputs[0], build_concat(builder, 0, factors, count));
    struct value *moved = build_transpose(builder, split, order, count);
    return build_reshape(builder, moved, build_concat(builder, 0, dims, count / 2 + 1));
}

static restride_status import_depth_to_space(struct ov_node *node)
{
    struct builder *builder = node->builder;
    struct blocks blocks;
    TRY(read_blocks(node, &blocks));
    struct value *dims[RESTRIDE_MAX_RANK] = {blocks.factors[0], build_size(builder, node->inputs[0], 1)};
    for (int i = 0; i < blocks.spatial_rank; i++) {
        blocks.factors[2 + 2 * i] = build_size(builder, node->inputs[0], 2 + i);
        dims[1] = BUILD(builder, OP_DIV, dims[1], blocks.side);
        dims[2 + i] = BUILD(builder, OP_MUL, blocks.factors[2 + 2 * i], blocks.side);
    }
    blocks.factors[1] = dims[1];
    struct value *in_depth[RESTRIDE_MAX_RANK];
    int64_t order[RESTRIDE_MAX_RANK];
    for (int i = 0; i < blocks.factor_count; i++) {
        in_depth[i] = blocks.factors[blocks.depth_order[i]];
        order[blocks.depth_order[i]] = i;
    }
    return ov_result(node, regrouped(node, in_depth, order, (size_t)blocks.factor_count, dims));
}

static restride_status import_space_to_depth(struct ov_node *node)
{
    struct builder *builder = node->builder;
    struct blocks blocks;
    TRY(read_blocks(node, &blocks));
    blocks.factors[1] = build_size(builder, node->inputs[0], 1);
    struct value *dims[RESTRIDE_MAX_RANK] = {blocks.factors[0], blocks.factors[1]};
    for (int i = 0; i < blocks.spatial_rank; i++) {
        dims[1] = BUILD(builder, OP_MUL, dims[1], blocks.side);
        dims[2 + i] = BUILD(builder, OP_DIV, build_size(builder, node->inputs[0], 2 + i), blocks.side);
        blocks.factors[2 + 2 * i] = dims[2 + i];
    }
    return ov_result(node, regrouped(node, blocks.factors, blocks.depth_order, (size_t)blocks.factor_count, dims));
}

const struct ov_op ov_movement_ops[] = {
    {"Concat", import_concat, 1, ANY_COUNT, OP_CONCAT},
    {"DepthToSpace", import_depth_to_space, 1, 1},
    {"Pad", import_pad, 3, 4, OP_PAD},
    {"ShuffleChannels", import_shuffle_channels, 1, 1},
    {"SpaceToDepth", import_space_to_depth, 1, 1},
    {"Transpose", import_transpose, 2, 2},
    {NULL},
};
