/* RotaryEmbedding on x, cosines, sines. All but their last axes broadcast. */
#include "ir/ops/rules.h"
#include "ir/ops/walk.h"

enum { X, COSINES, SINES };

static int64_t last_dim(const struct tensor *tensor)
{
    return tensor->shape.dims[tensor->shape.rank - 1];
}

static int64_t turned_width(const struct op_call *call)
{
    const int64_t given = attr_int(call->attrs, "rotary_embedding_dim");
    return given ? given : last_dim(call->inputs[X]);
}

static restride_status rotary_shapes(const struct op_call *call)
{
    restride_shape result = {0};
    for (size_t i = X; i <= SINES; i++) {
        TRY(require_rank(call->inputs[i], 1, i == X ? "the input" : "a table"));
        restride_shape rows = call->inputs[i]->shape;
        rows.dims[rows.rank - 1] = 1;
        TRY(broadcast_shapes(call->dims, &result, &rows, &result));
    }
    const int64_t size = last_dim(call->inputs[X]), width = turned_width(call);
    if (attr_int(call->attrs, "rotary_embedding_dim") < 0 || (dim_is_integer(width) && width % 2) ||
        (dim_is_integer(size) && width > size))
        return INVALID_MODEL("it cannot turn %" PRId64 " elements of the heads %s", width,
                             shape_text(&call->inputs[X]->shape).chars);
    const int64_t factors = attr_int(call->attrs, "by_element") ? width : dim_floor_div(call->dims, width, 2);
    for (size_t i = COSINES; i <= SINES; i++)
        if (dims_conflict(last_dim(call->inputs[i]), factors))
            return INVALID_MODEL("the table %s must have %" PRId64 " columns",
                                 shape_text(&call->inputs[i]->shape).chars, factors);
    result.dims[result.rank - 1] = size;
    call->outputs[0]->shape = result;
    return RESTRIDE_OK;
}

/* `rows` has the number of the row in each input. */
static void turn_row(const struct op_call *call, const int64_t *rows, int64_t row)
{
    const struct tensor *x = call->inputs[X], *y = call->outputs[0];
    const int64_t size = last_dim(x), pairs = turned_width(call) / 2, factors = last_dim(call->inputs[COSINES]);
    const bool interleaves = attr_int(call->attrs, "interleaved"), by_element = attr_int(call->attrs, "by_element");
    copy_elements(y, row * size, x, rows[X] * size, size);
    for (int64_t pair = 0; pair < pairs; pair++) {
        const int64_t places[] = {interleaves ? 2 * pair : pair, interleaves ? 2 * pair + 1 : pairs + pair};
        for (int side = 0; side < 2; side++) {
            const int64_t factor = by_element ? places[side] : pair;
            const double other = real_at(x, rows[X] * size + places[1 - side]);
            set_real(y, row * size + places[side],
                     real_at(x, rows[X] * size + places[side]) *
                             real_at(call->inputs[COSINES], rows[COSINES] * factors + factor) +
                         (side ? other : -other) * real_at(call->inputs[SINES], rows[SINES] * factors + factor));
        }
    }
}

static restride_status rotary_reference(const struct op_call *call)
{
    struct tensor rows[SINES + 2] = {0};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        rows[i].shape = (i <= SINES ? call->inputs[i] : call->outputs[0])->shape;
        rows[i].shape.rank--;
    }
    const restride_shape *all = &rows[SINES + 1].shape;
    struct walk_axis axes[RESTRIDE_MAX_RANK];
    struct walk walk;
    broadcast_axes(all, (const struct tensor *const[]){&rows[X], &rows[COSINES], &rows[SINES]}, 3, axes);
    for (walk_start(&walk, axes, all->rank); walk.has_row; walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++)
            turn_row(call,
                     (const int64_t[]){walk_offset(&walk, 0, i), walk_offset(&walk, 1, i), walk_offset(&walk, 2, i)},
                     walk.position + i);
    return RESTRIDE_OK;
}

static const struct attr_schema rotary_attrs[] = {INT_SCHEMA("interleaved", 0), INT_SCHEMA("rotary_embedding_dim", 0),
                                                  INT_SCHEMA("by_element", 0)};

const struct op_def rotary_op = {"RotaryEmbedding", ARITY(3, 3), ATTRS(rotary_attrs),
                                 RULES(types_all_floats, rotary_shapes, rotary_reference, linear_work)};
