/* Elementwise nodes from one tensor of bytes to another become a table of 256 entries, which the reference
 * implementations fill. A Concat that is quantised again takes such parts, and so joins bytes. */
#include "base/memory.h"
#include "ir/ops/tensor.h"
#include "ir/semantics/quantization.h"
#include "passes/model/dequantized.h"
#include "passes/model/passes.h"

#include <string.h>

/* Bounds the search, whatever the graph. */
enum { MOST_NODES = 24, MOST_INPUTS = 3 };

/* The nodes between the bytes at the root and a result, in an order in which they can run. */
struct formula {
    struct value *root;
    const struct node *nodes[MOST_NODES];
    size_t count, visits;
};

static bool is_scalar_constant(const struct value *value)
{
    return is_constant(value) && is_single(value) && value->tensor.data;
}

static bool is_table(const struct node *node, size_t index)
{
    return node->op == OP_LOOKUP && index == 1 && is_constant(node->inputs[1]) && node->inputs[1]->tensor.data;
}

static bool is_pointwise(const struct node *node)
{
    return node && node->input_count <= MOST_INPUTS && node->output_count == 1 && !op_has(node->op, TRAIT_OPAQUE) &&
           (op_has(node->op, TRAIT_ELEMENTWISE) || node->op == OP_QUANTIZE || node->op == OP_DEQUANTIZE ||
            node->op == OP_LOOKUP);
}

static int position_of(const struct formula *formula, const struct node *node)
{
    for (size_t i = 0; i < formula->count; i++)
        if (formula->nodes[i] == node)
            return (int)i;
    return -1;
}

/* Without a root, the first bytes that it meets become that. Other bytes must be a table of it. */
static bool add_node(struct formula *formula, const struct node *node)
{
    if (!is_pointwise(node) || ++formula->visits > MOST_NODES)
        return false;
    bool varies = false;
    for (size_t i = 0; i < node->input_count; i++) {
        struct value *input = node->inputs[i];
        if (!input || is_scalar_constant(input) || is_table(node, i))
            continue;
        const bool is_bytes = type_is_byte(input->tensor.type);
        if (!formula->root && is_bytes)
            formula->root = input;
        if (!same_shape(input, node->outputs[0]) || (i && (node->op == OP_QUANTIZE || node->op == OP_DEQUANTIZE)))
            return false;
        if (input != formula->root && position_of(formula, input->producer) < 0 &&
            !((is_bytes ? producer_if(input, OP_LOOKUP) != NULL : is_float32(input)) &&
              add_node(formula, input->producer)))
            return false;
        varies = true;
    }
    formula->nodes[formula->count++] = node;
    return varies;
}

/* As in x * sigmoid(x), one operand may already be a table of the other. Only the nearest root saves a step. */
static bool find_formula(const struct node *last, struct formula *formula)
{
    *formula = (struct formula){0};
    if (add_node(formula, last))
        return true;
    const struct node *table = producer_if(formula->root, OP_LOOKUP);
    *formula = (struct formula){table ? table->inputs[0] : NULL};
    return table && add_node(formula, last);
}

struct samples {
    struct tensor tensor;
    double room[TABLE_BYTES];
};

static restride_status evaluate_node(const struct graph *graph, const struct formula *formula, size_t index,
                                     struct samples *samples)
{
    const struct node *node = formula->nodes[index];
    struct tensor scalars[MOST_INPUTS];
    const struct tensor *inputs[MOST_INPUTS] = {0};
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node->inputs[i];
        if (input == formula->root || (input && !is_constant(input))) {
            inputs[i] = &samples[input == formula->root ? 0 : 1 + position_of(formula, input->producer)].tensor;
        } else if (input) {
            scalars[i] = input->tensor;
            scalars[i].shape.rank = is_table(node, i);
            inputs[i] = &scalars[i];
        }
    }
    struct samples *result = &samples[1 + index];
    result->tensor = (struct tensor){node->outputs[0]->tensor.type, {1, {TABLE_BYTES}}, result->room};
    return op_evaluate(&(struct op_call){.op = node->op,
                                         .attrs = node->attrs,
                                         .dims = graph->dims,
                                         .input_count = node->input_count,
                                         .output_count = 1,
                                         .inputs = inputs,
                                         .outputs = (struct tensor *const[]){&result->tensor}});
}

static restride_status fill_table(const struct graph *graph, const struct formula *formula, uint8_t *table)
{
    struct samples *samples = memory_zeroed(1 + formula->count, sizeof *samples);
    TRY_ALLOC(samples);
    samples->tensor = (struct tensor){formula->root->tensor.type, {1, {TABLE_BYTES}}, samples->room};
    for (int i = 0; i < TABLE_BYTES; i++)
        ((uint8_t *)samples->room)[i] = (uint8_t)i;
    restride_status status = RESTRIDE_OK;
    for (size_t i = 0; i < formula->count && status == RESTRIDE_OK; i++)
        status = evaluate_node(graph, formula, i, samples);
    memcpy(table, samples[formula->count].room, TABLE_BYTES);
    memory_free(samples);
    return status;
}

static restride_status replace_by_table(struct rewriter *rewriter, struct node *last, const struct formula *formula)
{
    const restride_type type = last->outputs[0]->tensor.type;
    uint8_t entries[TABLE_BYTES];
    TRY(fill_table(rewriter->graph, formula, entries));
    bool is_identity = type == formula->root->tensor.type;
    for (int i = 0; i < TABLE_BYTES; i++)
        is_identity = is_identity && entries[i] == i;
    if (is_identity)
        return replace_value(rewriter, last->outputs[0], formula->root);
    struct value *table;
    TRY(graph_add_constant(rewriter->graph, "table", type, &(restride_shape){1, {TABLE_BYTES}}, entries, &table));
    return replace_node(rewriter, last, (struct node_spec){.op = OP_LOOKUP, SPEC_INPUTS(formula->root, table)});
}

static bool gives_bytes(const struct node *node)
{
    return node->op == OP_QUANTIZE && type_is_byte(node->outputs[0]->tensor.type);
}

static restride_status tabulate(struct rewriter *rewriter, struct node *node)
{
    struct formula formula;
    return gives_bytes(node) && find_formula(node, &formula) ? replace_by_table(rewriter, node, &formula) : RESTRIDE_OK;
}

static restride_status join_tables(struct rewriter *rewriter, struct node *node)
{
    const struct node *first = node->op == OP_LOOKUP ? private_producer_if(node->inputs[0], OP_LOOKUP) : NULL;
    if (!first || !is_table(first, 1) || !is_table(node, 1))
        return RESTRIDE_OK;
    return replace_by_table(rewriter, node, &(struct formula){first->inputs[0], {first, node}, 2});
}

static restride_status quantize_parts(struct rewriter *rewriter, struct node *node)
{
    const struct node *concat = gives_bytes(node) ? private_producer_if(node->inputs[0], OP_CONCAT) : NULL;
    if (!concat || !is_single(node->inputs[1]) || (node_input(node, 2) && !is_single(node->inputs[2])))
        return RESTRIDE_OK;
    struct value **parts;
    TRY_NEW(parts, &rewriter->scratch, concat->input_count);
    for (size_t i = 0; i < concat->input_count; i++) {
        const struct node_spec spec = {.op = OP_QUANTIZE,
                                       SPEC_INPUTS(concat->inputs[i], node->inputs[1], node_input(node, 2)),
                                       .attrs = node->attrs.items,
                                       .attr_count = node->attrs.count};
        TRY(insert_op(rewriter, node, spec, &parts[i]));
    }
    return replace_node(rewriter, node,
                        (struct node_spec){.op = OP_CONCAT,
                                           .inputs = parts,
                                           .input_count = concat->input_count,
                                           .attrs = concat->attrs.items,
                                           .attr_count = concat->attrs.count});
}

restride_status tabulate_bytes(struct rewriter *rewriter)
{
    const size_t old_limit = rewriter->graph->node_id_limit;
    TRY(rewrite_each_node(rewriter, quantize_parts));
    TRY(rewrite_each_node(rewriter, tabulate));
    TRY(rewrite_each_node(rewriter, join_tables));
    /* The Concats of a dense block share parts. */
    return rewriter->graph->node_id_limit == old_limit ? RESTRIDE_OK : merge_duplicates(rewriter);
}
