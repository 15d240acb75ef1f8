#include "ir/tensor/desc.h"

#include "base/sizes.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"

#include <stdlib.h>

const char *layout_name(restride_layout layout)
{
    static const char *const names[] = {"auto", "planar", "channels-last", "blocked8", "blocked16"};
    return (size_t)layout < COUNT_OF(names) ? names[layout] : NULL;
}

int layout_block(restride_layout layout)
{
    if (layout == RESTRIDE_LAYOUT_BLOCKED8)
        return 8;
    return layout == RESTRIDE_LAYOUT_BLOCKED16 ? 16 : 0;
}

/* The axis at a position in memory order, counted from the outermost. */
static int axis_at(restride_layout layout, int rank, int position)
{
    if (layout != RESTRIDE_LAYOUT_CHANNELS_LAST || position == 0)
        return position;
    return position == rank - 1 ? 1 : position + 1;
}

/* How many steps of its stride an axis has. */
static int64_t extent_of(const restride_desc *desc, int axis)
{
    const int64_t size = desc->shape.dims[axis];
    return axis == 1 && desc->block ? ceil_div(size + desc->first_lane, desc->block) : size;
}

restride_desc desc_dense(restride_type type, const restride_shape *shape, restride_layout layout)
{
    if (shape->rank < 3)
        layout = RESTRIDE_LAYOUT_PLANAR;
    restride_desc desc = {.type = type, .shape = *shape, .block = layout_block(layout)};
    int64_t stride = desc.block ? desc.block : 1;
    for (int position = shape->rank - 1; position >= 0; position--) {
        const int axis = axis_at(layout, shape->rank, position);
        desc.strides[axis] = stride;
        stride *= max_i64(1, extent_of(&desc, axis));
    }
    return desc;
}

restride_desc desc_in_order(restride_type type, const restride_shape *shape, const int8_t *order)
{
    restride_desc desc = {.type = type, .shape = *shape};
    int64_t stride = 1;
    for (int position = shape->rank - 1; position >= 0; position--) {
        desc.strides[order[position]] = stride;
        stride *= max_i64(1, shape->dims[order[position]]);
    }
    return desc;
}

int64_t desc_offset(const restride_desc *desc, const int64_t *index)
{
    int64_t offset = 0;
    for (int axis = 0; axis < desc->shape.rank; axis++) {
        if (axis == 1 && desc->block) {
            const int64_t channel = index[1] + desc->first_lane;
            offset += channel / desc->block * desc->strides[1] + channel % desc->block;
        } else {
            offset += index[axis] * desc->strides[axis];
        }
    }
    return offset;
}

size_t desc_bytes(const restride_desc *desc)
{
    return elements_bytes(desc->type, shape_count(&desc->shape));
}

size_t desc_span_bytes(const restride_desc *desc)
{
    if (shape_count(&desc->shape) == 0)
        return 0;
    int64_t span = desc->block ? desc->block : 1;
    for (int axis = 0; axis < desc->shape.rank; axis++)
        span += (extent_of(desc, axis) - 1) * llabs(desc->strides[axis]);
    return elements_bytes(desc->type, span);
}

bool desc_reblock(const restride_desc *desc, int block, restride_desc *reblocked)
{
    if (desc->block == block) {
        *reblocked = *desc;
        return true;
    }
    if (desc->shape.rank < 2 || desc->first_lane)
        return false;
    if (extent_of(desc, 1) > 1 && desc->strides[1] != (desc->block ? desc->block : 1))
        return false;
    *reblocked = *desc;
    reblocked->block = block;
    reblocked->strides[1] = block ? block : 1;
    return true;
}

bool desc_equal(const restride_desc *a, const restride_desc *b)
{
    restride_desc other;
    if (a->type != b->type || !shape_equal(&a->shape, &b->shape) || a->first_lane != b->first_lane ||
        !desc_reblock(b, a->block, &other))
        return false;
    for (int axis = 0; axis < a->shape.rank; axis++)
        if (extent_of(a, axis) > 1 && a->strides[axis] != other.strides[axis])
            return false;
    return true;
}

static bool stride_is_free(restride_layout layout, restride_spacing spacing, int rank, int axis)
{
    const bool channels_last = layout == RESTRIDE_LAYOUT_CHANNELS_LAST;
    switch (spacing) {
    case RESTRIDE_DENSE:
        return false;
    case RESTRIDE_CHANNEL_GAPS:
        return channels_last ? axis == 0 || axis == rank - 1 : axis < 2 && axis < rank - 1;
    case RESTRIDE_INNER_CONTIGUOUS:
        return layout_block(layout) || axis != (channels_last ? 1 : rank - 1);
    default:
        return true;
    }
}

bool desc_meets(const restride_desc *desc, restride_layout layout, restride_spacing spacing, restride_desc *conformed)
{
    const int rank = desc->shape.rank;
    if (rank < 3)
        layout = RESTRIDE_LAYOUT_PLANAR;
    restride_desc result;
    if (desc->first_lane || !desc_reblock(desc, layout_block(layout), &result))
        return false;

    int64_t expected = result.block ? result.block : 1;
    bool freedom_unused = false;
    for (int position = rank - 1; position >= 0; position--) {
        const int axis = axis_at(layout, rank, position);
        const int64_t extent = extent_of(&result, axis);
        const bool is_free = stride_is_free(layout, spacing, rank, axis) || freedom_unused;
        if (extent <= 1)
            result.strides[axis] = expected;
        else if (!is_free && result.strides[axis] != expected)
            return false;
        /* The pixel stride of channels-last data shows on its innermost spatial axis that is longer than 1. */
        freedom_unused = is_free && extent <= 1 && axis > 2;
        if (is_free && extent > 1 && layout == RESTRIDE_LAYOUT_CHANNELS_LAST && axis >= 2)
            for (int inner = axis + 1; inner < rank && result.shape.dims[inner] <= 1; inner++)
                result.strides[inner] = result.strides[axis];
        expected = result.strides[axis] * max_i64(1, extent);
    }
    if (conformed)
        *conformed = result;
    return true;
}

restride_layout desc_layout(const restride_desc *desc)
{
    if (desc->block)
        return desc->block == 8 ? RESTRIDE_LAYOUT_BLOCKED8 : RESTRIDE_LAYOUT_BLOCKED16;
    for (restride_spacing spacing = RESTRIDE_DENSE; spacing <= RESTRIDE_INNER_CONTIGUOUS; spacing++)
        for (restride_layout layout = RESTRIDE_LAYOUT_PLANAR; layout <= RESTRIDE_LAYOUT_CHANNELS_LAST; layout++)
            if (desc_meets(desc, layout, spacing, NULL))
                return layout;
    return RESTRIDE_LAYOUT_AUTO;
}
