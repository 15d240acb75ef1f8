#include "ir/ops/window_rule.h"

#include "base/sizes.h"

const char *const auto_pad_names[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL};

restride_status check_window_list(const restride_attr *list, int count, int64_t least)
{
    if (list->count && list->count != (size_t)count)
        return INVALID_MODEL("%s has %zu items, but the input's rank calls for %d", list->name, list->count, count);
    /* The upper limit keeps products of two items from overflowing. */
    for (size_t i = 0; i < list->count; i++)
        if (list->ints[i] < least || list->ints[i] > INT32_MAX)
            return INVALID_MODEL("%s has the item %" PRId64 ", but each must be from %" PRId64 " to %d", list->name,
                                 list->ints[i], least, INT32_MAX);
    return RESTRIDE_OK;
}

restride_status window_rule_of(const struct op_call *call, struct window_rule *rule)
{
    TRY(require_rank(call->inputs[0], 3, "the input"));
    *rule = (struct window_rule){
        .spatial_rank = call->inputs[0]->shape.rank - 2,
        .auto_pad = (enum auto_pad)attr_int(call->attrs, "auto_pad"),
        .ceil_mode = attr_int_or(call->attrs, "ceil_mode", 0) != 0,
        .kernel_shape = attr_list_or_empty(call->attrs, "kernel_shape"),
        .strides = attr_named(call->attrs, "strides"),
        .dilations = attr_named(call->attrs, "dilations"),
        .pads = attr_named(call->attrs, "pads"),
    };
    TRY(check_window_list(rule->kernel_shape, rule->spatial_rank, 1));
    TRY(check_window_list(rule->strides, rule->spatial_rank, 1));
    TRY(check_window_list(rule->dilations, rule->spatial_rank, 1));
    return check_window_list(rule->pads, 2 * rule->spatial_rank, 0);
}

int64_t window_reach(struct dim_table *table, const struct window_rule *rule, int axis, int64_t kernel)
{
    const int64_t dilation = attr_item_or(rule->dilations, (size_t)axis, 1);
    return dim_add(table, dim_mul(table, kernel, dilation), 1 - dilation);
}

static int64_t declared_pad(const struct window_rule *rule, int index)
{
    return rule->auto_pad == AUTO_PAD_NOTSET ? attr_item_or(rule->pads, (size_t)index, 0) : 0;
}

int64_t window_padding(const struct window_rule *rule, int axis)
{
    return declared_pad(rule, axis) + declared_pad(rule, rule->spatial_rank + axis);
}

/* What ceil_mode adds before the division: it rounds up, unless the last window would start past the input. */
static int64_t ceil_allowance(const struct window_rule *rule, int axis, int64_t stride, int64_t reach)
{
    if (!rule->ceil_mode)
        return 0;
    return clamp_i64(reach - 1 - declared_pad(rule, rule->spatial_rank + axis), -1, stride - 1);
}

restride_status set_window_dims(const struct op_call *call, const struct window_rule *rule, const int64_t *kernel)
{
    struct dim_table *table = call->dims;
    for (int axis = 0; axis < rule->spatial_rank; axis++) {
        const int64_t input = call->inputs[0]->shape.dims[2 + axis];
        const int64_t stride = attr_item_or(rule->strides, (size_t)axis, 1);
        int64_t *output = &call->outputs[0]->shape.dims[2 + axis];
        if (rule->auto_pad == AUTO_PAD_SAME_UPPER || rule->auto_pad == AUTO_PAD_SAME_LOWER) {
            *output = dim_ceil_div(table, input, stride);
            continue;
        }
        const int64_t reach = window_reach(table, rule, axis, kernel[axis]);
        const int64_t padding = window_padding(rule, axis);
        const int64_t slack = dim_sub(table, padding + stride + ceil_allowance(rule, axis, stride, reach), reach);
        *output = dim_floor_div(table, dim_add(table, input, slack), stride);
        if (dim_is_integer(*output) && dim_is_integer(input) && *output < (input ? 1 : 0))
            return INVALID_MODEL("the window spans %" PRId64 ", but axis %d of the input has only %" PRId64
                                 " with its padding",
                                 reach, 2 + axis, input + padding);
    }
    return RESTRIDE_OK;
}
