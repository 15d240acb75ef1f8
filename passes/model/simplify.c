/* Local rewrites that leave less to do: nodes that change nothing, and chains of changes of shape. */
#include "ir/tensor/shape.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"
#include "passes/model/permutation.h"

static bool all_equal(const int64_t *items, size_t count, int64_t expected)
{
    for (size_t i = 0; i < count; i++)
        if (items[i] != expected)
            return false;
    return true;
}

static bool attr_is_all(const struct node *node, const char *name, int64_t expected)
{
    const restride_attr *attr = attr_named(node->attrs, name);
    return all_equal(attr->ints, attr->count, expected);
}

static bool ints_are_all(const struct value *value, int64_t expected)
{
    struct int_list list;
    return match_ints(value, &list) && all_equal(list.items, list.count, expected);
}

static bool is_pool_of_single_pixels(const struct node *pool)
{
    return pool->output_count == 1 && attr_is_all(pool, "kernel_shape", 1) && attr_is_all(pool, "strides", 1) &&
           attr_is_all(pool, "pads", 0);
}

static bool is_filled_with(const struct value *value, double expected)
{
    if (!is_constant(value) || !value->tensor.data)
        return false;
    const int64_t count = shape_count(shape_of(value));
    for (int64_t i = 0; i < count; i++)
        if (constant_along(value, i) != expected)
            return false;
    return true;
}

/* The operand that a binary node leaves as it is when the other one is all `neutral`. */
static struct value *operand_beside_neutral(const struct node *node, double neutral)
{
    const size_t sides = op_has(node->op, TRAIT_COMMUTATIVE) ? 2 : 1;
    for (size_t side = 0; side < sides; side++)
        if (same_shape(node->inputs[side], node->outputs[0]) && is_filled_with(node->inputs[1 - side], neutral))
            return node->inputs[side];
    return NULL;
}

static bool passes_input_through(const struct node *node)
{
    const struct value *input = node_input(node, 0);
    const struct value *output = node->outputs[0];
    switch (node->op) {
    case OP_IDENTITY:
        return true;
    case OP_CAST:
        return input->tensor.type == output->tensor.type;
    case OP_CONCAT:
        return node->input_count == 1;
    case OP_SPLIT:
        return node->output_count == 1 && same_shape(input, output);
    case OP_EXPAND:
    case OP_TILE:
        return same_shape(input, output);
    case OP_SLICE:
        /* A step of -1 keeps the shape too, and so do pads that add at one end what they remove at the other. */
        return same_shape(input, output) && (!node_input(node, 4) || ints_are_all(node->inputs[4], 1));
    case OP_PAD:
        return ints_are_all(node_input(node, 1), 0);
    case OP_MAX_POOL:
    case OP_AVERAGE_POOL:
        return is_pool_of_single_pixels(node);
    default:
        return op_has(node->op, TRAIT_RESHAPES) && same_shape(input, output);
    }
}

/* The input that the node's output is equal to, or NULL. */
static struct value *unchanged_input(const struct node *node)
{
    if (node->op == OP_MUL || node->op == OP_DIV || node->op == OP_POW)
        return operand_beside_neutral(node, 1);
    /* Adding zero turns -0 into +0, which a Softmax cannot tell. Such is a mask that hides nothing. */
    if (node->op == OP_ADD && private_consumer_if(node->outputs[0], OP_SOFTMAX))
        return operand_beside_neutral(node, 0);
    return passes_input_through(node) ? node->inputs[0] : NULL;
}

/* A 0 in a Reshape's target copies a dim of its input, and a symbolic dim may be 0. */
static bool target_suits(const struct node *reshape, const struct value *source)
{
    if (attr_int(reshape->attrs, "allowzero"))
        return true;
    const struct tensor *target = &reshape->inputs[1]->tensor;
    struct int_list listed;
    const int64_t *dims = match_ints(reshape->inputs[1], &listed) ? listed.items : target->elements;
    if (!dims)
        return false;
    const restride_shape *middle = shape_of(reshape->inputs[0]);
    for (int64_t i = 0; i < shape_count(&target->shape); i++) {
        const bool may_copy = dims[i] == 0 || !dim_is_integer(dims[i]);
        if (may_copy &&
            (i >= middle->rank || i >= shape_of(source)->rank || middle->dims[i] != shape_of(source)->dims[i]))
            return false;
    }
    return true;
}

static int count_unit_axes(const struct value *value)
{
    int count = 0;
    for (int axis = 0; axis < shape_of(value)->rank; axis++)
        count += shape_of(value)->dims[axis] == 1;
    return count;
}

/* Whether it may fail where a Reshape with a -1 would not. A Gather of one index relies on that. */
static bool squeezes_a_symbolic_axis(const struct node *node)
{
    const struct value *input = node->inputs[0], *output = node->outputs[0];
    return node->op == OP_SQUEEZE &&
           count_unit_axes(input) - count_unit_axes(output) != shape_of(input)->rank - shape_of(output)->rank;
}

static restride_status merge_reshapes(struct rewriter *rewriter, struct node *node)
{
    const struct node *first = node->inputs[0]->producer;
    if (!first || !op_has(first->op, TRAIT_RESHAPES) || !is_private(node->inputs[0]) ||
        attr_list_or_empty(first->attrs, "sized_axes")->count)
        return RESTRIDE_OK;
    struct value *source = first->inputs[0];
    const restride_shape *shape = shape_of(node->outputs[0]);
    if (same_shape(source, node->outputs[0]))
        return replace_value(rewriter, node->outputs[0], source);
    if (node->op == OP_RESHAPE && target_suits(node, source) && !squeezes_a_symbolic_axis(first))
        return replace_input(rewriter, node, 0, source);
    if (!shape_is_static(shape))
        return RESTRIDE_OK;
    struct value *target;
    TRY(graph_add_ints(rewriter->graph, shape->dims, (size_t)shape->rank, &target));
    const struct node_spec spec = {
        .op = OP_RESHAPE, SPEC_INPUTS(source, target), SPEC_ATTRS(INT_ATTR("allowzero", shape_count(shape) == 0))};
    return replace_node(rewriter, node, spec);
}

/* Slice and Squeeze are views, and a Gather is a copy. An index out of range still fails, in the Squeeze. */
static restride_status gather_to_slice(struct rewriter *rewriter, struct node *gather)
{
    struct value *data = gather->inputs[0];
    struct int_list index;
    if (is_constant(data) || data->tensor.elements || shape_of(data)->rank < 1 ||
        shape_of(gather->inputs[1])->rank != 0 || !match_ints(gather->inputs[1], &index))
        return RESTRIDE_OK;
    const int64_t axis = attr_axis(gather->attrs, "axis", shape_of(data)->rank);
    const bool is_sized = dim_is_integer(shape_of(data)->dims[axis]);
    const int64_t size = is_sized ? shape_of(data)->dims[axis] : MAX_TENSOR_BYTES;
    const int64_t start = index.items[0];
    if (start < -size || start >= size || (!is_sized && attr_int(gather->attrs, "zero_outside")))
        return RESTRIDE_OK;
    const int64_t end = start == -1 ? INT64_MAX : start + 1;
    struct value *starts;
    struct value *ends;
    struct value *axes;
    struct value *slice;
    TRY(graph_add_ints(rewriter->graph, &start, 1, &starts));
    TRY(graph_add_ints(rewriter->graph, &end, 1, &ends));
    TRY(graph_add_ints(rewriter->graph, &axis, 1, &axes));
    TRY(insert_op(rewriter, gather, (struct node_spec){.op = OP_SLICE, SPEC_INPUTS(data, starts, ends, axes)}, &slice));
    return replace_node(rewriter, gather, (struct node_spec){.op = OP_SQUEEZE, SPEC_INPUTS(slice, axes)});
}

static restride_status top_one_to_search(struct rewriter *rewriter, struct node *top)
{
    if (value_is_used(top->outputs[0]) || !is_scalar_equal_to(top->inputs[1], 1))
        return RESTRIDE_OK;
    const struct node_spec spec = {.op = attr_int(top->attrs, "largest") ? OP_ARG_MAX : OP_ARG_MIN,
                                   SPEC_INPUTS(top->inputs[0]),
                                   SPEC_ATTRS(INT_ATTR("axis", attr_int(top->attrs, "axis")))};
    struct value *indices;
    TRY(insert_op(rewriter, top, spec, &indices));
    indices->name = top->outputs[1]->name;
    return replace_value(rewriter, top->outputs[1], indices);
}

static restride_status simplify_node(struct rewriter *rewriter, struct node *node)
{
    struct value *same = unchanged_input(node);
    if (same)
        return replace_value(rewriter, node->outputs[0], same);
    if (op_has(node->op, TRAIT_RESHAPES))
        return merge_reshapes(rewriter, node);
    if (node->op == OP_TOP_K)
        return top_one_to_search(rewriter, node);
    if (node->op == OP_GATHER)
        return gather_to_slice(rewriter, node);
    return merge_transposes(rewriter, node);
}

restride_status simplify(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, simplify_node);
}

static restride_status simplify_unless_gather(struct rewriter *rewriter, struct node *node)
{
    return node->op == OP_GATHER ? RESTRIDE_OK : simplify_node(rewriter, node);
}

/* Other engines have no views, so for them a Slice and a Squeeze are no better. */
restride_status simplify_keeping_gathers(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, simplify_unless_gather);
}
