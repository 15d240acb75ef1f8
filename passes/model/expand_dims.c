/* Spells a Dims node out as Shape and arithmetic, as other formats have it. */
#include "passes/model/match.h"
#include "passes/model/passes.h"

struct input_axis {
    struct value *input;
    int axis;
};

struct expansion {
    struct rewriter *rewriter;
    struct input_axis *sources; /* by input symbol: the first axis that has it */
};

static restride_status find_sources(struct expansion *expansion)
{
    const struct graph *graph = expansion->rewriter->graph;
    TRY_NEW(expansion->sources, &expansion->rewriter->scratch, dim_input_symbol_count(graph->dims));
    for (size_t i = 0; i < graph->inputs.count; i++) {
        struct value *input = graph->inputs.items[i];
        for (int axis = 0; !input->tensor.container && axis < shape_of(input)->rank; axis++) {
            const int symbol = dim_input_symbol_index(graph->dims, shape_of(input)->dims[axis]);
            if (symbol >= 0 && !expansion->sources[symbol].input)
                expansion->sources[symbol] = (struct input_axis){input, axis};
        }
    }
    return RESTRIDE_OK;
}

static restride_status read_input_dim(const struct expansion *expansion, struct node *place, int64_t dim,
                                      struct value **value)
{
    const int symbol = dim_input_symbol_index(expansion->rewriter->graph->dims, dim);
    if (symbol < 0 || !expansion->sources[symbol].input)
        return node_context(place, INVALID_MODEL("it has a size that no input's shape gives"));
    const struct input_axis source = expansion->sources[symbol];
    const struct node_spec spec = {.op = OP_SHAPE,
                                   SPEC_INPUTS(source.input),
                                   SPEC_ATTRS(INT_ATTR("start", source.axis), INT_ATTR("end", source.axis + 1))};
    return insert_op(expansion->rewriter, place, spec, value);
}

/* The dim as a vector of one element. The table bounds the size of an expression, and so the depth of this. */
static restride_status compute_dim(const struct expansion *expansion, struct node *place, int64_t dim,
                                   struct value **value)
{
    static const enum op ops[] = {
        [DIM_SUM] = OP_ADD, [DIM_PRODUCT] = OP_MUL, [DIM_LEAST] = OP_MIN, [DIM_MOST] = OP_MAX};
    struct rewriter *rewriter = expansion->rewriter;
    if (dim_is_integer(dim))
        return graph_add_ints(rewriter->graph, &dim, 1, value);
    const struct dim_parts parts = dim_take_apart(rewriter->graph->dims, dim);
    if (parts.form == DIM_SYMBOL)
        return read_input_dim(expansion, place, dim, value);
    struct value *a;
    struct value *b;
    TRY(compute_dim(expansion, place, parts.a, &a));
    TRY(compute_dim(expansion, place, parts.b, &b));
    if (parts.form == DIM_QUOTIENT) {
        /* Div truncates, so it rounds down only what is a multiple already. */
        TRY(insert_binary(rewriter, place, OP_MOD, a, b, value));
        TRY(insert_binary(rewriter, place, OP_SUB, a, *value, value));
        return insert_binary(rewriter, place, OP_DIV, *value, b, value);
    }
    if (parts.form != DIM_BROADCAST)
        return insert_binary(rewriter, place, ops[parts.form], a, b, value);
    TRY(compute_dim(expansion, place, 1, value));
    TRY(insert_binary(rewriter, place, OP_EQUAL, a, *value, value));
    return insert_op(rewriter, place, (struct node_spec){.op = OP_WHERE, SPEC_INPUTS(*value, b, a)}, value);
}

static restride_status expand(const struct expansion *expansion, struct node *node)
{
    struct rewriter *rewriter = expansion->rewriter;
    const restride_attr *dims = attr_named(node->attrs, "values");
    struct value **items;
    TRY_NEW(items, &rewriter->scratch, dims->count + 1);
    if (!dims->count) {
        TRY(graph_add_ints(rewriter->graph, NULL, 0, &items[0]));
        return replace_value(rewriter, node->outputs[0], items[0]);
    }
    for (size_t i = 0; i < dims->count; i++)
        TRY(compute_dim(expansion, node, dims->ints[i], &items[i]));
    if (attr_int(node->attrs, "scalar"))
        return replace_node(rewriter, node, (struct node_spec){.op = OP_SQUEEZE, SPEC_INPUTS(items[0])});
    return replace_node(
        rewriter, node,
        (struct node_spec){
            .op = OP_CONCAT, .inputs = items, .input_count = dims->count, SPEC_ATTRS(INT_ATTR("axis", 0))});
}

restride_status expand_dims(struct rewriter *rewriter)
{
    struct expansion expansion = {rewriter};
    TRY(find_sources(&expansion));
    FOR_EACH_NODE (node, rewriter->graph)
        if (node->op == OP_DIMS)
            TRY(expand(&expansion, node));
    return RESTRIDE_OK;
}
