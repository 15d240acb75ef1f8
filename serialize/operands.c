#include "serialize/operands.h"

#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"

int64_t list_length(const struct value *value)
{
    return shape_is_static(&value->tensor.shape) ? shape_count(&value->tensor.shape) : -1;
}

const struct value *given_input(const struct node *node, size_t index)
{
    const struct value *input = node_input(node, index);
    return input && list_length(input) != 0 ? input : NULL;
}

bool read_known_ints(const struct value *value, struct known_ints *ints)
{
    if (!value->constant || !value->tensor.data || list_length(value) > MAX_SYMBOLIC_ELEMENTS)
        return false;
    ints->count = (size_t)list_length(value);
    for (size_t i = 0; i < ints->count; i++)
        ints->items[i] = element_get_int(value->tensor.type, value->tensor.data, (int64_t)i);
    return true;
}

bool read_known_scalar(const struct value *value, double *scalar)
{
    if (!value->constant || !value->tensor.data || list_length(value) != 1)
        return false;
    *scalar = element_get_double(value->tensor.type, value->tensor.data, 0);
    return true;
}

static void spell_out_pads(const struct node *node, struct windows *windows)
{
    const restride_shape *input = &node->inputs[0]->tensor.shape;
    const restride_shape *output = &node->outputs[0]->tensor.shape;
    if (input->rank < 0 || output->rank < 0)
        return;
    /* With a stride of 1 the pads are the same for every size. */
    restride_shape sizes = *input;
    restride_shape output_sizes = *output;
    for (int axis = 0; axis < windows->rank; axis++) {
        if (windows->strides[axis] == 1)
            sizes.dims[2 + axis] = output_sizes.dims[2 + axis] = 1;
        if (windows->kernel[axis] < 0 || sizes.dims[2 + axis] < 0 || output_sizes.dims[2 + axis] < 0)
            return;
    }
    for (int axis = 0; axis < windows->rank; axis++) {
        const struct window_axis window =
            window_axis_of(node->attrs, &sizes, &output_sizes, axis, windows->kernel[axis]);
        windows->pads_begin[axis] = window.pad_begin;
        windows->pads_end[axis] = window.pad_end;
    }
    windows->auto_pad = AUTO_PAD_NOTSET;
}

static bool is_in_range(const restride_attr *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->ints[i] < 0 || list->ints[i] > INT32_MAX)
            return false;
    return true;
}

bool read_windows(const struct node *node, struct windows *windows)
{
    const restride_attr *kernel = attr_list_or_empty(node->attrs, "kernel_shape");
    const restride_attr *pads = attr_named(node->attrs, "pads");
    const struct value *weights = node_input(node, 1);
    const bool weights_tell = weights && rank_of(weights) >= 0;
    *windows = (struct windows){.auto_pad = (enum auto_pad)attr_int(node->attrs, "auto_pad")};
    windows->rank = kernel->count ? (int)kernel->count : rank_of(weights_tell ? weights : node->inputs[0]) - 2;
    if (windows->rank < 1 || windows->rank > RESTRIDE_MAX_RANK - 2)
        return false;
    for (size_t i = 0; i < node->attrs.count; i++)
        if (node->attrs.items[i].kind == RESTRIDE_ATTR_INTS && !is_in_range(&node->attrs.items[i]))
            return false;
    for (size_t axis = 0; axis < (size_t)windows->rank; axis++) {
        windows->kernel[axis] = attr_item_or(kernel, axis, weights_tell ? weights->tensor.shape.dims[2 + axis] : -1);
        windows->strides[axis] = attr_item_or(attr_named(node->attrs, "strides"), axis, 1);
        windows->dilations[axis] = attr_item_or(attr_named(node->attrs, "dilations"), axis, 1);
        if (windows->auto_pad == AUTO_PAD_NOTSET) {
            windows->pads_begin[axis] = attr_item_or(pads, axis, 0);
            windows->pads_end[axis] = attr_item_or(pads, axis + (size_t)windows->rank, 0);
        }
    }
    if (windows->auto_pad == AUTO_PAD_VALID)
        windows->auto_pad = AUTO_PAD_NOTSET;
    if (windows->auto_pad != AUTO_PAD_NOTSET && node->op != OP_CONV_TRANSPOSE)
        spell_out_pads(node, windows);
    return true;
}
