/* Attention and RotaryEmbedding. */
#include "frontend/onnx/attention.h"

#include <inttypes.h>
#include <math.h>

enum { SHORT_MASK_OPSET = 24 };
enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };

static const int64_t swap_heads_and_length[] = {0, 2, 1, 3};

restride_status take_head_count(struct onnx_node *node, const char *name, int64_t *heads)
{
    *heads = take_int(node, name, 0);
    TRY(node->builder->status);
    return *heads > 0 ? RESTRIDE_OK : INVALID_MODEL("the attribute %s must be given, and be at least 1", name);
}

restride_status refuse_flag(struct onnx_node *node, const char *name)
{
    return take_int(node, name, 0) ? UNSUPPORTED("the attribute %s is not supported", name) : RESTRIDE_OK;
}

struct value *split_heads(struct builder *builder, struct value *x, int64_t heads)
{
    struct value *count = build_int(builder, heads);
    return split_into_heads(builder, x, count, BUILD(builder, OP_DIV, build_size(builder, x, 2), count));
}

struct value *split_into_heads(struct builder *builder, struct value *x, struct value *count, struct value *size)
{
    x = build_reshape(builder, x, BUILD_JOINED(builder, 0, build_dims(builder, x, 0, 2), count, size));
    return build_transpose(builder, x, swap_heads_and_length, 4);
}

/* Makes one axis of `axis` and the next. */
static struct value *merge_axes(struct builder *builder, struct value *x, int axis)
{
    struct value *before = build_dims(builder, x, 0, axis);
    struct value *size = build_size(builder, x, axis);
    size = BUILD(builder, OP_MUL, size, build_size(builder, x, axis + 1));
    struct value *after = build_dims(builder, x, axis + 2, RESTRIDE_MAX_RANK);
    return build_reshape(builder, x, BUILD_JOINED(builder, 0, before, size, after));
}

struct value *merge_heads(struct builder *builder, struct value *x)
{
    return merge_axes(builder, build_transpose(builder, x, swap_heads_and_length, 4), 2);
}

restride_status prepend_past(struct builder *builder, struct attention *attention, struct value *key,
                             struct value *value)
{
    TRY(builder->status);
    if (!key != !value)
        return INVALID_MODEL("past_key and past_value must be given together");
    if (!key)
        return RESTRIDE_OK;
    attention->past_length = build_size(builder, key, 2);
    attention->key = BUILD_JOINED(builder, 2, key, attention->key);
    attention->value = BUILD_JOINED(builder, 2, value, attention->value);
    return builder->status;
}

struct value *key_distances(struct builder *builder, const struct attention *attention, struct value *offset)
{
    struct value *queries = build_size(builder, attention->query, 2);
    struct value *diagonals = build_diagonals(builder, queries, build_size(builder, attention->key, 2));
    return offset ? BUILD(builder, OP_SUB, diagonals, offset) : diagonals;
}

struct value *compare_key_positions(struct builder *builder, const struct attention *attention, enum op comparison,
                                    struct value *bounds)
{
    struct value *positions = build_iota(builder, build_size(builder, attention->key, 2));
    return BUILD(builder, comparison, positions, build_trailing_axes(builder, build_int_vector(builder, bounds), 3));
}

void add_score_bias(struct builder *builder, struct attention *attention, struct value *bias)
{
    if (bias)
        attention->bias = attention->bias ? BUILD(builder, OP_ADD, attention->bias, bias) : bias;
}

/* Leaves a failure in the builder otherwise. */
static bool has_rank(struct builder *builder, const struct value *x)
{
    int rank;
    return builder->status == RESTRIDE_OK && build_check(builder, known_rank(x, &rank));
}

struct value *attend(struct builder *builder, const struct attention *attention, struct value *stages[ATTENTION_STAGES])
{
    struct value *query = widened(builder, attention->query);
    if (!has_rank(builder, query))
        return NULL;
    struct value *keys = build_matrix_transpose(builder, widened(builder, attention->key), query->tensor.shape.rank);
    const restride_type type = query->tensor.type;
    struct value *scale =
        attention->scale ? build_cast(builder, attention->scale, type) : build_attention_scale(builder, query);
    struct value *scores = stages[SCALED_SCORES] =
        BUILD(builder, OP_MUL, BUILD(builder, OP_MATMUL, query, keys), scale);
    if (attention->softcap > 0) {
        struct value *cap = build_scalar(builder, type, attention->softcap);
        scores = BUILD(builder, OP_MUL, BUILD(builder, OP_TANH, BUILD(builder, OP_DIV, scores, cap)), cap);
    }
    stages[CAPPED_SCORES] = scores;
    if (attention->bias)
        scores = BUILD(builder, OP_ADD, scores, build_cast(builder, attention->bias, type));
    stages[BIASED_SCORES] = scores;
    stages[ATTENTION_WEIGHTS] = BUILD(builder, OP_SOFTMAX, scores);
    return BUILD(builder, OP_MATMUL, stages[ATTENTION_WEIGHTS], build_cast(builder, attention->value, type));
}

static restride_status input_by_heads(struct onnx_node *node, size_t index, int64_t heads, struct value **x)
{
    TRY(require_input_rank(node, index, 3, 4));
    *x = node->inputs[index];
    if ((*x)->tensor.shape.rank == 4)
        return RESTRIDE_OK;
    if (heads < 1)
        return INVALID_MODEL("input %zu has rank 3, so the number of its heads must be given", index);
    *x = split_heads(node->builder, *x, heads);
    return node->builder->status;
}

struct value *for_each_query_head(struct builder *builder, struct value *x, struct value *query)
{
    if (!x || x->tensor.shape.dims[1] == query->tensor.shape.dims[1] || x->tensor.shape.dims[1] == 1)
        return x;
    struct value *heads = build_size(builder, query, 1);
    struct value *group = BUILD(builder, OP_DIV, heads, build_size(builder, x, 1));
    struct value *shape = BUILD_JOINED(builder, 0, group, build_ints(builder, (int64_t[]){1, 1}, 2));
    struct value *spread = BUILD(builder, OP_UNSQUEEZE, x, build_int(builder, 2));
    return merge_axes(builder, BUILD(builder, OP_EXPAND, spread, shape), 1);
}

/* From [batch, heads, ...] to [batch, groups, heads / groups, ...]. A single head stays one. */
static struct value *split_into_groups(struct builder *builder, struct value *x, struct value *groups)
{
    struct value *heads = build_size(builder, x, 1);
    struct value *count = BUILD(builder, OP_MIN, heads, groups);
    struct value *members = BUILD(builder, OP_DIV, heads, count);
    struct value *batch = build_size(builder, x, 0);
    return build_reshape(builder, x, BUILD_JOINED(builder, 0, batch, count, members, build_dims(builder, x, 2, 4)));
}

/* Each group's keys and values are broadcast to its heads, so the cache is not copied for them. */
struct value *attend_in_groups(struct builder *builder, const struct attention *attention)
{
    struct value *stages[ATTENTION_STAGES];
    if (!has_rank(builder, attention->query) || !has_rank(builder, attention->key))
        return NULL;
    if (attention->key->tensor.shape.dims[1] == attention->query->tensor.shape.dims[1])
        return attend(builder, attention, stages);
    struct attention grouped = *attention;
    struct value *groups = build_size(builder, attention->key, 1);
    grouped.query = split_into_groups(builder, attention->query, groups);
    grouped.key = BUILD(builder, OP_UNSQUEEZE, attention->key, build_int(builder, 2));
    grouped.value = BUILD(builder, OP_UNSQUEEZE, attention->value, build_int(builder, 2));
    if (attention->bias && has_rank(builder, attention->bias) && attention->bias->tensor.shape.rank > 2) {
        struct value *bias = attention->bias;
        if (bias->tensor.shape.rank == 3)
            bias = BUILD(builder, OP_UNSQUEEZE, bias, build_int(builder, 0));
        grouped.bias = split_into_groups(builder, bias, groups);
    }
    return merge_axes(builder, attend(builder, &grouped, stages), 1);
}

static void hide_unless(struct builder *builder, struct attention *attention, struct value *is_seen)
{
    add_score_bias(builder, attention, build_mask_bias(builder, is_seen, attention->query, -INFINITY));
}

/* The keys past the end of a short mask are hidden. */
static restride_status apply_mask(struct onnx_node *node, struct attention *attention)
{
    struct builder *builder = node->builder;
    TRY(require_input_rank(node, MASK, 1, 4));
    struct value *mask = node->inputs[MASK];
    const restride_shape *shape = &mask->tensor.shape;
    if (mask->tensor.type == RESTRIDE_BOOL)
        hide_unless(builder, attention, mask);
    else
        attention->bias = build_cast(builder, mask, attention->query->tensor.type);
    if (node->importer->opset < SHORT_MASK_OPSET ||
        shape->dims[shape->rank - 1] == attention->key->tensor.shape.dims[2])
        return builder->status;
    struct value *keys = build_size(builder, attention->key, 2);
    struct value *missing = BUILD(builder, OP_SUB, keys, build_size(builder, mask, -1));
    struct value *zeros = build_ints(builder, (int64_t[7]){0}, 2 * (size_t)shape->rank - 1);
    struct value *pads = BUILD_JOINED(builder, 0, zeros, missing);
    attention->bias =
        BUILD(builder, OP_PAD, attention->bias, pads, build_scalar_like(builder, attention->query, -INFINITY));
    return builder->status;
}

/* Tells whether a query may be left with no key. */
static bool apply_window(struct onnx_node *node, struct attention *attention)
{
    struct builder *builder = node->builder;
    const int64_t left = take_int(node, "left_window_size", -1);
    const int64_t window_right = take_int(node, "right_window_size", -1);
    const int64_t right = take_int(node, "is_causal", 0) ? 0 : window_right;
    struct value *counts = input_or_null(node, KEY_COUNTS);
    struct value *offset = attention->past_length;
    if (counts)
        hide_unless(builder, attention, compare_key_positions(builder, attention, OP_LESS, counts));
    if (counts && !offset)
        offset =
            build_trailing_axes(builder, BUILD(builder, OP_SUB, counts, build_size(builder, attention->query, 2)), 3);
    struct value *distances = left >= 0 || right >= 0 ? key_distances(builder, attention, offset) : NULL;
    if (left >= 0)
        hide_unless(builder, attention, BUILD(builder, OP_GREATER_OR_EQUAL, distances, build_int(builder, -left)));
    if (right >= 0)
        hide_unless(builder, attention, BUILD(builder, OP_LESS_OR_EQUAL, distances, build_int(builder, right)));
    return counts || left >= 0;
}

/* A query that sees no key gives zeros. This comes after the last product, so that the chain stays whole. */
static struct value *zero_blind_rows(struct builder *builder, struct value *x, struct value *bias)
{
    struct value *highest = build_reduction(builder, OP_REDUCE_MAX, bias, build_int(builder, -1));
    struct value *is_blind = BUILD(builder, OP_EQUAL, highest, build_scalar_like(builder, bias, -INFINITY));
    return BUILD(builder, OP_WHERE, is_blind, build_scalar_like(builder, x, 0), x);
}

static restride_status read_operands(struct onnx_node *node, struct attention *attention)
{
    struct builder *builder = node->builder;
    const int64_t key_heads = take_int(node, "kv_num_heads", 0);
    TRY(input_by_heads(node, QUERY, take_int(node, "q_num_heads", 0), &attention->query));
    TRY(input_by_heads(node, KEY, key_heads, &attention->key));
    TRY(input_by_heads(node, VALUE, key_heads, &attention->value));
    TRY(prepend_past(builder, attention, input_or_null(node, PAST_KEY), input_or_null(node, PAST_VALUE)));
    if (output_is_wanted(node, 1))
        node->outputs[1] = attention->key;
    if (output_is_wanted(node, 2))
        node->outputs[2] = attention->value;
    if (output_is_wanted(node, 3)) {
        attention->key = for_each_query_head(builder, attention->key, attention->query);
        attention->value = for_each_query_head(builder, attention->value, attention->query);
    }
    attention->query = widened(builder, attention->query);
    restride_attr scale;
    if (take_attr(node, "scale", RESTRIDE_ATTR_FLOAT, &scale))
        attention->scale = build_attr_value(builder, &scale);
    attention->softcap = take_float(node, "softcap", 0);
    take_attribute(node, "softmax_precision");
    return builder->status;
}

static restride_status import_attention(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct attention attention = {0};
    TRY(read_operands(node, &attention));
    const int64_t shown = take_int(node, "qk_matmul_output_mode", 0);
    if (shown < 0 || shown >= ATTENTION_STAGES)
        return INVALID_MODEL("qk_matmul_output_mode cannot be %" PRId64, shown);
    if (input_or_null(node, MASK))
        TRY(apply_mask(node, &attention));
    const bool may_be_blind = apply_window(node, &attention) || input_or_null(node, MASK);
    struct value *stages[ATTENTION_STAGES] = {0};
    const bool shows_scores = output_is_wanted(node, 3);
    struct value *result = shows_scores ? attend(builder, &attention, stages) : attend_in_groups(builder, &attention);
    if (may_be_blind)
        result = zero_blind_rows(builder, result, attention.bias);
    if (may_be_blind && shows_scores)
        stages[ATTENTION_WEIGHTS] = zero_blind_rows(builder, stages[ATTENTION_WEIGHTS], attention.bias);
    const struct tensor *query = &node->inputs[QUERY]->tensor;
    if (shows_scores)
        node->outputs[3] = build_cast(builder, stages[shown], query->type);
    return set_narrowed_result(node, query->shape.rank == 3 ? merge_heads(builder, result) : result);
}

/* Gives [batch, 1, length, pairs]. */
static struct value *rotary_factors(struct builder *builder, struct value *table, struct value *positions)
{
    struct value *factors = positions ? BUILD(builder, OP_GATHER, table, positions) : table;
    return BUILD(builder, OP_UNSQUEEZE, factors, build_int(builder, -3));
}

static struct value *rotate_pairs(struct builder *builder, const struct rotation *rotation, struct value *x)
{
    struct value *first;
    struct value *second;
    if (rotation->interleaves) {
        first = build_slice(builder, x, 3, 0, FAR_AFTER, 2);
        second = build_slice(builder, x, 3, 1, FAR_AFTER, 2);
    } else {
        const struct node *halves = build_node(
            builder,
            &(struct node_spec){.op = OP_SPLIT, SPEC_INPUTS(x), SPEC_ATTRS(INT_ATTR("axis", 3)), .output_count = 2});
        first = halves ? halves->outputs[0] : NULL;
        second = halves ? halves->outputs[1] : NULL;
    }
    struct value *cosines = rotary_factors(builder, rotation->cosines, rotation->positions);
    struct value *sines = rotary_factors(builder, rotation->sines, rotation->positions);
    struct value *real = BUILD(builder, OP_MUL, first, cosines);
    real = BUILD(builder, OP_SUB, real, BUILD(builder, OP_MUL, second, sines));
    struct value *imaginary = BUILD(builder, OP_MUL, first, sines);
    imaginary = BUILD(builder, OP_ADD, imaginary, BUILD(builder, OP_MUL, second, cosines));
    if (!rotation->interleaves)
        return BUILD_JOINED(builder, 3, real, imaginary);
    real = build_trailing_axes(builder, real, 1);
    return merge_axes(builder, BUILD_JOINED(builder, 4, real, build_trailing_axes(builder, imaginary, 1)), 3);
}

struct value *rotate_heads(struct builder *builder, const struct rotation *rotation, struct value *x)
{
    const int64_t width = rotation->width;
    if (!x || !width || width == x->tensor.shape.dims[3])
        return rotate_pairs(builder, rotation, x);
    struct value *turned = rotate_pairs(builder, rotation, build_slice(builder, x, 3, 0, width, 1));
    return BUILD_JOINED(builder, 3, turned, build_slice(builder, x, 3, width, FAR_AFTER, 1));
}

restride_status take_rotated_width(struct onnx_node *node, int64_t *width)
{
    *width = take_int(node, "rotary_embedding_dim", 0);
    return *width < 0 || *width % 2 ? INVALID_MODEL("rotary_embedding_dim cannot be %" PRId64, *width) : RESTRIDE_OK;
}

static restride_status import_rotary_embedding(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct value *x;
    TRY(input_by_heads(node, 0, take_int(node, "num_heads", 0), &x));
    struct rotation rotation = {node->inputs[1], node->inputs[2], input_or_null(node, 3)};
    rotation.interleaves = take_int(node, "interleaved", 0) != 0;
    TRY(take_rotated_width(node, &rotation.width));
    struct value *result = rotate_heads(builder, &rotation, x);
    return set_result(node, node->inputs[0]->tensor.shape.rank == 3 ? merge_heads(builder, result) : result);
}

const struct onnx_op onnx_attention_ops[] = {
    {"Attention", import_attention, OP_MATMUL, 3, 7},
    {"RotaryEmbedding", import_rotary_embedding, OP_CONCAT, 3, 4},
    {NULL},
};
