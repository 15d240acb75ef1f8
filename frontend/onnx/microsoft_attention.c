/* Attention and MultiHeadAttention of the domain com.microsoft. */
#include "frontend/onnx/attention.h"

static restride_status refuse_input(const struct onnx_node *node, size_t index, const char *name)
{
    return input_or_null(node, index) ? UNSUPPORTED("the input %s is not supported", name) : RESTRIDE_OK;
}

/* Whether each key's position compares so with its sample's bound, as [batch, 1, 1, keys]. */
static struct value *compare_key_positions(struct builder *builder, const struct attention *attention,
                                           enum op comparison, struct value *bounds)
{
    struct value *positions = build_iota(builder, build_size(builder, attention->key, 2));
    return BUILD(builder, comparison, positions, build_trailing_axes(builder, build_int_vector(builder, bounds), 3));
}

/* A vector holds where each sample's keys end, and may go on with where they start. */
static restride_status keys_in_bounds(struct builder *builder, const struct attention *attention, struct value *mask,
                                      struct value **is_seen)
{
    const int64_t count = mask->tensor.shape.dims[0];
    const int64_t samples = attention->query->tensor.shape.dims[0];
    if (count == samples) {
        *is_seen = compare_key_positions(builder, attention, OP_LESS, mask);
        return builder->status;
    }
    if (dims_conflict(count, samples) && count - samples != samples)
        return UNSUPPORTED("a mask vector of other than one or two items for each sample is not supported");
    struct value *batch = build_size(builder, attention->query, 0);
    struct value *full = BUILD(builder, OP_ADD, batch, batch);
    struct value *missing = BUILD(builder, OP_SUB, full, build_size(builder, mask, 0));
    struct value *zeros = BUILD(builder, OP_EXPAND, build_scalar_like(builder, mask, 0), missing);
    struct value *bounds = BUILD_JOINED(builder, 0, mask, zeros);
    bounds = build_reshape(builder, bounds, BUILD_JOINED(builder, 0, build_int(builder, 2), batch));
    struct value *before_end =
        compare_key_positions(builder, attention, OP_LESS, build_slice(builder, bounds, 0, 0, 1, 1));
    struct value *starts = build_slice(builder, bounds, 0, 1, 2, 1);
    *is_seen =
        BUILD(builder, OP_AND, before_end, compare_key_positions(builder, attention, OP_GREATER_OR_EQUAL, starts));
    return builder->status;
}

static restride_status apply_mask(struct builder *builder, struct attention *attention, struct value *mask,
                                  float hidden)
{
    int rank;
    TRY(known_rank(mask, &rank));
    if (rank < 1 || rank > 3)
        return UNSUPPORTED("a mask of rank %d is not supported", rank);
    struct value *is_seen;
    if (rank == 1) {
        TRY(keys_in_bounds(builder, attention, mask, &is_seen));
    } else {
        is_seen = BUILD(builder, OP_GREATER, mask, build_scalar_like(builder, mask, 0));
        is_seen = BUILD(builder, OP_UNSQUEEZE, is_seen, build_ints(builder, (int64_t[]){1, 2}, 4 - (size_t)rank));
    }
    add_score_bias(builder, attention, build_mask_bias(builder, is_seen, attention->query, hidden));
    return builder->status;
}

/* A single query sees every key, wherever the cache came in. */
static void hide_later_keys(struct builder *builder, struct attention *attention)
{
    struct value *queries = build_size(builder, attention->query, 2);
    struct value *distances = build_diagonals(builder, queries, build_size(builder, attention->key, 2));
    if (attention->query_offsets)
        distances = BUILD(builder, OP_SUB, distances, attention->query_offsets);
    struct value *is_seen = BUILD(builder, OP_LESS_OR_EQUAL, distances, build_int(builder, 0));
    is_seen = BUILD(builder, OP_OR, is_seen, BUILD(builder, OP_EQUAL, queries, build_int(builder, 1)));
    const double hidden = lowest_finite(attention->query->tensor.type);
    add_score_bias(builder, attention, build_mask_bias(builder, is_seen, attention->query, hidden));
}

static restride_status finish_attention(struct onnx_node *node, struct attention *attention, struct value *mask,
                                        struct value *bias)
{
    struct builder *builder = node->builder;
    const float hidden = take_float(node, "mask_filter_value", -10000);
    attention->query = widened(builder, attention->query);
    attention->scale = take_float(node, "scale", 0);
    TRY(builder->status);
    if (mask)
        TRY(apply_mask(builder, attention, mask, hidden));
    if (take_int(node, "unidirectional", 0))
        hide_later_keys(builder, attention);
    add_score_bias(builder, attention, widened(builder, bias));
    return set_narrowed_result(node, merge_heads(builder, attend(builder, attention, NULL)));
}

static restride_status split_projections(struct onnx_node *node, struct value *all, struct attention *attention)
{
    struct builder *builder = node->builder;
    int64_t heads;
    TRY(take_head_count(node, "num_heads", &heads));
    restride_attr sizes;
    const bool has_sizes = take_attr(node, "qkv_hidden_sizes", RESTRIDE_ATTR_INTS, &sizes) && sizes.count;
    struct value *lengths = has_sizes ? build_attr_value(builder, &sizes) : NULL;
    const struct node *parts = build_node(
        builder, &(struct node_spec){
                     .op = OP_SPLIT, SPEC_INPUTS(all, lengths), SPEC_ATTRS(INT_ATTR("axis", 2)), .output_count = 3});
    TRY(builder->status);
    attention->query = split_heads(builder, parts->outputs[0], heads);
    attention->key = split_heads(builder, parts->outputs[1], heads);
    attention->value = split_heads(builder, parts->outputs[2], heads);
    return builder->status;
}

static struct value *cache_half(struct builder *builder, struct value *cache, int index)
{
    return cache ? BUILD(builder, OP_GATHER, cache, build_scalar(builder, RESTRIDE_INT64, index)) : NULL;
}

static restride_status import_self_attention(struct onnx_node *node)
{
    enum { INPUT, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS, PAST_LENGTH };
    struct builder *builder = node->builder;
    TRY(refuse_flag(node, "do_rotary"));
    TRY(refuse_flag(node, "past_present_share_buffer"));
    TRY(refuse_input(node, PAST_LENGTH, "past_sequence_length"));
    take_attribute(node, "rotary_embedding_dim");
    TRY(require_input_rank(node, INPUT, 3, 3));
    TRY(require_input_rank(node, WEIGHTS, 2, 2));
    struct attention attention = ATTENTION_INIT;
    struct value *all =
        BUILD(builder, OP_MATMUL, node->inputs[INPUT], node->inputs[WEIGHTS], input_or_null(node, BIAS));
    TRY(split_projections(node, all, &attention));
    struct value *past_key = cache_half(builder, input_or_null(node, PAST), 0);
    TRY(prepend_past(builder, &attention, past_key, cache_half(builder, input_or_null(node, PAST), 1)));
    if (output_is_wanted(node, 1)) {
        struct value *front = build_int(builder, 0);
        struct value *keys = BUILD(builder, OP_UNSQUEEZE, attention.key, front);
        node->outputs[1] = BUILD_JOINED(builder, 0, keys, BUILD(builder, OP_UNSQUEEZE, attention.value, front));
    }
    return finish_attention(node, &attention, input_or_null(node, MASK), input_or_null(node, SCORE_BIAS));
}

/* The three biases lie end to end. Keys and values that come by heads have theirs already. */
static restride_status read_projections(struct onnx_node *node, struct value *bias, struct attention *attention)
{
    struct builder *builder = node->builder;
    int64_t heads;
    TRY(take_head_count(node, "num_heads", &heads));
    struct value **const parts[] = {&attention->query, &attention->key, &attention->value};
    struct value *start = build_int(builder, 0);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct value *x = *parts[i] = node->inputs[i];
        TRY(require_input_rank(node, i, 3, i ? 4 : 3));
        if (x->tensor.shape.rank == 4)
            continue;
        if (bias) {
            struct value *end = BUILD(builder, OP_ADD, start, build_size(builder, x, 2));
            x = BUILD(builder, OP_ADD, x, BUILD(builder, OP_SLICE, bias, start, end));
            start = end;
        }
        *parts[i] = split_heads(builder, x, heads);
    }
    if (node->inputs[1]->tensor.shape.rank != node->inputs[2]->tensor.shape.rank)
        return INVALID_MODEL("its keys and its values must have the same rank");
    return builder->status;
}

static restride_status import_multi_head_attention(struct onnx_node *node)
{
    enum { BIAS = 3, MASK, SCORE_BIAS, PAST_KEY, PAST_VALUE, PAST_LENGTH, INDIRECTION };
    TRY(refuse_input(node, PAST_LENGTH, "past_sequence_length"));
    TRY(refuse_input(node, INDIRECTION, "cache_indirection"));
    if (output_is_wanted(node, 3))
        return UNSUPPORTED("the output qk is not supported");
    if (!input_or_null(node, 1) || !input_or_null(node, 2))
        return UNSUPPORTED("packed queries, keys or values are not supported");
    struct attention attention = ATTENTION_INIT;
    TRY(read_projections(node, input_or_null(node, BIAS), &attention));
    TRY(prepend_past(node->builder, &attention, input_or_null(node, PAST_KEY), input_or_null(node, PAST_VALUE)));
    if (output_is_wanted(node, 1))
        node->outputs[1] = attention.key;
    if (output_is_wanted(node, 2))
        node->outputs[2] = attention.value;
    return finish_attention(node, &attention, input_or_null(node, MASK), input_or_null(node, SCORE_BIAS));
}

const struct onnx_op microsoft_attention_ops[] = {
    {"Attention", import_self_attention, OP_ATTENTION, 2, 7},
    {"MultiHeadAttention", import_multi_head_attention, OP_ATTENTION, 1, 10},
    {NULL},
};
