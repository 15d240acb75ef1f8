/* NonZero and Unique. */
#include "ir/ops/select.h"

#include "base/memory.h"
#include "base/sizes.h"
#include "base/sort.h"
#include "ir/ops/rules.h"
#include "ir/ops/sort.h"

#include <stdlib.h>
#include <string.h>

static restride_status non_zero_types(const struct op_call *call)
{
    call->outputs[0]->type = RESTRIDE_INT64;
    call->outputs[0]->shape = (restride_shape){2, {DIM_UNKNOWN, DIM_UNKNOWN}};
    return RESTRIDE_OK;
}

static restride_status non_zero_shapes(const struct op_call *call)
{
    const struct tensor *x = call->inputs[0];
    int64_t most = call->symbol_values ? tensor_count(x) : DIM_UNKNOWN;
    /* The result for a scalar is empty either way, so the reference never runs. */
    if (call->symbol_values && x->shape.rank == 0 && x->data)
        most = real_at(x, 0) != 0;
    call->outputs[0]->shape = (restride_shape){2, {x->shape.rank, most}};
    return RESTRIDE_OK;
}

/* Every position is written and only a hit is kept, which spares a branch that cannot be predicted. */
static int64_t find_set_bytes(const uint8_t *bytes, int64_t count, int64_t *positions)
{
    enum { WORD = sizeof(uint64_t) };
    int64_t found = 0;
    for (int64_t first = 0; first < count; first += WORD) {
        uint64_t word = 1;
        if (first + WORD <= count)
            memcpy(&word, bytes + first, WORD);
        for (int64_t i = first, end = word ? min_i64(first + WORD, count) : first; i < end; i++) {
            positions[found] = i;
            found += bytes[i] != 0;
        }
    }
    return found;
}

static int64_t find_non_zeros(const struct tensor *x, int64_t *positions)
{
    const int64_t count = tensor_count(x);
    if (type_bits(x->type) == 8 && !type_is_float(x->type))
        return find_set_bytes(x->data, count, positions);
    int64_t found = 0;
    for (int64_t i = 0; i < count; i++) {
        positions[found] = i;
        found += real_at(x, i) != 0;
    }
    return found;
}

static restride_status non_zero_reference(const struct op_call *call)
{
    const restride_shape *shape = &call->inputs[0]->shape;
    int64_t *rows = call->outputs[0]->data;
    const int64_t found = find_non_zeros(call->inputs[0], rows);
    for (int axis = shape->rank - 1; axis > 0; axis--) {
        const int64_t size = shape->dims[axis];
        int64_t quotient = 0;
        for (int64_t i = 0; i < found; i++) {
            /* The positions rise, so most share their quotient with the one before. */
            if (rows[i] - quotient * size >= size)
                quotient = rows[i] / size;
            rows[axis * found + i] = rows[i] - quotient * size;
            rows[i] = quotient;
        }
    }
    call->outputs[0]->shape.dims[1] = found;
    return RESTRIDE_OK;
}

const struct op_def non_zero_op = {"NonZero", TRAIT_SIZED_BY_DATA | TRAIT_OPAQUE, ARITY(1, 1),
                                   RULES(non_zero_types, non_zero_shapes, non_zero_reference, linear_work)};

enum { UNIQUE_VALUES, UNIQUE_FIRSTS, UNIQUE_INVERSE, UNIQUE_COUNTS, UNIQUE_OUTPUTS };

static bool flattens(const struct op_call *call)
{
    return attr_int(call->attrs, "axis") == UNIQUE_NO_AXIS;
}

static restride_status unique_types(const struct op_call *call)
{
    for (size_t i = 0; i < call->output_count; i++)
        if (call->outputs[i]) {
            call->outputs[i]->type = i ? RESTRIDE_INT64 : call->inputs[0]->type;
            TRY(set_unknown_dims(&call->outputs[i]->shape, i || flattens(call) ? 1 : -1));
        }
    return RESTRIDE_OK;
}

static void set_distinct_count(const struct op_call *call, int64_t count)
{
    restride_shape *values = &call->outputs[UNIQUE_VALUES]->shape;
    values->dims[flattens(call) ? 0 : attr_axis(call->attrs, "axis", values->rank)] = count;
    for (size_t i = UNIQUE_FIRSTS; i < call->output_count; i++)
        if (call->outputs[i] && i != UNIQUE_INVERSE)
            call->outputs[i]->shape.dims[0] = count;
}

static restride_status unique_shapes(const struct op_call *call)
{
    const restride_shape *shape = &call->inputs[0]->shape;
    const int64_t count = dims_product(call->dims, shape, 0, shape->rank);
    int64_t size = count;
    if (!flattens(call)) {
        int axis;
        TRY(resolve_axis_attr(call, shape->rank, &axis));
        size = shape->dims[axis];
        call->outputs[UNIQUE_VALUES]->shape = *shape;
    }
    if (call_output(call, UNIQUE_INVERSE))
        call->outputs[UNIQUE_INVERSE]->shape.dims[0] = size;
    /* Empty slices are all the same. */
    const int64_t most = count == 0 ? min_i64(size, 1) : size;
    set_distinct_count(call, call->symbol_values ? most : DIM_UNKNOWN);
    return RESTRIDE_OK;
}

struct slices {
    const struct tensor *x;
    struct lanes lanes;
};

static bool keys_tell_all(const struct slices *slices)
{
    return slices->lanes.outer * slices->lanes.inner == 1 && slices->x->type != RESTRIDE_STRING;
}

static int compare_slices(const struct slices *slices, const struct keyed *a, const struct keyed *b)
{
    if (a->key != b->key || keys_tell_all(slices))
        return (a->key > b->key) - (a->key < b->key);
    const struct lanes lanes = slices->lanes;
    for (int64_t outer = 0; lanes.inner && outer < lanes.outer; outer++)
        for (int64_t inner = 0; inner < lanes.inner; inner++) {
            const int order = sort_order(slices->x, (outer * lanes.size + a->position) * lanes.inner + inner, slices->x,
                                         (outer * lanes.size + b->position) * lanes.inner + inner);
            if (order)
                return order;
        }
    return 0;
}

static int compare_slices_stably(const void *first, const void *second, void *slices)
{
    const struct keyed *a = first;
    const struct keyed *b = second;
    const int order = compare_slices(slices, a, b);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

static struct keyed *sort_slices(struct slices *slices, struct keyed *items)
{
    const bool is_empty = !tensor_count(slices->x);
    for (int64_t i = 0; i < slices->lanes.size; i++)
        items[i] = (struct keyed){is_empty ? 0 : sort_key_at(slices->x, i * slices->lanes.inner), i};
    if (keys_tell_all(slices))
        return sort_keyed(items, slices->lanes.size);
    sort_in_context(items, (size_t)slices->lanes.size, sizeof *items, compare_slices_stably, slices);
    return items;
}

/* Each run of equal slices gets its first occurrence as its key, and its start in `sorted` as its position. */
static int64_t find_runs(const struct slices *slices, const struct keyed *sorted, struct keyed *runs, int64_t *lengths)
{
    int64_t count = 0;
    for (int64_t i = 0; i < slices->lanes.size; i++) {
        if (i == 0 || compare_slices(slices, &sorted[i - 1], &sorted[i]) != 0)
            runs[count++] = (struct keyed){(uint64_t)sorted[i].position, i};
        lengths[runs[count - 1].position]++;
    }
    return count;
}

static int64_t *index_output(const struct op_call *call, size_t index)
{
    return call_output(call, index) ? call->outputs[index]->data : NULL;
}

static void write_distinct(const struct op_call *call, struct slices *slices, struct keyed *room, int64_t *lengths)
{
    const struct lanes lanes = slices->lanes;
    const struct keyed *sorted = sort_slices(slices, room);
    struct keyed *runs = room + 2 * lanes.size;
    const int64_t count = find_runs(slices, sorted, runs, lengths);
    if (!attr_int(call->attrs, "sorted"))
        runs = sort_keyed(runs, count);
    int64_t *firsts = index_output(call, UNIQUE_FIRSTS);
    int64_t *inverse = index_output(call, UNIQUE_INVERSE);
    int64_t *counts = index_output(call, UNIQUE_COUNTS);
    for (int64_t run = 0; run < count; run++) {
        const int64_t first = (int64_t)runs[run].key;
        const int64_t start = runs[run].position;
        for (int64_t outer = 0; lanes.inner && outer < lanes.outer; outer++)
            copy_elements(call->outputs[UNIQUE_VALUES], (outer * count + run) * lanes.inner, slices->x,
                          (outer * lanes.size + first) * lanes.inner, lanes.inner);
        if (firsts)
            firsts[run] = first;
        if (counts)
            counts[run] = lengths[start];
        for (int64_t i = 0; inverse && i < lengths[start]; i++)
            inverse[sorted[start + i].position] = run;
    }
    set_distinct_count(call, count);
}

static restride_status unique_reference(const struct op_call *call)
{
    const struct tensor *x = call->inputs[0];
    struct slices slices = {x, flattens(call) ? (struct lanes){1, tensor_count(x), 1}
                                              : lanes_along(&x->shape, attr_axis(call->attrs, "axis", x->shape.rank))};
    struct keyed *room = memory_resize(NULL, (size_t)slices.lanes.size, 4 * sizeof *room);
    int64_t *lengths = memory_zeroed((size_t)slices.lanes.size, sizeof *lengths);
    const restride_status status = room && lengths ? RESTRIDE_OK : OUT_OF_MEMORY();
    if (status == RESTRIDE_OK)
        write_distinct(call, &slices, room, lengths);
    memory_free(room);
    memory_free(lengths);
    return status;
}

static const struct attr_schema unique_attrs[] = {INT_SCHEMA("axis", UNIQUE_NO_AXIS), INT_SCHEMA("sorted", 1)};

const struct op_def unique_op = {"Unique",
                                 TRAIT_SIZED_BY_DATA | TRAIT_OPAQUE | TRAIT_TAKES_STRINGS,
                                 .min_inputs = 1,
                                 .max_inputs = 1,
                                 .min_outputs = 1,
                                 .max_outputs = UNIQUE_OUTPUTS,
                                 ATTRS(unique_attrs),
                                 RULES(unique_types, unique_shapes, unique_reference, n_log_n_work)};
