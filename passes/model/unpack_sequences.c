/* Follows which tensors each sequence holds, and lets its readers take them directly. Nothing is released before the
 * end, since an item that is out of use may still be asked for. */
#include "base/sizes.h"
#include "ir/body.h"
#include "ir/infer.h"
#include "ir/ops/elements.h"
#include "ir/ops/rules.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"
#include "passes/model/stack_appended.h"

/* Each sequence has a list of its own, so these keep the work linear. */
enum { MOST_ITEMS = 4096, MOST_LISTED_ITEMS = 1 << 22, MOST_SPLIT_PARTS = 1 << 16 };

struct unpacker {
    struct rewriter *rewriter;
    struct sequence_items *items; /* by value id; the pass makes no new sequences */
    size_t listed_count, part_count;
    bool has_changed;
};

static struct sequence_items items_of(const struct unpacker *unpacker, const struct value *value)
{
    return value->tensor.container == RESTRIDE_SEQUENCE ? unpacker->items[value->id] : (struct sequence_items){0};
}

/* Gives NULL past the limits. */
static restride_status start_list(struct unpacker *unpacker, const struct node *node, size_t count,
                                  struct value ***values)
{
    *values = NULL;
    if (count > MOST_ITEMS || unpacker->listed_count > MOST_LISTED_ITEMS)
        return RESTRIDE_OK;
    unpacker->listed_count += count;
    TRY_NEW(*values, &unpacker->rewriter->scratch, count + 1);
    unpacker->items[node->outputs[0]->id] = (struct sequence_items){*values, count};
    return RESTRIDE_OK;
}

static bool match_integer(const struct value *value, int64_t *integer)
{
    *integer = may_have_elements(&value->tensor) && tensor_count(&value->tensor) == 1 ? dim_at(&value->tensor, 0)
                                                                                      : DIM_UNKNOWN;
    return dim_is_integer(*integer);
}

/* There are `places` positions, and the last is the default. One out of range is left to fail where it runs. */
static bool match_position(const struct value *given, size_t count, size_t places, size_t *position)
{
    int64_t integer = (int64_t)places - 1;
    if ((given && !match_integer(given, &integer)) || integer < -(int64_t)count || integer >= (int64_t)places)
        return false;
    *position = (size_t)(integer < 0 ? integer + (int64_t)count : integer);
    return true;
}

static restride_status replace(struct unpacker *unpacker, struct node *node, struct value *replacement)
{
    graph_replace_uses(unpacker->rewriter->graph, node->outputs[0], replacement);
    unpacker->has_changed = true;
    return RESTRIDE_OK;
}

static restride_status replace_by_scalar(struct unpacker *unpacker, struct node *node, double scalar)
{
    struct value *constant;
    TRY(graph_add_scalar(unpacker->rewriter->graph, node->outputs[0]->tensor.type, scalar, &constant));
    return replace(unpacker, node, constant);
}

static restride_status follow_construct(struct unpacker *unpacker, const struct node *node)
{
    struct value **values;
    TRY(start_list(unpacker, node, node->input_count, &values));
    for (size_t i = 0; values && i < node->input_count; i++)
        values[i] = node->inputs[i];
    return RESTRIDE_OK;
}

static restride_status follow_insert_or_erase(struct unpacker *unpacker, const struct node *node)
{
    const struct sequence_items before = items_of(unpacker, node->inputs[0]);
    const size_t inserts = node->op == OP_SEQUENCE_INSERT;
    size_t position;
    if (!before.values ||
        !match_position(node_input(node, 1 + inserts), before.count, before.count + inserts, &position))
        return RESTRIDE_OK;
    struct value **values;
    TRY(start_list(unpacker, node, inserts ? before.count + 1 : before.count - 1, &values));
    for (size_t i = 0; values && i <= before.count; i++) {
        if (inserts && i == position)
            *values++ = node->inputs[1];
        if (i < before.count && (inserts || i != position))
            *values++ = before.values[i];
    }
    return RESTRIDE_OK;
}

/* The length of a SplitToSequence's parts, if one number gives it and is known; or 0. */
static int64_t part_length(const struct node *split)
{
    const struct value *given = node_input(split, 1);
    int64_t length = 1;
    return !given || (shape_of(given)->rank == 0 && match_integer(given, &length) && length > 0) ? length : 0;
}

/* 0 unless it is known. */
static int64_t count_parts(const struct node *split, int axis)
{
    const struct value *given = node_input(split, 1);
    if (given && shape_of(given)->rank == 1)
        return max_i64(shape_of(given)->dims[0], 0);
    const int64_t total = shape_of(split->inputs[0])->dims[axis];
    return total > 0 && part_length(split) ? (total - 1) / part_length(split) + 1 : 0;
}

static restride_status lengths_of_parts(struct graph *graph, const struct node *split, int axis, int64_t count,
                                        struct value **lengths)
{
    *lengths = node_input(split, 1);
    if (!*lengths || shape_of(*lengths)->rank == 1)
        return RESTRIDE_OK;
    const int64_t total = shape_of(split->inputs[0])->dims[axis];
    TRY(graph_add_constant(graph, "lengths", RESTRIDE_INT64, &(restride_shape){1, {count}}, NULL, lengths));
    int64_t *items = (*lengths)->tensor.data;
    for (int64_t i = 0; i < count; i++)
        items[i] = min_i64(part_length(split), total - i * part_length(split));
    return RESTRIDE_OK;
}

static bool drops_axis(const struct node *split)
{
    return !node_input(split, 1) && !attr_int(split->attrs, "keepdims");
}

static restride_status follow_split(struct unpacker *unpacker, struct node *node)
{
    struct rewriter *rewriter = unpacker->rewriter;
    const int rank = shape_of(node->inputs[0])->rank;
    const int axis = rank > 0 ? attr_axis(node->attrs, "axis", rank) : 0;
    const int64_t count = rank > 0 ? count_parts(node, axis) : 0;
    struct value **values = NULL;
    if (count && unpacker->part_count < MOST_SPLIT_PARTS)
        TRY(start_list(unpacker, node, (size_t)count, &values));
    if (!values)
        return RESTRIDE_OK;
    unpacker->part_count += (size_t)count;
    unpacker->has_changed = true;
    struct value *lengths;
    struct value *axes;
    struct node *split;
    TRY(lengths_of_parts(rewriter->graph, node, axis, count, &lengths));
    TRY(graph_add_ints(rewriter->graph, &(int64_t){axis}, 1, &axes));
    TRY(graph_add_node(rewriter->graph,
                       &(struct node_spec){.op = OP_SPLIT,
                                           SPEC_INPUTS(node->inputs[0], lengths),
                                           SPEC_ATTRS(INT_ATTR("axis", axis)),
                                           .output_count = (size_t)count,
                                           .like = node,
                                           .before = node},
                       &split));
    for (int64_t i = 0; i < count; i++) {
        values[i] = split->outputs[i];
        if (drops_axis(node))
            TRY(insert_op(rewriter, node, (struct node_spec){.op = OP_SQUEEZE, SPEC_INPUTS(values[i], axes)},
                          &values[i]));
    }
    return RESTRIDE_OK;
}

/* A Slice of a part that is not there would be empty. So its step of 1 comes from a Gather that fails unless the size
 * is positive, and that is folded once the size is known. In IR XML a Gather gives 0, which we refuse as a step. */
static restride_status insert_checked_step(struct rewriter *rewriter, struct node *place, struct value *size,
                                           struct value **step)
{
    struct value *one;
    struct value *is_missing;
    TRY(graph_add_ints(rewriter->graph, &(int64_t){1}, 1, &one));
    TRY(insert_binary(rewriter, place, OP_LESS, size, one, &is_missing));
    TRY(insert_cast(rewriter, place, RESTRIDE_INT64, &is_missing));
    return insert_binary(rewriter, place, OP_GATHER, one, is_missing, step);
}

static restride_status slice_part(struct rewriter *rewriter, struct node *place, const struct node *split,
                                  int64_t position, struct value **part)
{
    const int64_t axis = attr_int(split->attrs, "axis");
    struct value *whole = split->inputs[0], *length = split->inputs[1];
    struct value *start, *size, *end, *axes, *step;
    TRY(insert_cast(rewriter, place, RESTRIDE_INT64, &length));
    TRY(graph_add_ints(rewriter->graph, &position, 1, &start));
    TRY(insert_binary(rewriter, place, OP_MUL, length, start, &start));
    TRY(graph_add_ints(rewriter->graph, &axis, 1, &axes));
    TRY(insert_op(rewriter, place, (struct node_spec){.op = OP_SHAPE, SPEC_INPUTS(whole)}, &size));
    TRY(insert_binary(rewriter, place, OP_GATHER, size, axes, &size));
    TRY(insert_binary(rewriter, place, OP_SUB, size, start, &size));
    TRY(insert_binary(rewriter, place, OP_MIN, size, length, &size));
    TRY(insert_checked_step(rewriter, place, size, &step));
    TRY(insert_binary(rewriter, place, OP_ADD, start, length, &end));
    return insert_op(rewriter, place, (struct node_spec){.op = OP_SLICE, SPEC_INPUTS(whole, start, end, axes, step)},
                     part);
}

/* One of equal parts can be cut out without knowing how many there are. */
static restride_status cut_part(struct unpacker *unpacker, struct node *node, const struct node *split,
                                int64_t position)
{
    struct rewriter *rewriter = unpacker->rewriter;
    const int64_t axis = attr_int(split->attrs, "axis");
    const struct value *length = node_input(split, 1);
    struct value *part;
    if (!length) {
        struct value *index;
        TRY(graph_add_constant(rewriter->graph, "position", RESTRIDE_INT64, &(restride_shape){!drops_axis(split), {1}},
                               &position, &index));
        TRY(insert_op(rewriter, node,
                      (struct node_spec){
                          .op = OP_GATHER, SPEC_INPUTS(split->inputs[0], index), SPEC_ATTRS(INT_ATTR("axis", axis))},
                      &part));
        return replace(unpacker, node, part);
    }
    if (shape_of(length)->rank != 0 || position < 0 || position > MOST_ITEMS)
        return RESTRIDE_OK;
    TRY(slice_part(rewriter, node, split, position, &part));
    return replace(unpacker, node, part);
}

static restride_status unpack_at(struct unpacker *unpacker, struct node *node)
{
    const struct sequence_items items = items_of(unpacker, node->inputs[0]);
    size_t position;
    if (items.values)
        return match_position(node->inputs[1], items.count, items.count, &position)
                   ? replace(unpacker, node, items.values[position])
                   : RESTRIDE_OK;
    const struct node *split = producer_if(node->inputs[0], OP_SPLIT_TO_SEQUENCE);
    int64_t given;
    return split && match_integer(node->inputs[1], &given) ? cut_part(unpacker, node, split, given) : RESTRIDE_OK;
}

static restride_status unpack_concat(struct unpacker *unpacker, struct node *node)
{
    const struct sequence_items items = items_of(unpacker, node->inputs[0]);
    if (!items.count || unpacker->part_count >= MOST_SPLIT_PARTS)
        return RESTRIDE_OK;
    unpacker->part_count += items.count;
    struct value *joined;
    TRY(concat_items(unpacker->rewriter, node, items, NULL, &joined));
    joined->name = node->outputs[0]->name;
    return replace(unpacker, node, joined);
}

static restride_status unpack_loop(struct unpacker *unpacker, struct node *node)
{
    for (size_t i = (size_t)attr_int(node->attrs, "carried"); i-- > 0;) {
        const struct sequence_items initial = items_of(unpacker, node->inputs[LOOP_FIRST_CARRIED_INPUT + i]);
        if (!can_stack_appended(node, i, initial))
            continue;
        TRY(stack_appended(unpacker->rewriter, node, i, initial));
        unpacker->has_changed = true;
    }
    return RESTRIDE_OK;
}

static restride_status unpack_optional(struct unpacker *unpacker, struct node *node)
{
    struct value *element = node_input(node, 0);
    const struct node *wrapper = producer_if(element, OP_OPTIONAL);
    if (wrapper)
        element = node_input(wrapper, 0);
    if (element && element->tensor.container & RESTRIDE_OPTIONAL)
        return RESTRIDE_OK;
    if (node->op == OP_OPTIONAL_HAS_ELEMENT)
        return replace_by_scalar(unpacker, node, element != NULL);
    return element ? replace(unpacker, node, element) : RESTRIDE_OK;
}

static restride_status unpack(struct unpacker *unpacker, struct node *node)
{
    switch (node->op) {
    case OP_IDENTITY:
        return node->inputs[0]->tensor.container ? replace(unpacker, node, node->inputs[0]) : RESTRIDE_OK;
    case OP_SEQUENCE_EMPTY:
    case OP_SEQUENCE_CONSTRUCT:
        return follow_construct(unpacker, node);
    case OP_SEQUENCE_INSERT:
    case OP_SEQUENCE_ERASE:
        return follow_insert_or_erase(unpacker, node);
    case OP_SPLIT_TO_SEQUENCE:
        return follow_split(unpacker, node);
    case OP_SEQUENCE_AT:
        return unpack_at(unpacker, node);
    case OP_SEQUENCE_LENGTH: {
        const struct sequence_items items = items_of(unpacker, node->inputs[0]);
        return items.values ? replace_by_scalar(unpacker, node, (double)items.count) : RESTRIDE_OK;
    }
    case OP_CONCAT_FROM_SEQUENCE:
        return unpack_concat(unpacker, node);
    case OP_LOOP:
        return unpack_loop(unpacker, node);
    case OP_OPTIONAL_HAS_ELEMENT:
    case OP_OPTIONAL_GET_ELEMENT:
        return unpack_optional(unpacker, node);
    default:
        return RESTRIDE_OK;
    }
}

restride_status unpack_sequences(struct rewriter *rewriter)
{
    struct unpacker unpacker = {rewriter};
    TRY_NEW(unpacker.items, &rewriter->scratch, rewriter->graph->values.count);
    FOR_EACH_NODE (node, rewriter->graph) {
        /* More is known of a tensor than was of the items of its sequence. */
        if (unpacker.has_changed)
            TRY(node_infer(rewriter->graph, node));
        TRY(unpack(&unpacker, node));
    }
    return unpacker.has_changed ? remove_dead_nodes(rewriter) : RESTRIDE_OK;
}
