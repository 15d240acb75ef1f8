/* Spells a Dims node out as Shape and arithmetic, as other formats have it. */
#include "passes/model/match.h"
#include "passes/model/passes.h"

static restride_status read_input_dim(struct rewriter *rewriter, struct node *place, int64_t dim, struct value **value)
{
    const struct graph *graph = rewriter->graph;
    for (size_t i = 0; i < graph->inputs.count; i++)
        for (int axis = 0; axis < shape_of(graph->inputs.items[i])->rank; axis++)
            if (shape_of(graph->inputs.items[i])->dims[axis] == dim)
                return insert_op(rewriter, place,
                                 (struct node_spec){.op = OP_SHAPE,
                                                    SPEC_INPUTS(graph->inputs.items[i]),
                                                    SPEC_ATTRS(INT_ATTR("start", axis), INT_ATTR("end", axis + 1))},
                                 value);
    return node_context(place, INVALID_MODEL("it has a size that no input's shape gives"));
}

/* The dim as a vector of one element. The table bounds the size of an expression, and so the depth of this. */
static restride_status compute_dim(struct rewriter *rewriter, struct node *place, int64_t dim, struct value **value)
{
    static const enum op ops[] = {
        [DIM_SUM] = OP_ADD, [DIM_PRODUCT] = OP_MUL, [DIM_LEAST] = OP_MIN, [DIM_MOST] = OP_MAX};
    if (dim_is_integer(dim))
        return graph_add_ints(rewriter->graph, &dim, 1, value);
    const struct dim_parts parts = dim_take_apart(rewriter->graph->dims, dim);
    if (parts.form == DIM_SYMBOL)
        return read_input_dim(rewriter, place, dim, value);
    struct value *a;
    struct value *b;
    TRY(compute_dim(rewriter, place, parts.a, &a));
    TRY(compute_dim(rewriter, place, parts.b, &b));
    if (parts.form == DIM_QUOTIENT) {
        /* Div truncates, so it rounds down only what is a multiple already. */
        TRY(insert_binary(rewriter, place, OP_MOD, a, b, value));
        TRY(insert_binary(rewriter, place, OP_SUB, a, *value, value));
        return insert_binary(rewriter, place, OP_DIV, *value, b, value);
    }
    if (parts.form != DIM_BROADCAST)
        return insert_binary(rewriter, place, ops[parts.form], a, b, value);
    TRY(compute_dim(rewriter, place, 1, value));
    TRY(insert_binary(rewriter, place, OP_EQUAL, a, *value, value));
    return insert_op(rewriter, place, (struct node_spec){.op = OP_WHERE, SPEC_INPUTS(*value, b, a)}, value);
}

static restride_status expand(struct rewriter *rewriter, struct node *node)
{
    if (node->op != OP_DIMS)
        return RESTRIDE_OK;
    const restride_attr *dims = attr_named(node->attrs, "values");
    struct value **items;
    TRY_NEW(items, &rewriter->scratch, dims->count + 1);
    if (!dims->count) {
        TRY(graph_add_ints(rewriter->graph, NULL, 0, &items[0]));
        return replace_value(rewriter, node->outputs[0], items[0]);
    }
    for (size_t i = 0; i < dims->count; i++)
        TRY(compute_dim(rewriter, node, dims->ints[i], &items[i]));
    if (attr_int(node->attrs, "scalar"))
        return replace_node(rewriter, node, (struct node_spec){.op = OP_SQUEEZE, SPEC_INPUTS(items[0])});
    return replace_node(
        rewriter, node,
        (struct node_spec){
            .op = OP_CONCAT, .inputs = items, .input_count = dims->count, SPEC_ATTRS(INT_ATTR("axis", 0))});
}

restride_status expand_dims(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, expand);
}
