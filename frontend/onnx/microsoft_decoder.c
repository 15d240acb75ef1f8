/* GroupQueryAttention and RotaryEmbedding of the domain com.microsoft, of which published language models are made. */
#include "frontend/onnx/attention.h"

#include <inttypes.h>
#include <string.h>

enum { QUERY, KEY, VALUE, PAST_KEY, PAST_VALUE, LAST_KEYS, TOTAL, COSINES, SINES, POSITIONS, SCORE_BIAS, HEAD_SINK };
enum { KEY_SCALE = HEAD_SINK + 1, VALUE_SCALE, QUERY_NORM, KEY_NORM, QUERY_COUNTS };

/* The tables' width tells how much of each head turns. */
static restride_status rotate_by_tables(struct builder *builder, struct rotation *rotation, struct value **x)
{
    TRY(builder->status);
    const restride_shape *table = &rotation->cosines->tensor.shape;
    if (table->rank != 2)
        return INVALID_MODEL("cos_cache must be a matrix");
    if (table->dims[1] > 0 && !rotation->width)
        rotation->width = 2 * table->dims[1];
    *x = rotate_heads(builder, rotation, *x);
    return builder->status;
}

/* One position stands for that of the first token. */
static struct value *positions_of_tokens(struct builder *builder, struct value *given, struct value *length)
{
    return given->tensor.shape.rank == 2 ? given : BUILD(builder, OP_ADD, build_iota(builder, length), given);
}

static restride_status import_rotary_embedding(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    TRY(require_input_rank(node, 0, 3, 4));
    TRY(require_input_rank(node, 1, 0, 2));
    TRY(require_input_rank(node, 2, 2, 2));
    TRY(refuse_flag(node, "is_packed_batching"));
    if (take_float(node, "scale", 1) != 1)
        return UNSUPPORTED("a scale other than 1 is not supported");
    struct rotation rotation = {node->inputs[2], node->inputs[3]};
    rotation.interleaves = take_int(node, "interleaved", 0) != 0;
    TRY(take_rotated_width(node, &rotation.width));
    const int64_t heads = take_int(node, "num_heads", 0);
    struct value *x = node->inputs[0];
    const bool is_merged = x->tensor.shape.rank == 3;
    if (is_merged && heads > 0 && rotation.width) {
        x = split_heads(builder, x, heads);
    } else if (is_merged) {
        struct value *size = BUILD(builder, OP_MUL, build_size(builder, rotation.cosines, 1), build_int(builder, 2));
        x = split_into_heads(builder, x, BUILD(builder, OP_DIV, build_size(builder, x, 2), size), size);
    }
    rotation.positions = positions_of_tokens(builder, node->inputs[1], build_size(builder, x, 2));
    x = rotate_heads(builder, &rotation, x);
    return set_result(node, is_merged ? merge_heads(builder, x) : x);
}

struct grouped_attention {
    struct attention attention;
    int64_t heads, key_heads;
    struct value *starts; /* of the new keys in the cache */
};

static restride_status refuse_rare_forms(struct onnx_node *node)
{
    if (output_is_wanted(node, 3))
        return UNSUPPORTED("the output output_qk is not supported");
    TRY(refuse_flag(node, "sliding_window_cache"));
    if (strcmp(take_text(node, "k_quant_type", "NONE"), "NONE") != 0 ||
        strcmp(take_text(node, "v_quant_type", "NONE"), "NONE") != 0 || input_or_null(node, KEY_SCALE) ||
        input_or_null(node, VALUE_SCALE))
        return UNSUPPORTED("a quantised cache is not supported");
    take_attribute(node, "kv_cache_bit_width");
    return refuse_flag(node, "qk_output");
}

static restride_status read_heads(struct onnx_node *node, struct grouped_attention *grouped)
{
    struct builder *builder = node->builder;
    struct attention *attention = &grouped->attention;
    TRY(take_head_count(node, "num_heads", &grouped->heads));
    TRY(take_head_count(node, "kv_num_heads", &grouped->key_heads));
    const int64_t heads = grouped->heads;
    const int64_t key_heads = grouped->key_heads;
    if (heads % key_heads || heads > INT32_MAX)
        return INVALID_MODEL("%" PRId64 " heads cannot form %" PRId64 " groups", heads, key_heads);
    TRY(require_input_rank(node, QUERY, 3, 3));
    if (!node->inputs[KEY] != !node->inputs[VALUE])
        return INVALID_MODEL("key and value must be given together");
    if (node->inputs[KEY]) {
        attention->query = split_heads(builder, node->inputs[QUERY], heads);
        attention->key = split_heads(builder, node->inputs[KEY], key_heads);
        attention->value = split_heads(builder, node->inputs[VALUE], key_heads);
    } else {
        struct value *all = split_heads(builder, node->inputs[QUERY], heads + 2 * key_heads);
        attention->query = build_slice(builder, all, 1, 0, heads, 1);
        attention->key = build_slice(builder, all, 1, heads, heads + key_heads, 1);
        attention->value = build_slice(builder, all, 1, heads + key_heads, FAR_AFTER, 1);
    }
    return builder->status;
}

static restride_status normalize_heads(struct onnx_node *node, struct attention *attention)
{
    const float both = take_float(node, "qk_norm_epsilon", 1e-6F);
    const float epsilons[] = {take_float(node, "q_norm_epsilon", both), take_float(node, "k_norm_epsilon", both)};
    if (!input_or_null(node, QUERY_NORM) != !input_or_null(node, KEY_NORM))
        return INVALID_MODEL("q_norm_weight and k_norm_weight must be given together");
    if (input_or_null(node, QUERY_NORM)) {
        attention->query = build_rms_norm(node->builder, attention->query, node->inputs[QUERY_NORM], 3, epsilons[0]);
        attention->key = build_rms_norm(node->builder, attention->key, node->inputs[KEY_NORM], 3, epsilons[1]);
    }
    return node->builder->status;
}

static struct value *for_each_sample(struct builder *builder, struct value *numbers)
{
    return build_reshape(builder, build_cast(builder, numbers, RESTRIDE_INT64), build_int(builder, -1));
}

/* The tokens end where each sample's keys do. A first prompt, which may be padded on the right, starts at 0. */
static struct value *first_place(struct onnx_node *node, const struct attention *attention, struct value *tokens)
{
    struct builder *builder = node->builder;
    struct value *count = input_or_null(node, QUERY_COUNTS) ? for_each_sample(builder, node->inputs[QUERY_COUNTS])
                                                            : build_size(builder, tokens, 2);
    struct value *start = BUILD(builder, OP_SUB, attention->key_counts, count);
    return BUILD(builder, OP_MAX, start, build_int(builder, 0));
}

static void place_tokens(struct onnx_node *node, struct grouped_attention *grouped)
{
    struct builder *builder = node->builder;
    struct attention *attention = &grouped->attention;
    struct value *last = for_each_sample(builder, node->inputs[LAST_KEYS]);
    attention->key_counts = BUILD(builder, OP_ADD, last, build_int(builder, 1));
    attention->query_offsets = first_place(node, attention, attention->query);
    grouped->starts = first_place(node, attention, attention->key);
}

/* A first prompt, which is as long as the total, counts on from the very first position, in all samples. */
static struct value *given_positions(struct onnx_node *node, struct value *length)
{
    struct builder *builder = node->builder;
    struct value *tokens = build_iota(builder, length);
    struct value *given = build_cast(builder, node->inputs[POSITIONS], RESTRIDE_INT64);
    if (input_or_null(node, QUERY_COUNTS))
        return BUILD_ALONG(builder, OP_GATHER, 1, given, tokens);
    struct value *first = build_slice(builder, build_slice(builder, given, 0, 0, 1, 1), 1, 0, 1, 1);
    struct value *is_first_prompt = BUILD(builder, OP_EQUAL, build_int_vector(builder, node->inputs[TOTAL]), length);
    return BUILD(builder, OP_WHERE, is_first_prompt, BUILD(builder, OP_ADD, first, tokens),
                 BUILD_ALONG(builder, OP_GATHER, 1, given, tokens));
}

static restride_status rotate_tokens(struct onnx_node *node, struct rotation rotation, struct value *start,
                                     struct value **x)
{
    struct builder *builder = node->builder;
    struct value *length = build_size(builder, *x, 2);
    if (input_or_null(node, POSITIONS)) {
        TRY(require_input_rank(node, POSITIONS, 2, 2));
        rotation.positions = given_positions(node, length);
    } else {
        struct value *column = build_trailing_axes(builder, start, 1);
        rotation.positions = BUILD(builder, OP_ADD, column, build_iota(builder, length));
    }
    return rotate_by_tables(builder, &rotation, x);
}

static restride_status rotate_queries_and_keys(struct onnx_node *node, struct grouped_attention *grouped)
{
    struct rotation rotation = {input_or_null(node, COSINES), input_or_null(node, SINES)};
    rotation.interleaves = take_int(node, "rotary_interleaved", 0) != 0;
    if (!take_int(node, "do_rotary", 0))
        return RESTRIDE_OK;
    if (!rotation.cosines || !rotation.sines)
        return INVALID_MODEL("do_rotary needs cos_cache and sin_cache");
    TRY(rotate_tokens(node, rotation, grouped->attention.query_offsets, &grouped->attention.query));
    return rotate_tokens(node, rotation, grouped->starts, &grouped->attention.key);
}

/* A layer that shares another's cache brings no keys of its own. */
static struct value *written_into(struct onnx_node *node, const struct grouped_attention *grouped, struct value *past,
                                  struct value *fresh)
{
    if (!fresh || fresh->tensor.shape.dims[2] == 0)
        return past;
    return BUILD(node->builder, OP_APPEND_TO_CACHE, past, fresh, grouped->starts, node->inputs[TOTAL]);
}

static restride_status update_cache(struct onnx_node *node, struct grouped_attention *grouped)
{
    struct attention *attention = &grouped->attention;
    if (!node->inputs[PAST_KEY] != !node->inputs[PAST_VALUE])
        return INVALID_MODEL("past_key and past_value must be given together");
    if (node->inputs[PAST_KEY]) {
        attention->key = written_into(node, grouped, node->inputs[PAST_KEY], attention->key);
        attention->value = written_into(node, grouped, node->inputs[PAST_VALUE], attention->value);
    }
    if (output_is_wanted(node, 1))
        node->outputs[1] = attention->key;
    if (output_is_wanted(node, 2))
        node->outputs[2] = attention->value;
    return node->builder->status;
}

static void take_window_and_sinks(struct onnx_node *node, struct attention *attention)
{
    const int64_t window = take_int(node, "local_window_size", -1);
    attention->window = (struct attention_window){window > 0 ? window - 1 : -1, take_int(node, "causal", 1) ? 0 : -1};
    if (take_int(node, "smooth_softmax", 0) > 0)
        attention->sinks = build_scalar(node->builder, RESTRIDE_FLOAT32, 0);
    if (input_or_null(node, HEAD_SINK))
        attention->sinks = build_trailing_axes(node->builder, node->inputs[HEAD_SINK], 2);
}

/* It covers the total length, which the cache may exceed. */
static void add_given_bias(struct builder *builder, struct attention *attention, struct value *bias)
{
    struct value *keys = build_size(builder, attention->key, 2);
    struct value *missing = BUILD(builder, OP_SUB, keys, build_size(builder, bias, 3));
    struct value *pads = BUILD_JOINED(builder, 0, build_int(builder, 0), missing);
    add_score_bias(builder, attention,
                   BUILD(builder, OP_PAD, widened(builder, bias), pads, NULL, build_int(builder, 3)));
}

static restride_status import_group_query_attention(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    if (!input_or_null(node, TOTAL) || !node->inputs[LAST_KEYS])
        return INVALID_MODEL("it needs seqlens_k and total_sequence_length");
    TRY(refuse_rare_forms(node));
    struct grouped_attention grouped = {ATTENTION_INIT};
    struct attention *attention = &grouped.attention;
    TRY(read_heads(node, &grouped));
    TRY(normalize_heads(node, attention));
    place_tokens(node, &grouped);
    TRY(rotate_queries_and_keys(node, &grouped));
    TRY(update_cache(node, &grouped));
    take_window_and_sinks(node, attention);
    if (input_or_null(node, SCORE_BIAS))
        add_given_bias(builder, attention, node->inputs[SCORE_BIAS]);
    attention->scale = take_float(node, "scale", 0);
    attention->softcap = take_float(node, "softcap", 0);
    TRY(builder->status);
    return set_narrowed_result(node, merge_heads(builder, attend(builder, attention, NULL)));
}

const struct onnx_op microsoft_decoder_ops[] = {
    {"GroupQueryAttention", import_group_query_attention, OP_ATTENTION, 1, 17},
    {"RotaryEmbedding", import_rotary_embedding, OP_ROTARY, 4, 4},
    {NULL},
};
