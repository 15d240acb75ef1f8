/* Operators that put windows back into an image, or pool its regions. */
#include "frontend/onnx/node.h"

#include "ir/ops/window_rule.h"

enum { HALF_PIXEL_REGIONS_OPSET = 16 };

static restride_status import_roi_align(struct onnx_node *node)
{
    if (node->importer->opset >= HALF_PIXEL_REGIONS_OPSET)
        return import_directly(node);
    return import_with_attrs(node, &(restride_attr)TEXT_ATTR("coordinate_transformation_mode", "output_half_pixel"), 1);
}

/* An absent list has `least` for each item. */
static restride_status take_list(struct onnx_node *node, const char *name, int count, int64_t least, int64_t *items)
{
    restride_attr list = {.name = name};
    take_attr(node, name, RESTRIDE_ATTR_INTS, &list);
    TRY(node->builder->status);
    TRY(check_window_list(&list, count, least));
    for (int i = 0; i < count; i++)
        items[i] = attr_item_or(&list, (size_t)i, least);
    return RESTRIDE_OK;
}

static struct value *flattened(struct builder *builder, struct value *x)
{
    return build_reshape(builder, x, build_int(builder, -1));
}

static struct value *zeros_like(struct builder *builder, const struct value *like, struct value *shape)
{
    return BUILD(builder, OP_EXPAND, build_scalar_like(builder, like, 0), shape);
}

static restride_status import_max_unpool(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct value *x = node->inputs[0];
    TRY(require_input_rank(node, 0, 3, RESTRIDE_MAX_RANK));
    const int rank = x->tensor.shape.rank;
    int64_t growth[RESTRIDE_MAX_RANK] = {0};
    int64_t strides[RESTRIDE_MAX_RANK] = {1, 1};
    int64_t pads[2 * RESTRIDE_MAX_RANK];
    TRY(take_list(node, "kernel_shape", rank - 2, 1, growth + 2));
    TRY(take_list(node, "strides", rank - 2, 1, strides + 2));
    TRY(take_list(node, "pads", 2 * (rank - 2), 0, pads));
    for (int axis = 2; axis < rank; axis++)
        growth[axis] -= strides[axis] + pads[axis - 2] + pads[rank + axis - 4];
    struct value *shape = input_or_null(node, 2);
    if (!shape) {
        shape = BUILD(builder, OP_SHAPE, x);
        shape = BUILD(builder, OP_MUL, shape, build_ints(builder, strides, (size_t)rank));
        shape = BUILD(builder, OP_ADD, shape, build_ints(builder, growth, (size_t)rank));
    }
    struct value *zeros = zeros_like(builder, x, BUILD(builder, OP_REDUCE_PROD, shape));
    struct value *indices = flattened(builder, node->inputs[1]);
    struct value *filled = BUILD(builder, OP_SCATTER_ELEMENTS, zeros, indices, flattened(builder, x));
    return set_result(node, build_reshape(builder, filled, shape));
}

struct blocks {
    int axes;
    int64_t dilations[RESTRIDE_MAX_RANK], strides[RESTRIDE_MAX_RANK], pads[2 * RESTRIDE_MAX_RANK];
    struct value *padded; /* the image's sizes */
    struct value *kernel;
};

/* The offsets in the padded image of a grid with these counts and steps, in row-major order. */
static struct value *grid_offsets(struct builder *builder, const struct blocks *blocks, struct value *counts,
                                  const int64_t *steps)
{
    struct value *offsets = build_scalar(builder, RESTRIDE_INT64, 0);
    for (int axis = 0; axis < blocks->axes; axis++) {
        offsets = build_trailing_axes(builder, offsets, 1);
        offsets = BUILD(builder, OP_MUL, offsets, build_slice(builder, blocks->padded, 0, axis, axis + 1, 1));
        struct value *along = build_iota(builder, build_slice(builder, counts, 0, axis, axis + 1, 1));
        offsets = BUILD(builder, OP_ADD, offsets, build_scaled(builder, along, (double)steps[axis]));
    }
    return flattened(builder, offsets);
}

/* Gives [taps, blocks]. */
static struct value *tap_offsets(struct builder *builder, const struct blocks *blocks)
{
    struct value *one = build_int(builder, 1);
    struct value *reach = BUILD(builder, OP_SUB, blocks->kernel, one);
    reach = BUILD(builder, OP_MUL, reach, build_ints(builder, blocks->dilations, (size_t)blocks->axes));
    struct value *strides = build_ints(builder, blocks->strides, (size_t)blocks->axes);
    struct value *room = BUILD(builder, OP_SUB, BUILD(builder, OP_SUB, blocks->padded, reach), one);
    struct value *counts = BUILD(builder, OP_DIV, BUILD(builder, OP_ADD, room, strides), strides);
    struct value *taps =
        build_trailing_axes(builder, grid_offsets(builder, blocks, blocks->kernel, blocks->dilations), 1);
    return BUILD(builder, OP_ADD, taps, grid_offsets(builder, blocks, counts, blocks->strides));
}

static restride_status read_blocks(struct onnx_node *node, struct blocks *blocks)
{
    struct builder *builder = node->builder;
    TRY(require_input_rank(node, 0, 3, 3));
    TRY(require_input_rank(node, 1, 1, 1));
    const int64_t axes = node->inputs[1]->tensor.shape.dims[0];
    if (axes < 1 || axes > MAX_SPATIAL_RANK)
        return UNSUPPORTED("image_shape must be known to have from 1 to %d items", MAX_SPATIAL_RANK);
    blocks->axes = (int)axes;
    TRY(take_list(node, "dilations", blocks->axes, 1, blocks->dilations));
    TRY(take_list(node, "strides", blocks->axes, 1, blocks->strides));
    TRY(take_list(node, "pads", 2 * blocks->axes, 0, blocks->pads));
    blocks->kernel = node->inputs[2];
    blocks->padded = node->inputs[1];
    for (int side = 0; side < 2; side++)
        blocks->padded =
            BUILD(builder, OP_ADD, blocks->padded, build_ints(builder, blocks->pads + side * axes, (size_t)axes));
    return builder->status;
}

static restride_status import_col2im(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct blocks blocks;
    TRY(read_blocks(node, &blocks));
    struct value *x = widened(builder, node->inputs[0]);
    struct value *offsets = tap_offsets(builder, &blocks);
    struct value *channels = build_size(builder, x, 1);
    channels = BUILD(builder, OP_DIV, channels, build_size(builder, offsets, 0));
    struct value *planes = BUILD_JOINED(builder, 0, build_size(builder, x, 0), channels);
    struct value *listed = BUILD_JOINED(builder, 0, planes, build_volume(builder, offsets, 0, 2));
    struct value *indices = BUILD(builder, OP_EXPAND, flattened(builder, offsets), listed);
    struct value *terms = build_reshape(builder, x, listed);
    struct value *zeros =
        zeros_like(builder, x, BUILD_JOINED(builder, 0, planes, BUILD(builder, OP_REDUCE_PROD, blocks.padded)));
    struct value *image =
        build_op(builder, &(struct node_spec){.op = OP_SCATTER_ELEMENTS,
                                              SPEC_INPUTS(zeros, indices, terms),
                                              SPEC_ATTRS(INT_ATTR("axis", 2), TEXT_ATTR("reduction", "add"))});
    image = build_reshape(builder, image, BUILD_JOINED(builder, 0, planes, blocks.padded));
    for (int axis = 0; axis < blocks.axes; axis++) {
        const int64_t after = blocks.pads[blocks.axes + axis];
        if (blocks.pads[axis] || after)
            image = build_slice(builder, image, 2 + axis, blocks.pads[axis], after ? -after : FAR_AFTER, 1);
    }
    return set_narrowed_result(node, image);
}

const struct onnx_op onnx_regions_ops[] = {
    {"RoiAlign", import_roi_align, OP_ROI_ALIGN},
    {"MaxUnpool", import_max_unpool, OP_SCATTER_ELEMENTS, 2, 3},
    {"Col2Im", import_col2im, OP_SCATTER_ELEMENTS, 3, 3},
    {NULL},
};
