/* Keeps activations in bytes, and unsigned, up to the nodes that compute with them. */
#include "ir/semantics/quantization.h"
#include "ir/semantics/resize_coordinates.h"
#include "passes/model/dequantized.h"
#include "passes/model/passes.h"

/* Bounds the search through nodes that only move bytes. */
enum { MOST_MOVES = 8 };

/* A window that lies wholly in the padding gives minus infinity, which no byte stands for. */
static bool always_meets_input(const struct node *pool)
{
    const restride_attr *kernel = attr_named(pool->attrs, "kernel_shape"), *pads = attr_named(pool->attrs, "pads");
    for (size_t i = 0; i < 2 * kernel->count; i++)
        if (attr_item_or(pads, i, 0) >= kernel->ints[i % kernel->count] ||
            attr_item_or(attr_named(pool->attrs, "dilations"), i % kernel->count, 1) != 1)
            return false;
    return true;
}

/* Whether each element of its results is one of input 0, chosen by its place or by the order of the values. */
static bool only_moves(const struct node *node)
{
    switch (node->op) {
    case OP_MAX_POOL:
        return node->outputs[0] && (node->output_count == 1 || !node->outputs[1]) && always_meets_input(node);
    case OP_RESIZE:
        return resize_copies_inputs(node->attrs);
    case OP_GATHER:
        return !attr_int(node->attrs, "zero_outside");
    case OP_SPLIT:
        for (size_t i = 0; i < node->output_count; i++)
            if (!node->outputs[i])
                return false;
        return true;
    default:
        return node->op == OP_TRANSPOSE || node->op == OP_SLICE || op_has(node->op, TRAIT_RESHAPES);
    }
}

/* Signed bytes become unsigned, which the kernels read where they lie. */

static bool has_one_constant_zero(const struct node *node)
{
    double zero;
    return is_single(node->inputs[1]) && (!node_input(node, 2) || match_scalar(node->inputs[2], &zero));
}

static bool is_only_dequantized(const struct value *bytes, int moves)
{
    FOR_EACH_USE (use, bytes) {
        const struct node *node = use->node;
        if (use->index != 0 || !(node->op == OP_DEQUANTIZE ? has_one_constant_zero(node) : moves && only_moves(node)))
            return false;
        for (size_t i = 0; node->op != OP_DEQUANTIZE && i < node->output_count; i++)
            if (node->outputs[i] && !is_only_dequantized(node->outputs[i], moves - 1))
                return false;
    }
    return !bytes->output_count;
}

static restride_status raise_zero(struct rewriter *rewriter, struct node *node)
{
    double zero = 0;
    match_scalar(node_input(node, 2), &zero);
    struct value *raised;
    TRY(graph_add_scalar(rewriter->graph, RESTRIDE_UINT8, zero - INT8_MIN, &raised));
    return replace_input(rewriter, node, 2, raised);
}

static restride_status retype(struct rewriter *rewriter, struct value *bytes)
{
    bytes->tensor.type = RESTRIDE_UINT8;
    FOR_EACH_USE (use, bytes) {
        struct node *node = use->node;
        for (size_t i = 0; node->op != OP_DEQUANTIZE && i < node->output_count; i++)
            if (node->outputs[i])
                TRY(retype(rewriter, node->outputs[i]));
        if (node->op == OP_DEQUANTIZE)
            TRY(raise_zero(rewriter, node));
    }
    return RESTRIDE_OK;
}

/* Adding a missing zero point would move the uses that retype walks along, so that comes first. */
static restride_status spell_out_zero(struct rewriter *rewriter, struct node *node)
{
    struct value *zero;
    if (node->op != OP_DEQUANTIZE || node->inputs[0]->tensor.type != RESTRIDE_INT8 || node_input(node, 2) ||
        !is_single(node->inputs[1]) || folds_to_constant(node->inputs[0]))
        return RESTRIDE_OK;
    TRY(graph_add_scalar(rewriter->graph, RESTRIDE_INT8, 0, &zero));
    return node_set_input(rewriter->graph, node, 2, zero);
}

static restride_status make_unsigned(struct rewriter *rewriter, struct node *node)
{
    if (node->op != OP_QUANTIZE || node->outputs[0]->tensor.type != RESTRIDE_INT8 || !has_one_constant_zero(node) ||
        folds_to_constant(node->inputs[0]) || !is_only_dequantized(node->outputs[0], MOST_MOVES))
        return RESTRIDE_OK;
    TRY(raise_zero(rewriter, node));
    if (attr_int(node->attrs, "output_dtype"))
        TRY(node_set_attr(rewriter->graph, node, &(restride_attr)INT_ATTR("output_dtype", 0)));
    return retype(rewriter, node->outputs[0]);
}

/* A DequantizeLinear moves past the nodes that only move its results. */

static bool match_activation(const struct value *value, struct byte_meaning *meaning)
{
    return match_byte_meaning(producer_if(value, OP_DEQUANTIZE), meaning) &&
           !folds_to_constant(value->producer->inputs[0]);
}

/* Returns how many of the first inputs are bytes of one meaning and pass through the node. */
static size_t count_moved_inputs(const struct node *node)
{
    struct byte_meaning first, other;
    if (!node->input_count || !match_activation(node->inputs[0], &first))
        return 0;
    if (node->op != OP_CONCAT)
        return only_moves(node);
    for (size_t i = 1; i < node->input_count; i++)
        if (!match_activation(node->inputs[i], &other) || !same_byte_meaning(&first, &other))
            return 0;
    return node->input_count;
}

static restride_status sink(struct rewriter *rewriter, struct node *node)
{
    struct byte_meaning meaning;
    if (node->op == OP_SHAPE && match_activation(node->inputs[0], &meaning))
        return replace_input(rewriter, node, 0, node->inputs[0]->producer->inputs[0]);
    const size_t moved = count_moved_inputs(node);
    if (!moved)
        return RESTRIDE_OK;
    const struct node *dequantize = node->inputs[0]->producer;
    struct value *scale = dequantize->inputs[1], *zero = node_input(dequantize, 2);
    struct node *next = node->next;
    for (size_t i = 0; i < node->output_count; i++) {
        struct value *result = node->outputs[i], *floats;
        if (value_is_used(result)) {
            /* It takes over the uses before it reads the result itself. */
            const struct node_spec spec = {.op = OP_DEQUANTIZE,
                                           SPEC_INPUTS(dequantize->inputs[0], scale, zero),
                                           .like = dequantize,
                                           .before = next};
            TRY(graph_add_op(rewriter->graph, &spec, &floats));
            floats->name = result->name;
            floats->tensor.shape = result->tensor.shape;
            graph_replace_uses(rewriter->graph, result, floats);
            TRY(node_set_input(rewriter->graph, floats->producer, 0, result));
        }
        if (result)
            result->tensor.type = dequantize->inputs[0]->tensor.type;
    }
    for (size_t i = 0; i < moved; i++)
        TRY(replace_input(rewriter, node, i, node->inputs[i]->producer->inputs[0]));
    return RESTRIDE_OK;
}

restride_status sink_dequantization(struct rewriter *rewriter)
{
    TRY(rewrite_each_node(rewriter, spell_out_zero));
    TRY(rewrite_each_node(rewriter, make_unsigned));
    return rewrite_each_node(rewriter, sink);
}
