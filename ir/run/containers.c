/* Runs the operators on sequences and optionals. */
#include "base/sizes.h"
#include "ir/ops/rules.h"
#include "ir/run/interpreter.h"

#include <string.h>

/* A sequence has a datum for each item, also where the items are empty and so cost the model nothing. */
enum { MOST_SPLIT_ITEMS = 1 << 24 };

static restride_status pass_on(const struct node_run *run)
{
    run->outputs[0] = datum_move(&run->inputs[0]);
    return RESTRIDE_OK;
}

static restride_status construct(const struct node_run *run)
{
    run->outputs[0] = empty_sequence(run->node->outputs[0]->tensor.type);
    for (size_t i = 0; i < run->node->input_count; i++)
        TRY(sequence_insert(run->interpreter->pool, &run->outputs[0], i, &run->inputs[i]));
    return RESTRIDE_OK;
}

/* There are `places` positions, and the last is the default. Negative ones count from the number of items. */
static restride_status read_position(const struct node_run *run, size_t index, size_t places, size_t *position)
{
    const int64_t count = (int64_t)run->inputs[0].item_count;
    int64_t given = (int64_t)places - 1;
    if (node_input(run->node, index))
        TRY(datum_integer(&run->inputs[index], "the position", &given));
    if (given < -count || given >= (int64_t)places)
        return INVALID_ARGUMENT("the position %" PRId64 " is outside a sequence of %" PRId64 " items", given, count);
    *position = (size_t)(given < 0 ? given + count : given);
    return RESTRIDE_OK;
}

static restride_status insert(const struct node_run *run)
{
    size_t position;
    TRY(read_position(run, 2, run->inputs[0].item_count + 1, &position));
    TRY(sequence_insert(run->interpreter->pool, &run->inputs[0], position, &run->inputs[1]));
    return pass_on(run);
}

static restride_status erase(const struct node_run *run)
{
    size_t position;
    TRY(read_position(run, 1, run->inputs[0].item_count, &position));
    TRY(sequence_erase(run->interpreter->pool, &run->inputs[0], position));
    return pass_on(run);
}

static restride_status item_at(const struct node_run *run)
{
    size_t position;
    TRY(read_position(run, 1, run->inputs[0].item_count, &position));
    run->outputs[0] = datum_share(sequence_item(&run->inputs[0], position));
    return RESTRIDE_OK;
}

static restride_status length(const struct node_run *run)
{
    return integer_datum(run->interpreter->pool, RESTRIDE_INT64, (int64_t)run->inputs[0].item_count, &run->outputs[0]);
}

static restride_status append_part(const struct node_run *run, int axis, int64_t first, int64_t size)
{
    const struct tensor *whole = &run->inputs[0].tensor;
    restride_shape shape = whole->shape;
    shape.dims[axis] = size;
    if (!node_input(run->node, 1) && !attr_int(run->node->attrs, "keepdims"))
        memmove(shape.dims + axis, shape.dims + axis + 1, (size_t)(--shape.rank - axis) * sizeof *shape.dims);
    struct block_pool *pool = run->interpreter->pool;
    struct datum part;
    TRY(datum_allocate(pool, whole->type, &shape, &part));
    const struct lanes lanes = lanes_along(&whole->shape, axis);
    for (int64_t row = 0; size && lanes.inner && row < lanes.outer; row++)
        copy_elements(&part.tensor, row * size * lanes.inner, whole, (row * lanes.size + first) * lanes.inner,
                      size * lanes.inner);
    const restride_status status = sequence_insert(pool, &run->outputs[0], run->outputs[0].item_count, &part);
    datum_release(pool, &part);
    return status;
}

static restride_status split_by_lengths(const struct node_run *run, int axis, int64_t total)
{
    const struct tensor *lengths = &run->inputs[1].tensor;
    int64_t first = 0;
    int64_t done = 0;
    for (; done < tensor_count(lengths); done++) {
        const int64_t size = integer_at(lengths, done);
        if (size < 0 || size > total - first)
            break;
        TRY(append_part(run, axis, first, size));
        first += size;
    }
    return done == tensor_count(lengths) && first == total
               ? RESTRIDE_OK
               : INVALID_ARGUMENT("the lengths must be sizes that add up to %" PRId64, total);
}

static restride_status split(const struct node_run *run)
{
    const struct tensor *whole = &run->inputs[0].tensor;
    int axis;
    TRY(resolve_axis(attr_int(run->node->attrs, "axis"), whole->shape.rank, &axis));
    const int64_t total = whole->shape.dims[axis];
    run->outputs[0] = empty_sequence(whole->type);
    const bool has_lengths = node_input(run->node, 1) != NULL;
    if (has_lengths && run->inputs[1].tensor.shape.rank > 0)
        return split_by_lengths(run, axis, total);
    const int64_t size = has_lengths ? min_i64(integer_at(&run->inputs[1].tensor, 0), total + 1) : 1;
    if (size < 1)
        return INVALID_ARGUMENT("the length of a part is %" PRId64 ", but must be positive", size);
    if (total / size > MOST_SPLIT_ITEMS)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "the parts are past the limit of %d", MOST_SPLIT_ITEMS);
    for (int64_t first = 0; first < total; first += size)
        TRY(append_part(run, axis, first, min_i64(size, total - first)));
    return RESTRIDE_OK;
}

static restride_status concat(const struct node_run *run)
{
    return sequence_join(run->interpreter->pool, &run->inputs[0], attr_int(run->node->attrs, "axis"),
                         attr_int(run->node->attrs, "new_axis") != 0, &run->outputs[0]);
}

static restride_status optional(const struct node_run *run)
{
    if (run->node->input_count)
        return pass_on(run);
    run->outputs[0] = (struct datum){.tensor.type = run->node->outputs[0]->tensor.type, .is_absent = true};
    return RESTRIDE_OK;
}

static restride_status has_element(const struct node_run *run)
{
    return integer_datum(run->interpreter->pool, RESTRIDE_BOOL, run->node->input_count && !run->inputs[0].is_absent,
                         &run->outputs[0]);
}

static restride_status get_element(const struct node_run *run)
{
    return run->inputs[0].is_absent ? INVALID_ARGUMENT("the optional has no element") : pass_on(run);
}

node_function *const container_functions[OP_COUNT] = {
    [OP_IDENTITY] = pass_on,
    [OP_SEQUENCE_EMPTY] = construct,
    [OP_SEQUENCE_CONSTRUCT] = construct,
    [OP_SEQUENCE_INSERT] = insert,
    [OP_SEQUENCE_ERASE] = erase,
    [OP_SEQUENCE_AT] = item_at,
    [OP_SEQUENCE_LENGTH] = length,
    [OP_SPLIT_TO_SEQUENCE] = split,
    [OP_CONCAT_FROM_SEQUENCE] = concat,
    [OP_OPTIONAL] = optional,
    [OP_OPTIONAL_HAS_ELEMENT] = has_element,
    [OP_OPTIONAL_GET_ELEMENT] = get_element,
};
