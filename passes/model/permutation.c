#include "passes/model/permutation.h"

#include "passes/model/match.h"

#include <string.h>

bool match_transpose(const struct node *node, struct permutation *permutation)
{
    if (!node || node->op != OP_TRANSPOSE || shape_of(node->inputs[0])->rank < 0)
        return false;
    const int rank = shape_of(node->inputs[0])->rank;
    *permutation = (struct permutation){.rank = rank};
    for (int i = 0; i < rank; i++)
        permutation->axes[i] = attr_item_or(attr_named(node->attrs, "perm"), (size_t)i, rank - 1 - i);
    return true;
}

struct permutation permutation_identity(int rank)
{
    struct permutation identity = {.rank = rank};
    for (int i = 0; i < rank; i++)
        identity.axes[i] = i;
    return identity;
}

struct permutation permutation_inverse(const struct permutation *permutation)
{
    struct permutation inverse = {.rank = permutation->rank};
    for (int i = 0; i < permutation->rank; i++)
        inverse.axes[permutation->axes[i]] = i;
    return inverse;
}

bool permutation_equal(const struct permutation *a, const struct permutation *b)
{
    return a->rank == b->rank && memcmp(a->axes, b->axes, (size_t)a->rank * sizeof *a->axes) == 0;
}

bool permutation_swaps(const struct permutation *permutation, int axis)
{
    if (axis < 0 || axis + 1 >= permutation->rank)
        return false;
    struct permutation swap = permutation_identity(permutation->rank);
    swap.axes[axis] = axis + 1;
    swap.axes[axis + 1] = axis;
    return permutation_equal(permutation, &swap);
}

static bool is_identity(const struct permutation *permutation)
{
    const struct permutation identity = permutation_identity(permutation->rank);
    return permutation_equal(permutation, &identity);
}

restride_status insert_transpose(struct rewriter *rewriter, struct node *place, struct value *input,
                                 const struct permutation *permutation, struct value **output)
{
    *output = input;
    if (is_identity(permutation))
        return RESTRIDE_OK;
    const struct node_spec spec = {.op = OP_TRANSPOSE,
                                   SPEC_INPUTS(input),
                                   SPEC_ATTRS(INTS_ATTR("perm", permutation->axes, (size_t)permutation->rank))};
    return insert_op(rewriter, place, spec, output);
}

restride_status merge_transposes(struct rewriter *rewriter, struct node *transpose)
{
    struct permutation both;
    struct permutation first;
    if (!match_transpose(transpose, &both))
        return RESTRIDE_OK;
    struct value *middle = transpose->inputs[0];
    if (is_identity(&both))
        return replace_value(rewriter, transpose->outputs[0], middle);
    if (!match_transpose(middle->producer, &first))
        return RESTRIDE_OK;
    for (int i = 0; i < both.rank; i++)
        both.axes[i] = first.axes[both.axes[i]];
    if (!is_identity(&both) && !is_private(middle))
        return RESTRIDE_OK;
    struct value *merged;
    TRY(insert_transpose(rewriter, transpose, middle->producer->inputs[0], &both, &merged));
    return replace_value(rewriter, transpose->outputs[0], merged);
}
