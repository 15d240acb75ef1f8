/* A Concat that takes all the parts of a tensor in their order takes that tensor instead. Its producer can then write
 * into the Concat, and the parts are views of that place, as in the blocks of a YOLO. */
#include "passes/model/match.h"
#include "passes/model/passes.h"

static size_t count_parts_of_split(const struct node *split, struct value *const *parts, size_t available, int axis)
{
    const int rank = shape_of(split->inputs[0])->rank;
    if (split->output_count > available || rank < 0 || attr_axis(split->attrs, "axis", rank) != axis)
        return 0;
    for (size_t i = 0; i < split->output_count; i++)
        if (parts[i] != split->outputs[i])
            return 0;
    return split->output_count;
}

static size_t count_slices(const struct value *whole, struct value *const *parts, size_t available, int axis)
{
    int64_t covered = 0, first;
    for (size_t i = 0; i < available; i++) {
        const struct node *slice = producer_if(parts[i], OP_SLICE);
        if (!match_slice_along(slice, axis, &first) || slice->inputs[0] != whole || first != covered ||
            shape_of(parts[i])->dims[axis] < 0)
            return 0;
        covered += shape_of(parts[i])->dims[axis];
        if (covered == shape_of(whole)->dims[axis])
            return i + 1;
    }
    return 0;
}

/* How many of the parts, from the first on, make up the input of its producer; 0 if they do not. */
static size_t count_parts(struct value *const *parts, size_t available, int axis)
{
    const struct node *node = parts[0]->producer;
    if (node && node->op == OP_SPLIT)
        return count_parts_of_split(node, parts, available, axis);
    return node && node->op == OP_SLICE ? count_slices(node->inputs[0], parts, available, axis) : 0;
}

static restride_status rejoin(struct rewriter *rewriter, struct node *concat)
{
    if (concat->op != OP_CONCAT || shape_of(concat->outputs[0])->rank <= 0)
        return RESTRIDE_OK;
    const int axis = attr_axis(concat->attrs, "axis", shape_of(concat->outputs[0])->rank);
    const size_t count = concat->input_count;
    struct value **parts = arena_copy(&rewriter->scratch, concat->inputs, count, sizeof *parts);
    TRY_ALLOC(parts);
    size_t kept = 0;
    for (size_t i = 0; i < count; kept++) {
        const size_t joined = count_parts(parts + i, count - i, axis);
        TRY(node_set_input(rewriter->graph, concat, kept, joined ? parts[i]->producer->inputs[0] : parts[i]));
        i += joined ? joined : 1;
    }
    while (concat->input_count > kept)
        TRY(node_set_input(rewriter->graph, concat, concat->input_count - 1, NULL));
    for (size_t i = 0; i < count; i++)
        if (parts[i]->producer && !parts[i]->producer->is_removed)
            TRY(release_value(rewriter, parts[i], concat));
    return kept == 1 && count > 1 ? replace_value(rewriter, concat->outputs[0], concat->inputs[0]) : RESTRIDE_OK;
}

restride_status rejoin_splits(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, rejoin);
}
