#include "serialize/openvino/write_ops.h"

#include "base/sizes.h"
#include "ir/tensor/shape.h"

struct port *write_directly(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct port **inputs = exporter_array(&net->exporter, node->input_count, sizeof *inputs);
    if (!inputs)
        return &net->nowhere;
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = net_operand(net, i);
    return net_add(net, kind, inputs, node->input_count, 1);
}

static struct port *broadcast_with(struct port *port, const restride_shape *other)
{
    const restride_shape own = port->shape;
    with_rank(port, own.rank < 0 || other->rank < 0 ? -1 : (int)max_i64(own.rank, other->rank));
    for (int back = 1; back <= port->shape.rank; back++) {
        const int64_t a = back <= own.rank ? own.dims[own.rank - back] : 1;
        const int64_t b = back <= other->rank ? other->dims[other->rank - back] : 1;
        port->shape.dims[port->shape.rank - back] = a == 1 || (a < 0 && b != 1) ? b : a;
    }
    return port;
}

struct port *layer_binary(struct net *net, const char *type, struct port *a, struct port *b)
{
    return broadcast_with(LAYER(net, type, 1, NUMPY_BROADCAST, a, b), &b->shape);
}

struct port *layer_comparison(struct net *net, const char *type, struct port *a, struct port *b)
{
    return with_type(layer_binary(net, type, a, b), RESTRIDE_BOOL);
}

struct port *layer_select(struct net *net, struct port *condition, struct port *yes, struct port *no)
{
    struct port *chosen = with_type(LAYER(net, "Select", 1, NUMPY_BROADCAST, condition, yes, no), yes->type);
    return broadcast_with(broadcast_with(chosen, &yes->shape), &no->shape);
}

struct port *layer_convert(struct net *net, struct port *x, restride_type type)
{
    return x->type == type ? x : net_convert(net, x, type);
}

struct port *layer_reshape(struct net *net, struct port *x, struct port *target, bool copies_zeros)
{
    const char *data = DATA(net, "special_zero=\"%s\"", net_flag_text(copies_zeros));
    const bool has_length = target->shape.rank == 1 && target->shape.dims[0] >= 0;
    return with_rank(LAYER(net, "Reshape", 1, data, x, target),
                     has_length ? (int)min_i64(target->shape.dims[0], INT32_MAX) : -1);
}

struct port *layer_as_scalar(struct net *net, struct port *x)
{
    return x->shape.rank == 0 ? x : layer_reshape(net, x, net_ints(net, NULL, 0), false);
}

static struct port *as_list(struct port *port, int64_t length)
{
    return with_shape(port, &(restride_shape){1, {length}});
}

struct port *layer_concat(struct net *net, struct port *first, struct port *second)
{
    const bool is_known = shape_is_static(&first->shape) && shape_is_static(&second->shape);
    return as_list(LAYER(net, "Concat", 1, "axis=\"0\"", first, second),
                   is_known ? shape_count(&first->shape) + shape_count(&second->shape) : -1);
}

struct port *layer_gather(struct net *net, struct port *x, struct port *indices, int64_t axis)
{
    struct port *picked = LAYER(net, "Gather", 8, "batch_dims=\"0\"", x, indices, net_int(net, axis));
    if (x->shape.rank == 1)
        return with_shape(picked, &indices->shape);
    if (indices->shape.rank != 1 || axis < 0 || axis >= x->shape.rank)
        return with_rank(picked, -1);
    picked->shape.dims[axis] = indices->shape.dims[0];
    return picked;
}

struct port *layer_range(struct net *net, struct port *start, struct port *end)
{
    return as_list(LAYER(net, "Range", 4, "output_type=\"i64\"", start, end, net_int(net, 1)), -1);
}

struct port *layer_shape(struct net *net, struct port *x)
{
    return as_list(with_type(LAYER(net, "ShapeOf", 3, "output_type=\"i64\"", x), RESTRIDE_INT64), x->shape.rank);
}

static int64_t position_in(int64_t index, int64_t length)
{
    return clamp_i64(index < 0 ? index + length : index, 0, length);
}

struct port *layer_sublist(struct net *net, struct port *list, int64_t start, int64_t end)
{
    const int64_t length = list->shape.rank == 1 ? list->shape.dims[0] : -1;
    if (start == 0 && (end == INT64_MAX || (length >= 0 && end >= length)))
        return list;
    struct port *part = LAYER(net, "Slice", 8, NULL, list, INTS(net, start), INTS(net, end), INTS(net, 1));
    return as_list(part, length < 0 ? -1 : max_i64(0, position_in(end, length) - position_in(start, length)));
}

struct port *layer_product(struct net *net, struct port *shape, int64_t start, int64_t end)
{
    struct port *dims = layer_sublist(net, shape, start, end);
    return with_shape(LAYER(net, "ReduceProd", 1, "keep_dims=\"true\"", dims, INTS(net, 0)), &(restride_shape){1, {1}});
}

struct port *layer_dim(struct net *net, struct port *x, int64_t axis)
{
    const int64_t from_front = axis < 0 ? axis + x->shape.rank : axis;
    if (from_front >= 0 && from_front < x->shape.rank && x->shape.dims[from_front] >= 0)
        return net_int(net, x->shape.dims[from_front]);
    struct port *shape = layer_shape(net, x);
    return layer_gather(net, shape, net_int(net, axis), 0);
}

struct port *layer_rank(struct net *net, struct port *x)
{
    return x->shape.rank >= 0 ? net_int(net, x->shape.rank) : layer_dim(net, layer_shape(net, x), 0);
}

struct port *layer_framed(struct net *net, const struct value *value, int before, int after)
{
    const restride_shape *own = &value->tensor.shape;
    if (!before && !after)
        return net_value(net, value);
    if (before + own->rank + after > RESTRIDE_MAX_RANK)
        return net_refuse(net, "the rank of an input is too high");
    int64_t axes[RESTRIDE_MAX_RANK];
    for (int i = 0; i < before + after; i++)
        axes[i] = i < before ? i : i - before - after;
    restride_shape framed = {own->rank < 0 ? -1 : before + own->rank + after};
    for (int axis = 0; axis < framed.rank; axis++)
        framed.dims[axis] = axis < before || axis >= before + own->rank ? 1 : own->dims[axis - before];
    if (value->constant)
        return net_reshaped_constant(net, value, &framed);
    return with_shape(
        LAYER(net, "Unsqueeze", 1, NULL, net_value(net, value), net_ints(net, axes, (size_t)before + (size_t)after)),
        &framed);
}

bool has_one_element(const struct value *value)
{
    return shape_is_static(&value->tensor.shape) && shape_count(&value->tensor.shape) == 1;
}

struct port *layer_along_axis(struct net *net, struct value *parameter, int after)
{
    const bool is_vector = !has_one_element(parameter) && rank_of(parameter) == 1;
    if (!parameter->constant || (!is_vector && !has_one_element(parameter)))
        return has_one_element(parameter) ? layer_as_scalar(net, net_value(net, parameter))
                                          : layer_framed(net, parameter, 0, is_vector ? after : 0);
    restride_shape shape = {is_vector ? 1 + (after > 0 ? after : 0) : 0};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis ? 1 : parameter->tensor.shape.dims[0];
    /* A constant of the writer's own is never compressed. In float16, the scales of biases would lose most digits. */
    if (!exporter_check(&net->exporter, value_load(parameter)))
        return &net->nowhere;
    return net_constant(net, parameter->tensor.type, &shape, parameter->tensor.data);
}
