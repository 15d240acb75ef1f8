#include "passes/model/stack_appended.h"

#include "ir/body.h"
#include "ir/infer.h"
#include "ir/tensor/shape.h"
#include "passes/model/match.h"

#include <string.h>

restride_status concat_items(struct rewriter *rewriter, struct node *concat, struct sequence_items items,
                             struct value *rest, struct value **joined)
{
    const int64_t axis = attr_int(concat->attrs, "axis");
    struct value **parts;
    struct value *new_axis = NULL;
    TRY_NEW(parts, &rewriter->scratch, items.count + 1);
    if (attr_int(concat->attrs, "new_axis"))
        TRY(graph_add_ints(rewriter->graph, &axis, 1, &new_axis));
    for (size_t i = 0; i < items.count; i++) {
        parts[i] = items.values[i];
        if (new_axis)
            TRY(insert_op(rewriter, concat, (struct node_spec){.op = OP_UNSQUEEZE, SPEC_INPUTS(parts[i], new_axis)},
                          &parts[i]));
    }
    parts[items.count] = rest;
    return insert_op(rewriter, concat,
                     (struct node_spec){.op = OP_CONCAT,
                                        .inputs = parts,
                                        .input_count = items.count + (rest != NULL),
                                        SPEC_ATTRS(INT_ATTR("axis", axis))},
                     joined);
}

static size_t carried_count(const struct node *loop)
{
    return (size_t)attr_int(loop->attrs, "carried");
}

/* The body's SequenceInsert, if it is all that happens to the sequence there. */
static struct node *sole_append(const struct node *loop, size_t index)
{
    const struct graph *body = loop->bodies[0];
    struct node *append = private_consumer_if(body->inputs.items[LOOP_FIRST_CARRIED_INPUT + index], OP_SEQUENCE_INSERT);
    const struct value *result = body->outputs.items[LOOP_FIRST_CARRIED_OUTPUT + index].value;
    const bool is_sole = append && append->input_count == 2 && result->producer == append && !result->use_count &&
                         result->output_count == 1;
    return is_sole ? append : NULL;
}

/* Whether a dim of the body is a size, or that of a captured value. */
static bool is_same_in_all_iterations(const struct node *loop, int64_t dim)
{
    const struct graph *body = loop->bodies[0];
    for (size_t i = LOOP_FIRST_CARRIED_INPUT + carried_count(loop); i < body->inputs.count; i++) {
        const struct tensor *captured = &body->inputs.items[i]->tensor;
        for (int axis = 0; !captured->container && axis < captured->shape.rank; axis++)
            if (captured->shape.dims[axis] == dim)
                return true;
    }
    return dim_is_integer(dim);
}

/* Counted from the front; -1 if it is out of range. */
static int joined_axis(const struct node *concat, int item_rank)
{
    const int64_t rank = item_rank + (attr_int(concat->attrs, "new_axis") != 0);
    const int64_t axis = attr_int(concat->attrs, "axis");
    if (axis < -rank || axis >= rank)
        return -1;
    return (int)(axis < 0 ? axis + rank : axis);
}

bool can_stack_appended(const struct node *loop, size_t index, struct sequence_items initial)
{
    const struct node *append = sole_append(loop, index);
    if (!append || !initial.values || loop->outputs[index]->output_count || !loop->outputs[index]->uses)
        return false;
    const restride_shape *item = shape_of(append->inputs[1]);
    /* Without an iteration the stack has no dims but the known ones, and would not fit the earlier items. */
    if (item->rank < 0 || item->rank == RESTRIDE_MAX_RANK || (initial.count && !shape_is_static(item)))
        return false;
    FOR_EACH_USE (use, loop->outputs[index]) {
        const int axis = use->node->op == OP_CONCAT_FROM_SEQUENCE ? joined_axis(use->node, item->rank) : -1;
        if (axis < 0 || !(attr_int(use->node->attrs, "new_axis") || is_same_in_all_iterations(loop, item->dims[axis])))
            return false;
    }
    return true;
}

static void take_out_of_body(struct graph *body, struct node *append, size_t index)
{
    graph_replace_uses(body, append->outputs[0], append->inputs[1]);
    graph_remove_node(body, append);
    const size_t input = LOOP_FIRST_CARRIED_INPUT + index;
    body->inputs.items[input]->is_input = false;
    body->inputs.count--;
    for (size_t i = input; i < body->inputs.count; i++)
        body->inputs.items[i] = body->inputs.items[i + 1];
    const struct graph_output stacked = body->outputs.items[LOOP_FIRST_CARRIED_OUTPUT + index];
    for (size_t i = LOOP_FIRST_CARRIED_OUTPUT + index; i + 1 < body->outputs.count; i++)
        body->outputs.items[i] = body->outputs.items[i + 1];
    body->outputs.items[body->outputs.count - 1] = stacked;
}

static restride_status stop_carrying(struct graph *graph, struct node *loop, size_t index)
{
    take_out_of_body(loop->bodies[0], sole_append(loop, index), index);
    for (size_t i = LOOP_FIRST_CARRIED_INPUT + index; i < loop->input_count; i++)
        TRY(node_set_input(graph, loop, i, node_input(loop, i + 1)));
    struct value *stacked = loop->outputs[index];
    memmove((void *)(loop->outputs + index), (void *)(loop->outputs + index + 1),
            (loop->output_count - index - 1) * sizeof *loop->outputs);
    loop->outputs[loop->output_count - 1] = stacked;
    stacked->tensor.shape.rank = -1;
    TRY(node_set_attr(graph, loop, &(restride_attr)INT_ATTR("carried", (int64_t)carried_count(loop) - 1)));
    return node_infer(graph, loop);
}

/* Merges the axes `axis` and `axis + 1`. */
static restride_status merge_axes(struct rewriter *rewriter, struct node *place, int axis, struct value **x)
{
    const int bounds[] = {0, axis, axis + 1, axis + 2, shape_of(*x)->rank};
    struct value *dims[COUNT_OF(bounds) - 1];
    for (size_t i = 0; i < COUNT_OF(dims); i++)
        TRY(insert_op(rewriter, place,
                      (struct node_spec){.op = OP_SHAPE,
                                         SPEC_INPUTS(*x),
                                         SPEC_ATTRS(INT_ATTR("start", bounds[i]), INT_ATTR("end", bounds[i + 1]))},
                      &dims[i]));
    struct value *length;
    struct value *shape;
    TRY(insert_op(rewriter, place, (struct node_spec){.op = OP_MUL, SPEC_INPUTS(dims[1], dims[2])}, &length));
    TRY(insert_op(
        rewriter, place,
        (struct node_spec){.op = OP_CONCAT, SPEC_INPUTS(dims[0], length, dims[3]), SPEC_ATTRS(INT_ATTR("axis", 0))},
        &shape));
    return insert_op(rewriter, place,
                     (struct node_spec){.op = OP_RESHAPE, SPEC_INPUTS(*x, shape), SPEC_ATTRS(INT_ATTR("allowzero", 1))},
                     x);
}

static restride_status replace_concat(struct rewriter *rewriter, struct node *concat, struct value *stacked,
                                      struct sequence_items initial)
{
    const int rank = shape_of(stacked)->rank;
    const int axis = joined_axis(concat, rank - 1);
    int64_t order[RESTRIDE_MAX_RANK];
    for (int i = 0; i < rank; i++)
        order[i] = i == axis ? 0 : i + (i < axis);
    struct value *joined;
    TRY(insert_op(rewriter, concat,
                  (struct node_spec){
                      .op = OP_TRANSPOSE, SPEC_INPUTS(stacked), SPEC_ATTRS(INTS_ATTR("perm", order, (size_t)rank))},
                  &joined));
    if (!attr_int(concat->attrs, "new_axis"))
        TRY(merge_axes(rewriter, concat, axis, &joined));
    if (initial.count)
        TRY(concat_items(rewriter, concat, initial, joined, &joined));
    joined->name = concat->outputs[0]->name;
    graph_replace_uses(rewriter->graph, concat->outputs[0], joined);
    graph_remove_node(rewriter->graph, concat);
    return RESTRIDE_OK;
}

restride_status stack_appended(struct rewriter *rewriter, struct node *loop, size_t index,
                               struct sequence_items initial)
{
    struct value *stacked = loop->outputs[index];
    LIST(struct node *) concats = {0};
    FOR_EACH_USE (use, stacked)
        TRY_PUSH(concats, &rewriter->scratch, use->node);
    TRY(stop_carrying(rewriter->graph, loop, index));
    for (size_t i = 0; i < concats.count; i++)
        TRY(replace_concat(rewriter, concats.items[i], stacked, initial));
    return RESTRIDE_OK;
}
