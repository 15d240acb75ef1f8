/* TopK. Its inputs are x and k, and its outputs the values and their indices, always sorted. */
#include "base/memory.h"
#include "base/sort.h"
#include "ir/ops/rules.h"

#include <stdlib.h>

static restride_status top_k_types(const struct op_call *call)
{
    call->outputs[0]->type = call->inputs[0]->type;
    call->outputs[1]->type = RESTRIDE_INT64;
    TRY(require_class(call, 0, NUMBERS));
    return require_class(call, 1, INTEGERS);
}

static restride_status top_k_shapes(const struct op_call *call)
{
    restride_shape shape = call->inputs[0]->shape;
    int axis;
    TRY(resolve_axis_attr(call, shape.rank, &axis));
    TRY(require_one_element(call, 1, "k"));
    const int64_t k = dim_at(call->inputs[1], 0);
    if (dim_is_integer(k) && (k < 0 || (shape.dims[axis] >= 0 && k > shape.dims[axis])))
        return INVALID_MODEL("k is %" PRId64 ", which does not suit axis %d of %s", k, axis, shape_text(&shape).chars);
    shape.dims[axis] = k;
    call->outputs[0]->shape = call->outputs[1]->shape = shape;
    return RESTRIDE_OK;
}

struct ranking {
    const struct tensor *x;
    enum order wanted;
};

/* As in ArgMax and ArgMin, a NaN comes first, and of equal elements the earlier one. */
static int compare_ranks(const void *first, const void *second, void *context)
{
    const struct ranking *ranking = context;
    const int64_t a = *(const int64_t *)first;
    const int64_t b = *(const int64_t *)second;
    const bool a_wins = element_wins(ranking->x, a, ranking->x, b, ranking->wanted);
    const bool b_wins = element_wins(ranking->x, b, ranking->x, a, ranking->wanted);
    return a_wins != b_wins ? b_wins - a_wins : (a > b) - (a < b);
}

static restride_status top_k_reference(const struct op_call *call)
{
    const struct tensor *x = call->inputs[0];
    const int axis = attr_axis(call->attrs, "axis", x->shape.rank);
    const struct lanes lanes = lanes_along(&x->shape, axis);
    const int64_t k = call->outputs[0]->shape.dims[axis];
    struct ranking ranking = {x, attr_int(call->attrs, "largest") ? ORDER_GREATER : ORDER_LESS};
    int64_t *positions = memory_zeroed((size_t)lanes.size, sizeof *positions);
    TRY_ALLOC(positions);
    for (int64_t outer = 0; outer < lanes.outer; outer++)
        for (int64_t inner = 0; inner < lanes.inner; inner++) {
            const int64_t first = outer * lanes.size * lanes.inner + inner;
            for (int64_t i = 0; i < lanes.size; i++)
                positions[i] = first + i * lanes.inner;
            sort_in_context(positions, (size_t)lanes.size, sizeof *positions, compare_ranks, &ranking);
            for (int64_t i = 0; i < k; i++) {
                const int64_t place = (outer * k + i) * lanes.inner + inner;
                copy_elements(call->outputs[0], place, x, positions[i], 1);
                set_integer(call->outputs[1], place, (positions[i] - first) / lanes.inner);
            }
        }
    memory_free(positions);
    return RESTRIDE_OK;
}

static const struct attr_schema top_k_attrs[] = {INT_SCHEMA("axis", -1), INT_SCHEMA("largest", 1),
                                                 INT_SCHEMA("sorted", 1)};

const struct op_def top_k_op = {"TopK",
                                .min_inputs = 2,
                                .max_inputs = 2,
                                .min_outputs = 2,
                                .max_outputs = 2,
                                .shape_inputs = INPUT_BIT(1),
                                ATTRS(top_k_attrs),
                                RULES(top_k_types, top_k_shapes, top_k_reference, n_log_n_work)};
