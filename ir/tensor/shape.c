#include "ir/tensor/shape.h"

#include "base/sizes.h"
#include "ir/tensor/element.h"

#include <inttypes.h>
#include <stdio.h>

bool shape_is_static(const restride_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < 0)
            return false;
    return shape->rank >= 0;
}

bool shape_equal(const restride_shape *a, const restride_shape *b)
{
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dims[axis] != b->dims[axis])
            return false;
    return true;
}

int64_t shape_product(const restride_shape *shape, int first, int end)
{
    int64_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= shape->dims[axis];
    return product;
}

int64_t shape_count(const restride_shape *shape)
{
    return shape_product(shape, 0, shape->rank);
}

restride_status shape_bytes(const restride_shape *shape, restride_type type, size_t *bytes)
{
    if (shape->rank > RESTRIDE_MAX_RANK)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "rank %d is past the limit of %d", shape->rank, RESTRIDE_MAX_RANK);
    if (!shape_is_static(shape))
        return INVALID_ARGUMENT("the shape %s has a negative or unknown dim", shape_text(shape).chars);

    /* A dim of 0 must not hide an overflow among the others, whose products serve as strides. */
    int64_t bits = max_i64(1, (int64_t)type_bits(type));
    bool empty = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        empty |= shape->dims[axis] == 0;
        if (!checked_mul(bits, max_i64(1, shape->dims[axis]), &bits) || bits > 8 * MAX_TENSOR_BYTES)
            return FAIL(RESTRIDE_LIMIT_EXCEEDED, "a %s tensor of shape %s is too large", type_name(type),
                        shape_text(shape).chars);
    }
    *bytes = empty ? 0 : (size_t)ceil_div(bits, 8);
    return RESTRIDE_OK;
}

bool shape_next_index(const restride_shape *shape, int64_t *index)
{
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (++index[axis] < shape->dims[axis])
            return true;
        index[axis] = 0;
    }
    return false;
}

struct shape_text shape_text(const restride_shape *shape)
{
    if (shape->rank < 0 || shape->rank > RESTRIDE_MAX_RANK)
        return (struct shape_text){"[...]"};
    struct shape_text text = {"["};
    size_t length = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (axis)
            text.chars[length++] = ',';
        if (shape->dims[axis] < 0)
            text.chars[length++] = '?';
        else
            length += (size_t)snprintf(text.chars + length, sizeof text.chars - length, "%" PRId64, shape->dims[axis]);
    }
    text.chars[length] = ']';
    return text;
}
