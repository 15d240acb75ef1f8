/* MaxPool and AveragePool, at any spatial rank. */
#include "ir/ops/walk.h"
#include "ir/ops/window_rule.h"

static struct tensor *indices_of(const struct op_call *call)
{
    return call_output(call, 1);
}

static restride_status max_pool_types(const struct op_call *call)
{
    if (indices_of(call))
        indices_of(call)->type = RESTRIDE_INT64;
    return types_all_numbers(call);
}

static restride_status pool_shapes(const struct op_call *call)
{
    struct window_rule rule;
    TRY(window_rule_of(call, &rule));
    if (!rule.kernel_shape->count)
        return INVALID_MODEL("kernel_shape is empty");
    call->outputs[0]->shape = call->inputs[0]->shape;
    TRY(set_window_dims(call, &rule, rule.kernel_shape->ints));
    if (indices_of(call))
        indices_of(call)->shape = call->outputs[0]->shape;
    return RESTRIDE_OK;
}

/* The taps of one window that fall inside a plane. Operand 0 is the offset, and operand 1 that in column-major order.
 */
struct window {
    struct walk walk;
    int64_t first[2];
    double inside_count, padded_count;
};

static void place_window(const struct window_axis *axes, int rank, const int64_t *output, struct window *window)
{
    struct walk_axis taps[MAX_SPATIAL_RANK];
    int64_t column_stride = 1;
    window->first[0] = window->first[1] = 0;
    window->inside_count = window->padded_count = 1;
    for (int axis = 0; axis < rank; axis++) {
        const struct window_axis *along = &axes[axis];
        const struct tap_range inside = window_taps_inside(along, output[axis]);
        const int64_t count = inside.end - inside.first;
        const int64_t start =
            count ? output[axis] * along->stride - along->pad_begin + inside.first * along->dilation : 0;
        const int64_t step = count > 1 ? along->dilation : 0;
        for (int outer = 0; outer < axis; outer++)
            taps[outer].strides[0] *= along->input;
        taps[axis] = (struct walk_axis){count, {step, step * column_stride}};
        window->first[0] = window->first[0] * along->input + start;
        window->first[1] += start * column_stride;
        column_stride *= along->input;
        window->inside_count *= (double)count;
        window->padded_count *= (double)window_padded_tap_count(along, output[axis]);
    }
    walk_start(&window->walk, taps, rank);
}

static void pool_maximum(const struct op_call *call, struct window *window, int64_t plane_start, int64_t position,
                         bool is_column_major)
{
    const struct tensor *x = call->inputs[0];
    struct walk *walk = &window->walk;
    int64_t best = -1;
    int64_t reported = -1;
    for (walk_restart(walk); walk->has_row; walk_next(walk))
        for (int64_t i = 0; i < walk->length; i++) {
            const int64_t index = plane_start + window->first[0] + walk_offset(walk, 0, i);
            if (best >= 0 && !element_wins(x, index, x, best, ORDER_GREATER))
                continue;
            best = index;
            reported = is_column_major ? plane_start + window->first[1] + walk_offset(walk, 1, i) : index;
        }
    if (best < 0)
        set_search_identity(call->outputs[0], position, ORDER_GREATER);
    else
        copy_elements(call->outputs[0], position, x, best, 1);
    if (indices_of(call))
        set_integer(indices_of(call), position, reported);
}

static void pool_average(const struct op_call *call, struct window *window, int64_t plane_start, int64_t position,
                         bool counts_padding)
{
    struct walk *walk = &window->walk;
    double sum = 0;
    for (walk_restart(walk); walk->has_row; walk_next(walk))
        for (int64_t i = 0; i < walk->length; i++)
            sum += real_at(call->inputs[0], plane_start + window->first[0] + walk_offset(walk, 0, i));
    set_real(call->outputs[0], position, sum / fmax(1, counts_padding ? window->padded_count : window->inside_count));
}

static restride_status pool_reference(const struct op_call *call)
{
    const restride_shape *input = &call->inputs[0]->shape;
    const restride_shape *output = &call->outputs[0]->shape;
    const restride_attr *kernel = attr_named(call->attrs, "kernel_shape");
    const bool is_max = call->op == OP_MAX_POOL;
    const bool option = attr_int(call->attrs, is_max ? "storage_order" : "count_include_pad");
    struct window_axis axes[MAX_SPATIAL_RANK];
    restride_shape plane = {.rank = input->rank - 2};
    for (int axis = 0; axis < plane.rank; axis++) {
        axes[axis] = window_axis_of(call->attrs, input, output, axis, kernel->ints[axis]);
        plane.dims[axis] = axes[axis].output;
    }
    const int64_t plane_count = shape_product(input, 0, 2);
    const int64_t input_plane = shape_product(input, 2, input->rank);
    const int64_t output_plane = shape_count(&plane);
    int64_t index[RESTRIDE_MAX_RANK] = {0};
    for (int64_t pixel = 0; pixel < output_plane; pixel++, shape_next_index(&plane, index)) {
        TRY(check_cancelled(call->is_cancelled));
        struct window window;
        place_window(axes, plane.rank, index, &window);
        for (int64_t i = 0; i < plane_count; i++)
            (is_max ? pool_maximum : pool_average)(call, &window, i * input_plane, i * output_plane + pixel, option);
    }
    return RESTRIDE_OK;
}

#define POOL_SCHEMAS REQUIRED_SCHEMA("kernel_shape", RESTRIDE_ATTR_INTS), WINDOW_SCHEMAS, INT_SCHEMA("ceil_mode", 0)

static const struct attr_schema max_pool_attrs[] = {POOL_SCHEMAS, INT_SCHEMA("storage_order", 0)};
static const struct attr_schema average_pool_attrs[] = {POOL_SCHEMAS, INT_SCHEMA("count_include_pad", 0)};

const struct op_def max_pool_op = {"MaxPool",
                                   .min_inputs = 1,
                                   .max_inputs = 1,
                                   .min_outputs = 1,
                                   .max_outputs = 2,
                                   ATTRS(max_pool_attrs),
                                   RULES(max_pool_types, pool_shapes, pool_reference, pool_work)};
const struct op_def average_pool_op = {"AveragePool", ARITY(1, 1), ATTRS(average_pool_attrs),
                                       RULES(types_all_floats, pool_shapes, pool_reference, pool_work)};
