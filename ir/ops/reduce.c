/* Reductions over some axes, and the operators that scan along one. */
#include "ir/ops/elements.h"
#include "ir/ops/rules.h"
#include "ir/ops/walk.h"

static restride_status reduce_types(const struct op_call *call)
{
    if (call->op != OP_REDUCE_MAX && call->op != OP_REDUCE_MIN)
        TRY(require_class(call, 0, NUMBERS));
    return types_data_and_integers(call);
}

static restride_status reduced_axes(const struct op_call *call, const struct dim_list *axes, unsigned *mask)
{
    const int rank = call->inputs[0]->shape.rank;
    *mask = 0;
    if (!axes->count && !attr_int(call->attrs, "noop_with_empty_axes"))
        *mask = (1U << rank) - 1;
    /* NumPy refuses an axis that is listed twice, but ONNX does not. */
    for (int i = 0; i < axes->count; i++) {
        int axis;
        TRY(resolve_axis(axes->items[i], rank, &axis));
        *mask |= 1U << axis;
    }
    return RESTRIDE_OK;
}

static void set_reduced_shape(const struct op_call *call, unsigned mask)
{
    const restride_shape *input = &call->inputs[0]->shape;
    restride_shape *output = &call->outputs[0]->shape;
    const bool keeps_dims = attr_int(call->attrs, "keepdims");
    output->rank = 0;
    for (int axis = 0; axis < input->rank; axis++)
        if (keeps_dims || !(mask >> axis & 1))
            output->dims[output->rank++] = mask >> axis & 1 ? 1 : input->dims[axis];
}

static restride_status reduce_shapes(const struct op_call *call)
{
    struct dim_list axes;
    TRY(read_dim_list(call, 1, "the axes", &axes));
    const int rank = call->inputs[0]->shape.rank;
    if (!axes.is_known && attr_int(call->attrs, "keepdims"))
        return set_unknown_dims(&call->outputs[0]->shape, rank);
    /* Several axes may turn out to be the same one. */
    if (!axes.is_known)
        return set_unknown_dims(&call->outputs[0]->shape, axes.count == 1 ? rank - 1 : -1);
    unsigned mask;
    TRY(reduced_axes(call, &axes, &mask));
    set_reduced_shape(call, mask);
    return RESTRIDE_OK;
}

/* The elements of the input that make one output. */
struct group {
    enum op op;
    const struct tensor *input;
    int64_t first;
    struct walk walk;
};

/* The index of the least or greatest element; -1 if there is none. */
static int64_t search_group(struct group *group, enum order wanted)
{
    int64_t best = -1;
    for (walk_restart(&group->walk); group->walk.has_row; walk_next(&group->walk))
        for (int64_t i = 0; i < group->walk.length; i++) {
            const int64_t index = group->first + walk_offset(&group->walk, 0, i);
            if (best < 0 || element_wins(group->input, index, group->input, best, wanted))
                best = index;
        }
    return best;
}

static double fold_real(enum op op, double total, double x)
{
    switch (op) {
    case OP_REDUCE_PROD:
        return total * x;
    case OP_REDUCE_L2:
        return total + x * x;
    case OP_REDUCE_LOG_SUM_EXP:
        return total + exp(x);
    default:
        return total + x;
    }
}

static double fold_reals(struct group *group, double shift)
{
    double total = group->op == OP_REDUCE_PROD;
    for (walk_restart(&group->walk); group->walk.has_row; walk_next(&group->walk))
        for (int64_t i = 0; i < group->walk.length; i++)
            total = fold_real(group->op, total,
                              real_at(group->input, group->first + walk_offset(&group->walk, 0, i)) - shift);
    return total;
}

static double reduce_reals(struct group *group)
{
    if (group->op == OP_REDUCE_LOG_SUM_EXP) {
        const int64_t greatest = search_group(group, ORDER_GREATER);
        const double shift = greatest < 0 ? -INFINITY : real_at(group->input, greatest);
        return isfinite(shift) ? shift + log(fold_reals(group, shift)) : shift;
    }
    const double total = fold_reals(group, 0);
    if (group->op == OP_REDUCE_MEAN)
        return total / (double)group->walk.position;
    return group->op == OP_REDUCE_L2 ? sqrt(total) : total;
}

static int64_t reduce_integers(struct group *group)
{
    int64_t total = group->op == OP_REDUCE_PROD;
    for (walk_restart(&group->walk); group->walk.has_row; walk_next(&group->walk))
        for (int64_t i = 0; i < group->walk.length; i++) {
            const int64_t x = integer_at(group->input, group->first + walk_offset(&group->walk, 0, i));
            total = group->op == OP_REDUCE_PROD ? wrapping_mul(total, x) : wrapping_add(total, x);
        }
    const int64_t count = group->walk.position;
    if (group->op != OP_REDUCE_MEAN || !count)
        return total;
    return group->input->type == RESTRIDE_UINT64 ? (int64_t)((uint64_t)total / (uint64_t)count) : total / count;
}

static void reduce_group(struct group *group, const struct tensor *output, int64_t index)
{
    if (group->op == OP_REDUCE_MAX || group->op == OP_REDUCE_MIN) {
        const enum order wanted = group->op == OP_REDUCE_MAX ? ORDER_GREATER : ORDER_LESS;
        const int64_t best = search_group(group, wanted);
        if (best < 0)
            set_search_identity(output, index, wanted);
        else
            copy_elements(output, index, group->input, best, 1);
    } else if (type_is_float(output->type) || group->op == OP_REDUCE_L2 || group->op == OP_REDUCE_LOG_SUM_EXP) {
        set_real(output, index, reduce_reals(group));
    } else {
        set_integer(output, index, reduce_integers(group));
    }
}

static restride_status reduce_reference(const struct op_call *call)
{
    struct dim_list listed;
    unsigned mask;
    TRY(read_dim_list(call, 1, "the axes", &listed));
    TRY(reduced_axes(call, &listed, &mask));

    const restride_shape *shape = &call->inputs[0]->shape;
    struct walk_axis kept[RESTRIDE_MAX_RANK];
    struct walk_axis reduced[RESTRIDE_MAX_RANK];
    broadcast_axes(shape, call->inputs, 1, kept);
    broadcast_axes(shape, call->inputs, 1, reduced);
    for (int axis = 0; axis < shape->rank; axis++)
        (mask >> axis & 1 ? kept : reduced)[axis].size = 1;

    struct group group = {.op = call->op, .input = call->inputs[0]};
    walk_start(&group.walk, reduced, shape->rank);
    struct walk walk;
    for (walk_start(&walk, kept, shape->rank); walk.has_row; walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++) {
            group.first = walk_offset(&walk, 0, i);
            reduce_group(&group, call->outputs[0], walk.position + i);
        }
    return RESTRIDE_OK;
}

static bool reduce_prod_elements(const struct op_call *call, int64_t *elements)
{
    if (!may_have_elements(call->inputs[0]) || tensor_count(call->outputs[0]) != 1)
        return false;
    elements[0] = 1;
    for (int64_t i = 0; i < tensor_count(call->inputs[0]); i++)
        elements[0] = dim_mul(call->dims, elements[0], element_of(call->inputs[0], i));
    return true;
}

static const struct attr_schema reduce_attrs[] = {INT_SCHEMA("keepdims", 1), INT_SCHEMA("noop_with_empty_axes", 0)};

#define REDUCTION(name_)                                                                                               \
    .name = (name_), .traits = TRAIT_REDUCES, ARITY(1, 2), .shape_inputs = INPUT_BIT(1), ATTRS(reduce_attrs),          \
    RULES(reduce_types, reduce_shapes, reduce_reference, linear_work)

const struct op_def reduce_sum_op = {REDUCTION("ReduceSum")};
const struct op_def reduce_mean_op = {REDUCTION("ReduceMean")};
const struct op_def reduce_max_op = {REDUCTION("ReduceMax")};
const struct op_def reduce_min_op = {REDUCTION("ReduceMin")};
const struct op_def reduce_prod_op = {REDUCTION("ReduceProd"), .infer_elements = reduce_prod_elements};
const struct op_def reduce_l2_op = {REDUCTION("ReduceL2")};
const struct op_def reduce_log_sum_exp_op = {REDUCTION("ReduceLogSumExp")};

static restride_status arg_types(const struct op_call *call)
{
    call->outputs[0]->type = RESTRIDE_INT64;
    return require_class(call, 0, NUMBERS);
}

static restride_status arg_shapes(const struct op_call *call)
{
    const restride_shape *input = &call->inputs[0]->shape;
    int axis;
    TRY(resolve_axis_attr(call, input->rank, &axis));
    set_reduced_shape(call, 1U << axis);
    const restride_shape *output = &call->outputs[0]->shape;
    if (input->dims[axis] == 0 && shape_is_static(output) && shape_count(output))
        return INVALID_MODEL("axis %d is empty, so it has no index to give", axis);
    return RESTRIDE_OK;
}

static restride_status arg_reference(const struct op_call *call)
{
    const struct tensor *x = call->inputs[0];
    const struct lanes lanes = lanes_along(&x->shape, attr_axis(call->attrs, "axis", x->shape.rank));
    const unsigned wanted = (call->op == OP_ARG_MAX ? ORDER_GREATER : ORDER_LESS) |
                            (attr_int(call->attrs, "select_last_index") ? ORDER_EQUAL : ORDER_NONE);
    int64_t *indices = call->outputs[0]->data;
    for (int64_t outer = 0; outer < lanes.outer; outer++)
        for (int64_t inner = 0; inner < lanes.inner; inner++) {
            const int64_t first = outer * lanes.size * lanes.inner + inner;
            int64_t best = 0;
            for (int64_t i = 1; i < lanes.size; i++)
                if (element_wins(x, first + i * lanes.inner, x, first + best * lanes.inner, wanted))
                    best = i;
            *indices++ = best;
        }
    return RESTRIDE_OK;
}

static const struct attr_schema arg_attrs[] = {INT_SCHEMA("axis", 0), INT_SCHEMA("keepdims", 1),
                                               INT_SCHEMA("select_last_index", 0)};

const struct op_def arg_max_op = {"ArgMax", ARITY(1, 1), ATTRS(arg_attrs),
                                  RULES(arg_types, arg_shapes, arg_reference, linear_work)};
const struct op_def arg_min_op = {"ArgMin", ARITY(1, 1), ATTRS(arg_attrs),
                                  RULES(arg_types, arg_shapes, arg_reference, linear_work)};

static restride_status scan_shapes(const struct op_call *call)
{
    TRY(require_one_element(call, 1, "the axis"));
    const int64_t given = dim_at(call->inputs[1], 0);
    int axis;
    if (dim_is_integer(given))
        TRY(resolve_axis(given, call->inputs[0]->shape.rank, &axis));
    return shape_of_first_input(call);
}

static void scan_along(struct run x, const struct tensor *y, int64_t count, bool multiplies, bool is_exclusive)
{
    const bool is_float = type_is_float(y->type);
    double real_total = multiplies;
    int64_t integer_total = multiplies;
    for (int64_t i = 0, index = x.first; i < count; i++, index += x.step) {
        if (is_float) {
            const double next =
                fold_real(multiplies ? OP_REDUCE_PROD : OP_REDUCE_SUM, real_total, real_at(x.tensor, index));
            set_real(y, index, is_exclusive ? real_total : next);
            real_total = next;
        } else {
            const int64_t next = (multiplies ? wrapping_mul : wrapping_add)(integer_total, integer_at(x.tensor, index));
            set_integer(y, index, is_exclusive ? integer_total : next);
            integer_total = next;
        }
    }
}

static restride_status scan_reference(const struct op_call *call)
{
    const struct tensor *x = call->inputs[0];
    int axis;
    TRY(resolve_axis(dim_at(call->inputs[1], 0), x->shape.rank, &axis));
    const struct lanes lanes = lanes_along(&x->shape, axis);
    const bool is_exclusive = attr_int(call->attrs, "exclusive");
    const bool is_reversed = attr_int(call->attrs, "reverse");
    const int64_t start = is_reversed ? lanes.size - 1 : 0;
    const int64_t step = is_reversed ? -lanes.inner : lanes.inner;
    for (int64_t outer = 0; outer < lanes.outer; outer++)
        for (int64_t inner = 0; inner < lanes.inner; inner++)
            scan_along((struct run){x, (outer * lanes.size + start) * lanes.inner + inner, step}, call->outputs[0],
                       lanes.size, call->op == OP_CUM_PROD, is_exclusive);
    return RESTRIDE_OK;
}

static const struct attr_schema scan_attrs[] = {INT_SCHEMA("exclusive", 0), INT_SCHEMA("reverse", 0)};

const struct op_def cum_sum_op = {"CumSum", ARITY(2, 2), ATTRS(scan_attrs),
                                  RULES(reduce_types, scan_shapes, scan_reference, linear_work)};
const struct op_def cum_prod_op = {"CumProd", ARITY(2, 2), ATTRS(scan_attrs),
                                   RULES(reduce_types, scan_shapes, scan_reference, linear_work)};
