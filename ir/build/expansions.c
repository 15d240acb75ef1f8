#include "ir/build/expansions.h"

#include "ir/tensor/element.h"

#include <float.h>

restride_status known_rank(const struct value *value, int *rank)
{
    *rank = value->tensor.shape.rank;
    return *rank >= 0 ? RESTRIDE_OK : UNSUPPORTED("an input of unknown rank is not supported; give the model's shapes");
}

struct value *widened(struct builder *builder, struct value *x)
{
    return x && type_bits(x->tensor.type) < 32 ? build_cast(builder, x, RESTRIDE_FLOAT32) : x;
}

struct value *build_matrix_transpose(struct builder *builder, struct value *x, int rank)
{
    int64_t order[RESTRIDE_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return rank < 2 ? x : build_transpose(builder, x, order, (size_t)rank);
}

struct value *build_diagonals(struct builder *builder, struct value *rows, struct value *columns)
{
    struct value *row_numbers = build_trailing_axes(builder, build_iota(builder, rows), 1);
    return BUILD(builder, OP_SUB, build_iota(builder, columns), row_numbers);
}

struct value *build_one_hot(struct builder *builder, struct value *indices, struct value *depth, int axis, bool wraps)
{
    indices = build_cast(builder, indices, RESTRIDE_INT64);
    if (!indices)
        return NULL;
    const int rank = indices->tensor.shape.rank;
    if (wraps) {
        struct value *is_negative = BUILD(builder, OP_LESS, indices, build_scalar_like(builder, indices, 0));
        struct value *wrapped = BUILD(builder, OP_ADD, indices, build_cast(builder, depth, RESTRIDE_INT64));
        indices = BUILD(builder, OP_WHERE, is_negative, wrapped, indices);
    }
    struct value *spread = BUILD(builder, OP_UNSQUEEZE, indices, build_int(builder, axis));
    return BUILD(builder, OP_EQUAL, spread, build_trailing_axes(builder, build_iota(builder, depth), rank - axis));
}

struct value *build_attention_scale(struct builder *builder, struct value *query)
{
    struct value *depth = build_cast(builder, build_size(builder, query, -1), query->tensor.type);
    return BUILD(builder, OP_RECIPROCAL, BUILD(builder, OP_SQRT, depth));
}

double lowest_finite(restride_type type)
{
    if (type == RESTRIDE_FLOAT16)
        return -65504;
    return type == RESTRIDE_BFLOAT16 ? -0x1.fep127 : -FLT_MAX;
}

struct value *build_mask_bias(struct builder *builder, struct value *is_seen, const struct value *like, double hidden)
{
    struct value *kept = build_scalar_like(builder, like, 0);
    return BUILD(builder, OP_WHERE, is_seen, kept, build_scalar_like(builder, like, hidden));
}
