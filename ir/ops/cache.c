/* AppendToCache: the past, padded with zeros to the total length, with the fresh rows from each sample's start on. */
#include "ir/ops/rules.h"
#include "ir/semantics/attention.h"

#include <string.h>

static restride_status cache_types(const struct op_call *call)
{
    TRY(require_class(call, PAST_INPUT, FLOATS));
    TRY(require_same_type(call, FRESH_INPUT, PAST_INPUT));
    TRY(require_class(call, TOTAL_INPUT, INTEGERS));
    if (call->inputs[STARTS_INPUT]->type != RESTRIDE_INT64)
        return INVALID_MODEL("the starts are %s, but must be int64", type_name(call->inputs[STARTS_INPUT]->type));
    call->outputs[0]->type = call->inputs[PAST_INPUT]->type;
    return RESTRIDE_OK;
}

static restride_status cache_shapes(const struct op_call *call)
{
    const restride_shape *past = &call->inputs[PAST_INPUT]->shape;
    restride_shape present = call->inputs[FRESH_INPUT]->shape;
    present.dims[CACHE_LENGTH_AXIS] = past->dims[CACHE_LENGTH_AXIS];
    if (past->rank != CACHE_RANK || shapes_conflict(past, &present))
        return INVALID_MODEL("the cache %s cannot take the rows %s", shape_text(past).chars,
                             shape_text(&call->inputs[FRESH_INPUT]->shape).chars);
    TRY(require_broadcasts_to(&call->inputs[STARTS_INPUT]->shape, &(restride_shape){1, {present.dims[0]}},
                              "the starts"));
    TRY(require_one_element(call, TOTAL_INPUT, "the total length"));
    if (call_input(call, TOTAL_INPUT))
        present.dims[CACHE_LENGTH_AXIS] =
            dim_max(call->dims, past->dims[CACHE_LENGTH_AXIS], dim_at(call->inputs[TOTAL_INPUT], 0));
    call->outputs[0]->shape = present;
    return RESTRIDE_OK;
}

/* The present may be the past itself. */
static restride_status cache_reference(const struct op_call *call)
{
    const struct tensor *past = call->inputs[PAST_INPUT], *fresh = call->inputs[FRESH_INPUT];
    const struct tensor *starts = call->inputs[STARTS_INPUT], *present = call->outputs[0];
    const int64_t *dims = present->shape.dims, size = dims[3], length = dims[CACHE_LENGTH_AXIS];
    const int64_t old = past->shape.dims[CACHE_LENGTH_AXIS], added = fresh->shape.dims[CACHE_LENGTH_AXIS];
    for (int64_t head = 0; head < dims[0] * dims[1]; head++) {
        const int64_t start = integer_at(starts, tensor_count(starts) == 1 ? 0 : head / dims[1]);
        TRY(check_cache_room(start, added, length));
        if (old && present->data != past->data)
            copy_elements(present, head * length * size, past, head * old * size, old * size);
        memset((char *)present->data + elements_bytes(present->type, (head * length + old) * size), 0,
               elements_bytes(present->type, (length - old) * size));
        if (added)
            copy_elements(present, (head * length + start) * size, fresh, head * added * size, added * size);
    }
    return RESTRIDE_OK;
}

static const struct attr_schema cache_attrs[] = {INT_SCHEMA("in_place", 0)};

const struct op_def append_to_cache_op = {
    "AppendToCache",    TRAIT_INTERNAL,
    ARITY(3, 4),        .shape_inputs = INPUT_BIT(TOTAL_INPUT),
    ATTRS(cache_attrs), RULES(cache_types, cache_shapes, cache_reference, linear_work)};
