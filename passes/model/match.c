#include "passes/model/match.h"

#include "base/sizes.h"
#include "ir/semantics/activation.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"

#include <math.h>

struct node *producer_if(const struct value *value, enum op op)
{
    return value && value->producer && value->producer->op == op ? value->producer : NULL;
}

struct node *private_producer_if(const struct value *value, enum op op)
{
    return is_private(value) ? producer_if(value, op) : NULL;
}

struct node *private_consumer_if(const struct value *value, enum op op)
{
    return is_private(value) && value->uses->node->op == op ? value->uses->node : NULL;
}

struct value *other_operand(const struct node *node, const struct value *value)
{
    return node ? node->inputs[node->inputs[0] == value] : NULL;
}

bool same_shape(const struct value *a, const struct value *b)
{
    return a && b && shape_of(a)->rank >= 0 && shape_equal(shape_of(a), shape_of(b));
}

bool is_single(const struct value *value)
{
    return value && shape_is_static(shape_of(value)) && shape_count(shape_of(value)) == 1;
}

bool match_scalar(const struct value *value, double *scalar)
{
    if (!is_constant(value) || !value->tensor.data || shape_count(shape_of(value)) != 1)
        return false;
    *scalar = element_get_double(value->tensor.type, value->tensor.data, 0);
    return true;
}

bool is_scalar_equal_to(const struct value *value, double scalar)
{
    double found;
    return match_scalar(value, &found) && found == scalar;
}

struct value *operand_beside_scalar(const struct node *node, double *scalar)
{
    for (size_t side = 0; node && side < 2; side++)
        if (match_scalar(node->inputs[1 - side], scalar))
            return node->inputs[side];
    return NULL;
}

struct value *match_scaling(const struct node *node, double *factor)
{
    if (!node || (node->op != OP_MUL && node->op != OP_DIV))
        return NULL;
    struct value *operand = operand_beside_scalar(node, factor);
    if (!is_float32(operand) || !same_shape(operand, node->outputs[0]))
        return NULL;
    if (node->op == OP_DIV) {
        if (operand != node->inputs[0] || *factor == 0)
            return NULL;
        *factor = 1 / *factor;
    }
    return isfinite(*factor) ? operand : NULL;
}

bool match_ints(const struct value *value, struct int_list *list)
{
    if (!is_constant(value) || !value->tensor.data || !type_is_signed_integer(value->tensor.type))
        return false;
    list->count = (size_t)shape_count(shape_of(value));
    if (list->count > COUNT_OF(list->items))
        return false;
    for (size_t i = 0; i < list->count; i++)
        list->items[i] = element_get_int(value->tensor.type, value->tensor.data, (int64_t)i);
    return true;
}

bool match_axes(const struct value *value, int rank, struct int_list *axes)
{
    if (rank < 0 || !match_ints(value, axes))
        return false;
    for (size_t i = 0; i < axes->count; i++) {
        if (axes->items[i] < -rank || axes->items[i] >= rank)
            return false;
        axes->items[i] += axes->items[i] < 0 ? rank : 0;
    }
    return true;
}

bool match_reduced_axes(const struct node *node, unsigned *axes)
{
    if (!node || !op_has(node->op, TRAIT_REDUCES))
        return false;
    const int rank = shape_of(node->inputs[0])->rank;
    struct int_list listed = {0};
    if (rank < 0 || (node_input(node, 1) && !match_axes(node->inputs[1], rank, &listed)))
        return false;
    *axes = listed.count || attr_int(node->attrs, "noop_with_empty_axes") ? 0 : (1U << rank) - 1;
    for (size_t i = 0; i < listed.count; i++)
        *axes |= 1U << listed.items[i];
    return true;
}

bool match_slice_along(const struct node *node, int axis, int64_t *first)
{
    struct int_list starts;
    struct int_list axes;
    if (!node || node->op != OP_SLICE || !match_ints(node_input(node, 1), &starts) ||
        !match_axes(node_input(node, 3), shape_of(node->inputs[0])->rank, &axes) || axes.count != 1 ||
        starts.count != 1 || axes.items[0] != axis || (node_input(node, 4) && !is_scalar_equal_to(node->inputs[4], 1)))
        return false;
    const int64_t size = shape_of(node->inputs[0])->dims[axis];
    if (size >= 0)
        *first = clamp_i64(starts.items[0] < 0 ? starts.items[0] + size : starts.items[0], 0, size);
    return size >= 0;
}

bool match_pads(const struct node *pad, struct int_list *pads)
{
    struct int_list listed;
    if (!pad || !match_ints(node_input(pad, 1), &listed))
        return false;
    const int rank = shape_of(pad->inputs[0])->rank;
    if (!node_input(pad, 3)) {
        *pads = listed;
        return (int)listed.count == 2 * rank;
    }
    struct int_list axes;
    if (!match_axes(pad->inputs[3], rank, &axes) || listed.count != 2 * axes.count)
        return false;
    *pads = (struct int_list){.count = 2 * (size_t)rank};
    for (size_t i = 0; i < axes.count; i++) {
        pads->items[axes.items[i]] = listed.items[i];
        pads->items[rank + axes.items[i]] = listed.items[axes.count + i];
    }
    return true;
}

bool is_constant_along(const struct value *value, const restride_shape *shape, int axis)
{
    if (!is_constant(value) || shape_of(value)->rank > shape->rank)
        return false;
    const int missing = shape->rank - shape_of(value)->rank;
    for (int i = missing; i < shape->rank; i++) {
        const int64_t dim = shape_of(value)->dims[i - missing];
        if (dim != 1 && (i != axis || dim != shape->dims[i]))
            return false;
    }
    return true;
}

double constant_along(const struct value *value, int64_t index)
{
    const bool is_scalar = shape_count(shape_of(value)) == 1;
    return element_get_double(value->tensor.type, value->tensor.data, is_scalar ? 0 : index);
}

bool has_residual(const struct node *node)
{
    return node && node_input(node, 3);
}

bool has_activation(const struct node *node)
{
    return node && attr_int_or(node->attrs, "activation", ACTIVATION_NONE) != ACTIVATION_NONE;
}
