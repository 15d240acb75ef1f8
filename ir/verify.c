#include "ir/verify.h"

#include "base/memory.h"
#include "ir/node_call.h"
#include "ir/ops/rules.h"

#include <string.h>

/* What the walk over the graph has met of a value. */
struct tally {
    size_t uses, outputs;
    bool is_defined;
};

struct verifier {
    const struct graph *graph;
    struct tally *tallies;            /* by value id */
    const struct node **listed_nodes; /* by node id */
};

static restride_status check_owned(const struct graph *graph, const struct value *value)
{
    if (value->id >= graph->values.count || graph->values.items[value->id] != value)
        return INTERNAL_ERROR("\"%s\" is not a value of this graph", value->name);
    return RESTRIDE_OK;
}

static restride_status define(const struct verifier *verifier, const struct value *value, const struct node *producer)
{
    TRY(check_owned(verifier->graph, value));
    if (verifier->tallies[value->id].is_defined || value->constant)
        return INTERNAL_ERROR("\"%s\" is defined twice", value->name);
    if (value->producer != producer || value->is_input != !producer)
        return INTERNAL_ERROR("\"%s\" names the wrong producer", value->name);
    verifier->tallies[value->id].is_defined = true;
    return RESTRIDE_OK;
}

static restride_status check_defined(const struct verifier *verifier, const struct value *value)
{
    TRY(check_owned(verifier->graph, value));
    if (!value->constant)
        return verifier->tallies[value->id].is_defined
                   ? RESTRIDE_OK
                   : INTERNAL_ERROR("\"%s\" is used before it is defined", value->name);
    size_t bytes;
    TRY_IN(shape_bytes(&value->tensor.shape, value->tensor.type, &bytes), "constant \"%s\"", value->name);
    if (bytes != value->constant->bytes)
        return INTERNAL_ERROR("the constant \"%s\" has %zu bytes, but its shape needs %zu", value->name,
                              value->constant->bytes, bytes);
    return RESTRIDE_OK;
}

static restride_status check_inputs(const struct verifier *verifier, const struct node *node)
{
    const struct op_def *def = op_def(node->op);
    if (node->input_count < (size_t)def->min_inputs || node->input_count > (size_t)def->max_inputs)
        return INTERNAL_ERROR("it cannot have %zu inputs", node->input_count);
    const bool all_required = def->max_inputs == ANY_COUNT && node->op != OP_CUSTOM;
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            TRY(check_defined(verifier, node->inputs[i]));
            verifier->tallies[node->inputs[i]->id].uses++;
        } else if (all_required || i < (size_t)def->min_inputs) {
            return INTERNAL_ERROR("input %zu is missing", i);
        }
    }
    return RESTRIDE_OK;
}

static restride_status check_outputs(const struct verifier *verifier, const struct node *node)
{
    const struct op_def *def = op_def(node->op);
    if (node->output_count < (size_t)def->min_outputs || node->output_count > (size_t)def->max_outputs)
        return INTERNAL_ERROR("it cannot have %zu outputs", node->output_count);
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i])
            TRY(define(verifier, node->outputs[i], node));
        else if (def->max_outputs == ANY_COUNT || i < (size_t)def->min_outputs)
            return INTERNAL_ERROR("output %zu is missing", i);
    }
    return RESTRIDE_OK;
}

static restride_status check_attrs(const struct node *node)
{
    const struct op_def *def = op_def(node->op);
    if (node->op == OP_CUSTOM)
        return RESTRIDE_OK;
    if (node->attrs.count != def->attr_count)
        return INTERNAL_ERROR("it has %zu attributes, but its operator has %zu", node->attrs.count, def->attr_count);
    for (size_t i = 0; i < def->attr_count; i++) {
        const restride_attr *attr = &node->attrs.items[i];
        const restride_attr *expected = &def->attrs[i].fallback;
        if (attr->kind != expected->kind || (attr->name != expected->name && strcmp(attr->name, expected->name) != 0))
            return INTERNAL_ERROR("the attribute %s is missing or of the wrong kind", expected->name);
    }
    return RESTRIDE_OK;
}

static restride_status check_against_rule(const struct node *node, const struct op_call *call)
{
    TRY(op_infer(call));
    for (size_t i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        const struct tensor *stored = &node->outputs[i]->tensor;
        const struct tensor *inferred = call->outputs[i];
        if (stored->type != inferred->type || stored->container != inferred->container ||
            shapes_conflict(&stored->shape, &inferred->shape))
            return INTERNAL_ERROR("\"%s\" is %s%s, but the inputs make it %s%s", node->outputs[i]->name,
                                  type_name(stored->type), shape_text(&stored->shape).chars, type_name(inferred->type),
                                  shape_text(&inferred->shape).chars);
    }
    return RESTRIDE_OK;
}

static restride_status check_node(const struct verifier *verifier, const struct node *node, const struct node *previous)
{
    if (node->is_removed)
        return INTERNAL_ERROR("it was removed, but is still in the list of nodes");
    if (node->previous != previous)
        return INTERNAL_ERROR("its link to the previous node is wrong");
    if (node->id >= verifier->graph->node_id_limit || verifier->listed_nodes[node->id])
        return INTERNAL_ERROR("its id %zu is out of range or taken", node->id);
    verifier->listed_nodes[node->id] = node;
    TRY(check_inputs(verifier, node));
    TRY(check_outputs(verifier, node));
    TRY(check_attrs(node));

    struct op_call *call;
    TRY(node_call_create(verifier->graph, node, &call));
    const restride_status status = check_against_rule(node, call);
    memory_free(call);
    return status;
}

static restride_status check_nodes(const struct verifier *verifier)
{
    const struct graph *graph = verifier->graph;
    const struct node *previous = NULL;
    size_t count = 0;
    for (const struct node *node = graph->first; node; previous = node, node = node->next, count++) {
        if ((size_t)node->op >= OP_COUNT)
            return INTERNAL_ERROR("\"%s\" has no operator", node->name);
        TRY(node_context(node, check_node(verifier, node, previous)));
    }
    if (previous != graph->last || count != graph->node_count)
        return INTERNAL_ERROR("the list of %zu nodes disagrees with the graph's count or last node", count);
    return RESTRIDE_OK;
}

static bool use_is_live(const struct verifier *verifier, const struct value *value, const struct use *use)
{
    const struct node *node = use->node;
    return node && node->id < verifier->graph->node_id_limit && verifier->listed_nodes[node->id] == node &&
           node_input(node, use->index) == value && use == &node->input_uses[use->index];
}

static restride_status check_uses(const struct verifier *verifier, const struct value *value)
{
    TRY(check_owned(verifier->graph, value));
    const struct tally *tally = &verifier->tallies[value->id];
    const struct use *previous = NULL;
    size_t count = 0;
    for (const struct use *use = value->uses; use; previous = use, use = use->next, count++)
        if (use->previous != previous || !use_is_live(verifier, value, use))
            return INTERNAL_ERROR("\"%s\" lists a use that no node makes", value->name);
    if (count != tally->uses || value->use_count != tally->uses)
        return INTERNAL_ERROR("\"%s\" has %zu uses, but lists %zu and counts %zu", value->name, tally->uses, count,
                              value->use_count);
    if (value->output_count != tally->outputs)
        return INTERNAL_ERROR("\"%s\" is %zu outputs of the graph, but counts %zu", value->name, tally->outputs,
                              value->output_count);
    return RESTRIDE_OK;
}

static restride_status check_graph(const struct verifier *verifier)
{
    const struct graph *graph = verifier->graph;
    for (size_t i = 0; i < graph->inputs.count; i++)
        TRY(define(verifier, graph->inputs.items[i], NULL));
    TRY(check_nodes(verifier));
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const struct graph_output *output = &graph->outputs.items[i];
        TRY_IN(check_defined(verifier, output->value), "output \"%s\"", output->name);
        verifier->tallies[output->value->id].outputs++;
    }
    for (size_t i = 0; i < graph->values.count; i++)
        TRY(check_uses(verifier, graph->values.items[i]));
    return dim_table_status(graph->dims);
}

restride_status graph_verify(const struct graph *graph)
{
    const struct verifier verifier = {graph, memory_zeroed(graph->values.count + 1, sizeof(struct tally)),
                                      memory_zeroed(graph->node_id_limit + 1, sizeof(struct node *))};
    const restride_status status = verifier.tallies && verifier.listed_nodes ? check_graph(&verifier) : OUT_OF_MEMORY();
    memory_free(verifier.tallies);
    memory_free((void *)verifier.listed_nodes);
    return status;
}
