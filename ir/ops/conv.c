/* Conv and ConvTranspose, at any spatial rank. */
#include "base/sizes.h"
#include "ir/ops/epilogue.h"
#include "ir/ops/window_rule.h"

#include <string.h>

static restride_status check_weights(const struct op_call *call, const struct window_rule *rule, int64_t group)
{
    const restride_shape *weights = &call->inputs[1]->shape;
    if (weights->rank != rule->spatial_rank + 2)
        return INVALID_MODEL("the weights have rank %d, but the input has rank %d", weights->rank,
                             rule->spatial_rank + 2);
    for (int axis = 0; axis < rule->spatial_rank; axis++) {
        const int64_t kernel = weights->dims[2 + axis];
        if (kernel == 0 || kernel > INT32_MAX)
            return INVALID_MODEL("the kernel of the weights %s is empty or too large", shape_text(weights).chars);
        if (dims_conflict(kernel, attr_item_or(rule->kernel_shape, (size_t)axis, kernel)))
            return INVALID_MODEL("kernel_shape disagrees with the weights %s", shape_text(weights).chars);
    }
    if (group < 1 || group > INT32_MAX)
        return INVALID_MODEL("group is %" PRId64 ", but must be from 1 to %d", group, INT32_MAX);
    if (dim_is_integer(weights->dims[0]) && weights->dims[0] % group)
        return INVALID_MODEL("axis 0 of the weights has %" PRId64 ", which %" PRId64 " groups do not divide",
                             weights->dims[0], group);
    return RESTRIDE_OK;
}

/* Checks the operands, and sets all of the output's shape but its spatial dims. */
static restride_status start_shape(const struct op_call *call, struct window_rule *rule)
{
    const int64_t group = attr_int(call->attrs, "group");
    TRY(window_rule_of(call, rule));
    TRY(check_weights(call, rule, group));
    const restride_shape *input = &call->inputs[0]->shape;
    const restride_shape *weights = &call->inputs[1]->shape;
    const int64_t all_groups = dim_mul(call->dims, weights->dims[1], group);
    if (all_groups == DIM_UNKNOWN)
        return INVALID_MODEL("the weights %s have too many channels", shape_text(weights).chars);
    const int64_t expected = call->op == OP_CONV ? all_groups : weights->dims[0];
    if (dims_conflict(input->dims[1], expected))
        return INVALID_MODEL("the input has %" PRId64 " channels, but the weights %s with group=%" PRId64
                             " take %" PRId64,
                             input->dims[1], shape_text(weights).chars, group, expected);
    call->outputs[0]->shape = *input;
    call->outputs[0]->shape.dims[1] = call->op == OP_CONV ? weights->dims[0] : all_groups;
    return RESTRIDE_OK;
}

static restride_status conv_shapes(const struct op_call *call)
{
    struct window_rule rule;
    TRY(start_shape(call, &rule));
    TRY(set_window_dims(call, &rule, &call->inputs[1]->shape.dims[2]));
    return check_epilogue(call, call->outputs[0]->shape.dims[1]);
}

/* The size of ConvTranspose's output before any padding is cut from it. */
static int64_t uncut_size(const struct op_call *call, const struct window_rule *rule, int axis)
{
    struct dim_table *table = call->dims;
    const int64_t stride = attr_item_or(rule->strides, (size_t)axis, 1);
    const int64_t extra = attr_item_or(attr_named(call->attrs, "output_padding"), (size_t)axis, 0);
    const int64_t reach = window_reach(table, rule, axis, call->inputs[1]->shape.dims[2 + axis]);
    const int64_t spread = dim_mul(table, call->inputs[0]->shape.dims[2 + axis], stride);
    return dim_add(table, spread, dim_add(table, reach, extra - stride));
}

static restride_status conv_transpose_shapes(const struct op_call *call)
{
    struct window_rule rule;
    TRY(start_shape(call, &rule));
    const restride_attr *wanted = attr_named(call->attrs, "output_shape");
    TRY(check_window_list(wanted, rule.spatial_rank, 0));
    TRY(check_window_list(attr_named(call->attrs, "output_padding"), rule.spatial_rank, 0));
    for (int axis = 0; axis < rule.spatial_rank; axis++) {
        const int64_t uncut = uncut_size(call, &rule, axis);
        int64_t *output = &call->outputs[0]->shape.dims[2 + axis];
        if (uncut == DIM_UNKNOWN)
            *output = DIM_UNKNOWN;
        else if (wanted->count)
            *output = wanted->ints[axis];
        else if (rule.auto_pad == AUTO_PAD_SAME_UPPER || rule.auto_pad == AUTO_PAD_SAME_LOWER)
            *output = dim_mul(call->dims, *output, attr_item_or(rule.strides, (size_t)axis, 1));
        else
            *output = dim_sub(call->dims, uncut, window_padding(&rule, axis));
    }
    return check_epilogue(call, call->outputs[0]->shape.dims[1]);
}

struct convolution {
    const struct tensor *input, *weights;
    bool is_transposed;
    int spatial_rank;
    struct window_axis windows[MAX_SPATIAL_RANK];
    restride_shape kernel;
    int64_t group_inputs, group_outputs; /* channels */
    int64_t input_plane, tap_count;
};

static restride_status convolution_of(const struct op_call *call, struct convolution *conv)
{
    struct window_rule rule;
    TRY(window_rule_of(call, &rule));
    const restride_shape *input = &call->inputs[0]->shape;
    const restride_shape *output = &call->outputs[0]->shape;
    const int64_t group = attr_int(call->attrs, "group");
    *conv = (struct convolution){.input = call->inputs[0],
                                 .weights = call->inputs[1],
                                 .is_transposed = call->op == OP_CONV_TRANSPOSE,
                                 .spatial_rank = rule.spatial_rank,
                                 .kernel.rank = rule.spatial_rank,
                                 .group_inputs = input->dims[1] / group,
                                 .group_outputs = output->dims[1] / group,
                                 .input_plane = shape_product(input, 2, input->rank)};
    for (int axis = 0; axis < rule.spatial_rank; axis++) {
        conv->kernel.dims[axis] = conv->weights->shape.dims[2 + axis];
        conv->windows[axis] = conv->is_transposed
                                  ? transposed_window_axis_of(call->attrs, input, output, axis, conv->kernel.dims[axis])
                                  : window_axis_of(call->attrs, input, output, axis, conv->kernel.dims[axis]);
    }
    conv->tap_count = shape_count(&conv->kernel);
    return RESTRIDE_OK;
}

/* Pairs of an output and an input that one tap joins along an axis. */
struct span {
    int64_t count;
    int64_t output, output_step;
    int64_t input, input_step;
};

/* The span among the outputs [first, first + count). */
static struct span span_of_tap(const struct convolution *conv, int axis, int64_t tap, int64_t first, int64_t count)
{
    const struct window_axis *window = &conv->windows[axis];
    const int64_t stride = window->stride;
    const int64_t shift = tap * window->dilation - window->pad_begin;
    if (conv->is_transposed) {
        const int64_t low = ceil_div(max_i64(0, first - shift), stride);
        const int64_t end = min_i64(window->input, ceil_div(max_i64(0, first + count - shift), stride));
        return (struct span){end - low, low * stride + shift, stride, low, 1};
    }
    const int64_t low = max_i64(first, ceil_div(max_i64(0, -shift), stride));
    const int64_t end = min_i64(first + count, ceil_div(max_i64(0, window->input - shift), stride));
    return (struct span){end - low, low, 1, low * stride + shift, stride};
}

/* The span along the last axis, with its input as an offset in a plane. `start` is the position of a row's piece. */
static struct span span_in_plane(const struct convolution *conv, const int64_t *tap, const int64_t *start,
                                 int64_t count)
{
    struct span span = {0};
    for (int axis = 0; axis < conv->spatial_rank; axis++) {
        const int64_t outer = span.input * conv->windows[axis].input;
        span = span_of_tap(conv, axis, tap[axis], start[axis], axis == conv->spatial_rank - 1 ? count : 1);
        if (span.count <= 0)
            break;
        span.input += outer;
    }
    return span;
}

/* Sums `count` outputs along the last axis, from the one at `index`. */
static void sum_piece(const struct convolution *conv, const int64_t *index, int64_t count, double *sums)
{
    const int64_t first_channel = index[1] / conv->group_outputs * conv->group_inputs;
    const int64_t first_plane = index[0] * conv->input->shape.dims[1] + first_channel;
    const int64_t first_kernel = conv->is_transposed
                                     ? first_channel * conv->group_outputs + index[1] % conv->group_outputs
                                     : index[1] * conv->group_inputs;
    const int64_t kernel_step = conv->is_transposed ? conv->group_outputs : 1;
    memset(sums, 0, (size_t)count * sizeof *sums);
    int64_t tap[RESTRIDE_MAX_RANK] = {0};
    for (int64_t k = 0; conv->group_inputs && k < conv->tap_count; k++, shape_next_index(&conv->kernel, tap)) {
        const struct span span = span_in_plane(conv, tap, index + 2, count);
        for (int64_t channel = 0; span.count > 0 && channel < conv->group_inputs; channel++) {
            const double weight = real_at(conv->weights, (first_kernel + channel * kernel_step) * conv->tap_count + k);
            const struct run row = {conv->input, (first_plane + channel) * conv->input_plane + span.input,
                                    span.input_step};
            accumulate_run(sums + (span.output - index[conv->spatial_rank + 1]), span.output_step, row, span.count,
                           weight);
        }
    }
}

static restride_status conv_reference(const struct op_call *call)
{
    struct convolution conv;
    TRY(convolution_of(call, &conv));
    const struct epilogue epilogue = epilogue_of(call);
    restride_shape rows = call->outputs[0]->shape;
    const int last = --rows.rank;
    int64_t index[RESTRIDE_MAX_RANK] = {0};
    int64_t position = 0;
    do {
        for (index[last] = 0; index[last] < rows.dims[last]; index[last] += SUMS_AT_ONCE) {
            TRY(check_cancelled(call->is_cancelled));
            double sums[SUMS_AT_ONCE];
            const int64_t count = min_i64(SUMS_AT_ONCE, rows.dims[last] - index[last]);
            sum_piece(&conv, index, count, sums);
            epilogue_store(&epilogue, sums, count, position, index[1], 0);
            position += count;
        }
    } while (shape_next_index(&rows, index));
    return RESTRIDE_OK;
}

static const struct attr_schema conv_attrs[] = {WINDOW_SCHEMAS, INT_SCHEMA("group", 1), EPILOGUE_SCHEMAS};
static const struct attr_schema conv_transpose_attrs[] = {INTS_SCHEMA("kernel_shape"), WINDOW_SCHEMAS,
                                                          INT_SCHEMA("group", 1), INTS_SCHEMA("output_padding"),
                                                          INTS_SCHEMA("output_shape")};

const struct op_def conv_op = {"Conv", TRAIT_HAS_EPILOGUE, ARITY(2, 4), ATTRS(conv_attrs),
                               RULES(types_all_floats, conv_shapes, conv_reference, conv_work)};
const struct op_def conv_transpose_op = {
    "ConvTranspose", ARITY(2, 3), ATTRS(conv_transpose_attrs),
    RULES(types_all_floats, conv_transpose_shapes, conv_reference, conv_transpose_work)};
