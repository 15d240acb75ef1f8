#include "ir/body.h"

restride_status graph_add_body(struct graph *owner, const char *name, struct graph **body)
{
    if (owner->depth >= DEEPEST_BODY)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "graphs are nested past the limit of %d", DEEPEST_BODY);
    TRY_PUSH(owner->bodies, &owner->arena, NULL);
    owner->bodies.count--;
    TRY(graph_create(name, body));
    (*body)->depth = owner->depth + 1;
    if (!dim_table_may_assume(owner->dims))
        dim_table_forbid_assumptions((*body)->dims);
    owner->bodies.items[owner->bodies.count++] = *body;
    return RESTRIDE_OK;
}

void graph_drop_last_body(struct graph *owner)
{
    graph_free(owner->bodies.items[--owner->bodies.count]);
}

static restride_status copy_dim(struct input_copier *copier, int64_t *dim)
{
    if (*dim == DIM_UNKNOWN) {
        *dim = dim_input_symbol(copier->to->dims, NULL);
        return RESTRIDE_OK;
    }
    int64_t *pair = map_get_bytes(&copier->symbols, dim, sizeof *dim);
    if (!pair) {
        TRY_NEW(pair, &copier->to->arena, 2);
        pair[0] = *dim;
        pair[1] = dim_hinted_symbol(copier->to->dims, dim_name(copier->from->dims, *dim));
        TRY(map_put_bytes(&copier->symbols, &copier->to->arena, pair, sizeof *pair, pair));
    }
    *dim = pair[1];
    return RESTRIDE_OK;
}

restride_status copy_as_input(struct input_copier *copier, const char *name, const struct tensor *like,
                              struct value **input)
{
    restride_shape shape = like->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (dim_is_integer(shape.dims[axis]))
            continue;
        if (like->container)
            shape.dims[axis] = dim_opaque_symbol(copier->to->dims);
        else
            TRY(copy_dim(copier, &shape.dims[axis]));
    }
    TRY(dim_table_status(copier->to->dims));
    TRY(graph_add_input(copier->to, name, like->type, &shape, input));
    (*input)->tensor.container = like->container;
    return RESTRIDE_OK;
}

restride_shape shape_of_either(const restride_shape *a, const restride_shape *b)
{
    if (a->rank == RANK_OF_NO_ITEMS || b->rank == RANK_OF_NO_ITEMS)
        return a->rank == RANK_OF_NO_ITEMS ? *b : *a;
    restride_shape either = {a->rank == b->rank ? a->rank : -1};
    for (int axis = 0; axis < either.rank; axis++)
        either.dims[axis] = a->dims[axis] == b->dims[axis] ? a->dims[axis] : DIM_UNKNOWN;
    return either;
}

restride_shape integer_dims_of(const restride_shape *shape)
{
    restride_shape known = *shape;
    for (int axis = 0; axis < known.rank; axis++)
        if (!dim_is_integer(known.dims[axis]))
            known.dims[axis] = DIM_UNKNOWN;
    return known;
}

bool node_is_interpreted(const struct node *node)
{
    return op_has(node->op, TRAIT_INTERPRETED | TRAIT_SIZED_BY_DATA) ||
           (node->op == OP_IDENTITY && node->outputs[0]->tensor.container);
}
