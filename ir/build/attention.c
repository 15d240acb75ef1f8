#include "ir/build/attention.h"

#include <math.h>

struct attention attention_of(const struct node *node)
{
    return (struct attention){node->inputs[QUERY_INPUT],
                              node->inputs[KEY_INPUT],
                              node->inputs[VALUE_INPUT],
                              node_input(node, MASK_INPUT),
                              node_input(node, KEY_COUNTS_INPUT),
                              node_input(node, QUERY_OFFSETS_INPUT),
                              node_input(node, SINKS_INPUT),
                              attr_float(node->attrs, "scale"),
                              attr_float(node->attrs, "softcap"),
                              {attr_int(node->attrs, "left_window_size"), attr_int(node->attrs, "right_window_size")},
                              attr_int(node->attrs, "nan_to_zero"),
                              attr_int(node->attrs, "blind_to_zero")};
}

/* The highest among the operands. If one is unknown, that leaves a failure in the builder. */
static int common_rank(struct builder *builder, const struct attention *attention)
{
    const struct value *const operands[] = {attention->query, attention->key, attention->value, attention->mask};
    int highest = 0, rank;
    for (size_t i = 0; builder->status == RESTRIDE_OK && i < COUNT_OF(operands); i++)
        if (operands[i] && build_check(builder, known_rank(operands[i], &rank)) && rank > highest)
            highest = rank;
    return highest;
}

static struct value *at_rank(struct builder *builder, struct value *x, int rank)
{
    static const int64_t axes[RESTRIDE_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    const int missing = x ? rank - x->tensor.shape.rank : 0;
    return missing > 0 ? BUILD(builder, OP_UNSQUEEZE, x, build_ints(builder, axes, (size_t)missing)) : x;
}

struct value *build_attention(struct builder *builder, const struct attention *attention)
{
    const int given = common_rank(builder, attention), rank = given < 3 ? 3 : given;
    if (builder->status != RESTRIDE_OK)
        return NULL;
    struct value *query = at_rank(builder, attention->query, rank);
    struct value *key = at_rank(builder, attention->key, rank);
    struct value *value = at_rank(builder, attention->value, rank);
    struct value *result =
        build_op(builder, &(struct node_spec){.op = OP_ATTENTION,
                                              SPEC_INPUTS(query, key, value, attention->mask, attention->key_counts,
                                                          attention->query_offsets, attention->sinks),
                                              SPEC_ATTRS(FLOAT_ATTR("scale", attention->scale),
                                                         FLOAT_ATTR("softcap", attention->softcap),
                                                         INT_ATTR("left_window_size", attention->window.left),
                                                         INT_ATTR("right_window_size", attention->window.right),
                                                         INT_ATTR("nan_to_zero", attention->nan_to_zero),
                                                         INT_ATTR("blind_to_zero", attention->blind_to_zero))});
    return given < rank ? BUILD(builder, OP_SQUEEZE, result, build_int(builder, 0)) : result;
}

struct value *build_merged_axes(struct builder *builder, struct value *x, int axis)
{
    struct value *before = build_dims(builder, x, 0, axis);
    struct value *size = build_size(builder, x, axis);
    size = BUILD(builder, OP_MUL, size, build_size(builder, x, axis + 1));
    struct value *after = build_dims(builder, x, axis + 2, RESTRIDE_MAX_RANK);
    return build_reshape(builder, x, BUILD_JOINED(builder, 0, before, size, after));
}

struct value *for_each_query_head(struct builder *builder, struct value *x, struct value *query)
{
    if (!x || !query)
        return NULL;
    const int axis = x->tensor.shape.rank - 3;
    const int64_t shared = x->tensor.shape.dims[axis], heads = query->tensor.shape.dims[axis];
    if (shared == heads || shared == 1 || heads == 1)
        return x;
    struct value *group = BUILD(builder, OP_DIV, build_size(builder, query, axis), build_size(builder, x, axis));
    if (!dim_is_integer(heads))
        group = BUILD(builder, OP_MAX, group, build_int(builder, 1));
    struct value *shape = BUILD_JOINED(builder, 0, group, build_ints(builder, (int64_t[]){1, 1}, 2));
    struct value *spread = BUILD(builder, OP_UNSQUEEZE, x, build_int(builder, axis + 1));
    return build_merged_axes(builder, BUILD(builder, OP_EXPAND, spread, shape), axis);
}

/* A vector over the samples, as a tensor of this rank. */
static struct value *by_sample(struct builder *builder, struct value *vector, int rank)
{
    return build_trailing_axes(builder, build_int_vector(builder, vector), rank - 1);
}

static struct value *both(struct builder *builder, struct value *earlier, struct value *condition)
{
    return earlier ? BUILD(builder, OP_AND, earlier, condition) : condition;
}

/* NULL if every query sees every key. */
static struct value *seen_keys(struct builder *builder, const struct attention *attention, int rank)
{
    const struct attention_window window = attention->window;
    struct value *keys = build_size(builder, attention->key, -2), *is_seen = NULL;
    if (attention->key_counts)
        is_seen = BUILD(builder, OP_LESS, build_iota(builder, keys), by_sample(builder, attention->key_counts, rank));
    if (window.left < 0 && window.right < 0)
        return is_seen;
    struct value *distances = build_diagonals(builder, build_size(builder, attention->query, -2), keys);
    if (attention->query_offsets)
        distances = BUILD(builder, OP_SUB, distances, by_sample(builder, attention->query_offsets, rank));
    if (window.left >= 0)
        is_seen =
            both(builder, is_seen, BUILD(builder, OP_GREATER_OR_EQUAL, distances, build_int(builder, -window.left)));
    if (window.right >= 0)
        is_seen = both(builder, is_seen, BUILD(builder, OP_LESS_OR_EQUAL, distances, build_int(builder, window.right)));
    return is_seen;
}

/* The rows past the counts may hold anything, and a weight of zero would not hide a NaN or an infinity. */
static struct value *used_rows(struct builder *builder, const struct attention *attention, struct value *x, int rank)
{
    if (attention->key_counts) {
        struct value *rows = build_trailing_axes(builder, build_iota(builder, build_size(builder, x, -2)), 1);
        struct value *is_used = BUILD(builder, OP_LESS, rows, by_sample(builder, attention->key_counts, rank));
        x = BUILD(builder, OP_WHERE, is_used, x, build_scalar_like(builder, x, 0));
    }
    return for_each_query_head(builder, x, attention->query);
}

/* A sink takes part in the Softmax as one more key, which has no value. */
static struct value *weights_of(struct builder *builder, const struct attention *attention, struct value *scores)
{
    struct value *weights;
    if (attention->sinks) {
        struct value *rows = BUILD_JOINED(builder, 0, build_dims(builder, scores, 0, -1), build_int(builder, 1));
        struct value *all = BUILD_JOINED(builder, -1, scores, BUILD(builder, OP_EXPAND, attention->sinks, rows));
        weights = build_slice(builder, BUILD(builder, OP_SOFTMAX, all), -1, 0, -1, 1);
    } else {
        weights = BUILD(builder, OP_SOFTMAX, scores);
    }
    if (!attention->nan_to_zero)
        return weights;
    struct value *is_nan = BUILD(builder, OP_IS_NAN, weights);
    return BUILD(builder, OP_WHERE, is_nan, build_scalar_like(builder, weights, 0), weights);
}

static struct value *zero_blind_rows(struct builder *builder, struct value *x, struct value *bias)
{
    struct value *highest = build_reduction(builder, OP_REDUCE_MAX, bias, build_int(builder, -1));
    struct value *is_blind = BUILD(builder, OP_EQUAL, highest, build_scalar_like(builder, bias, -INFINITY));
    return BUILD(builder, OP_WHERE, is_blind, build_scalar_like(builder, x, 0), x);
}

struct value *spell_out_attention(struct builder *builder, const struct attention *attention,
                                  struct value *stages[ATTENTION_STAGES])
{
    const int rank = common_rank(builder, attention);
    if (builder->status != RESTRIDE_OK)
        return NULL;
    struct value *query = attention->query;
    struct value *keys = build_matrix_transpose(builder, used_rows(builder, attention, attention->key, rank), rank);
    struct value *scale = attention->scale != 0 ? build_scalar_like(builder, query, attention->scale)
                                                : build_attention_scale(builder, query);
    struct value *scores = stages[SCALED_SCORES] =
        BUILD(builder, OP_MUL, BUILD(builder, OP_MATMUL, query, keys), scale);
    if (attention->softcap > 0) {
        struct value *cap = build_scalar_like(builder, query, attention->softcap);
        scores = BUILD(builder, OP_MUL, BUILD(builder, OP_TANH, BUILD(builder, OP_DIV, scores, cap)), cap);
    }
    stages[CAPPED_SCORES] = scores;
    struct value *is_seen = seen_keys(builder, attention, rank);
    struct value *window = is_seen ? build_mask_bias(builder, is_seen, query, -INFINITY) : NULL;
    struct value *bias = window && attention->mask ? BUILD(builder, OP_ADD, attention->mask, window)
                         : window                  ? window
                                                   : attention->mask;
    stages[MASKED_SCORES] = bias ? BUILD(builder, OP_ADD, scores, bias) : scores;
    stages[ATTENTION_WEIGHTS] = weights_of(builder, attention, stages[MASKED_SCORES]);
    struct value *values = used_rows(builder, attention, attention->value, rank);
    struct value *result = BUILD(builder, OP_MATMUL, stages[ATTENTION_WEIGHTS], values);
    /* Causality alone leaves each query a key. */
    const bool may_be_empty = attention->key_counts || attention->query_offsets || attention->window.left >= 0;
    struct value *blinding = attention->blind_to_zero && attention->mask ? bias : may_be_empty ? window : NULL;
    if (!blinding)
        return result;
    stages[ATTENTION_WEIGHTS] = zero_blind_rows(builder, stages[ATTENTION_WEIGHTS], blinding);
    return zero_blind_rows(builder, result, blinding);
}
