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

struct value *merge_heads(struct builder *builder, struct value *x)
{
    return build_merged_axes(builder, build_transpose(builder, x, swap_heads_and_length, 4), 2);
}

restride_status prepend_past(struct builder *builder, struct attention *attention, struct value *key,
                             struct value *value)
{
    TRY(builder->status);
    if (!key != !value)
        return INVALID_MODEL("past_key and past_value must be given together");
    if (!key)
        return RESTRIDE_OK;
    attention->query_offsets = build_size(builder, key, 2);
    attention->key = BUILD_JOINED(builder, 2, key, attention->key);
    attention->value = BUILD_JOINED(builder, 2, value, attention->value);
    return builder->status;
}

void add_score_bias(struct builder *builder, struct attention *attention, struct value *bias)
{
    if (bias)
        attention->mask = attention->mask ? BUILD(builder, OP_ADD, attention->mask, bias) : bias;
}

struct value *attend(struct builder *builder, struct attention *attention, struct value **stages)
{
    attention->query = widened(builder, attention->query);
    struct value **const others[] = {&attention->key, &attention->value, &attention->mask, &attention->sinks};
    for (size_t i = 0; builder->status == RESTRIDE_OK && i < COUNT_OF(others); i++)
        if (*others[i])
            *others[i] = build_cast(builder, *others[i], attention->query->tensor.type);
    if (attention->window.left < 0 && attention->window.right < 0)
        attention->query_offsets = NULL;
    return stages ? spell_out_attention(builder, attention, stages) : build_attention(builder, attention);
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

/* The keys past the end of a short mask are hidden. */
static restride_status apply_mask(struct onnx_node *node, struct attention *attention)
{
    struct builder *builder = node->builder;
    TRY(require_input_rank(node, MASK, 1, 4));
    struct value *mask = node->inputs[MASK];
    const restride_shape *shape = &mask->tensor.shape;
    if (mask->tensor.type == RESTRIDE_BOOL)
        attention->mask = build_mask_bias(builder, mask, attention->query, -INFINITY);
    else
        attention->mask = build_cast(builder, mask, attention->query->tensor.type);
    if (node->importer->opset < SHORT_MASK_OPSET ||
        shape->dims[shape->rank - 1] == attention->key->tensor.shape.dims[2])
        return builder->status;
    struct value *keys = build_size(builder, attention->key, 2);
    struct value *missing = BUILD(builder, OP_SUB, keys, build_size(builder, mask, -1));
    struct value *zeros = build_ints(builder, (int64_t[7]){0}, 2 * (size_t)shape->rank - 1);
    struct value *pads = BUILD_JOINED(builder, 0, zeros, missing);
    attention->mask =
        BUILD(builder, OP_PAD, attention->mask, pads, build_scalar_like(builder, attention->query, -INFINITY));
    return builder->status;
}

static void apply_window(struct onnx_node *node, struct attention *attention)
{
    struct builder *builder = node->builder;
    const int64_t right = take_int(node, "right_window_size", -1);
    attention->window.left = take_int(node, "left_window_size", -1);
    attention->window.right = take_int(node, "is_causal", 0) ? 0 : right;
    if (!input_or_null(node, KEY_COUNTS))
        return;
    attention->key_counts = build_int_vector(builder, node->inputs[KEY_COUNTS]);
    if (!attention->query_offsets)
        attention->query_offsets =
            BUILD(builder, OP_SUB, attention->key_counts, build_size(builder, attention->query, 2));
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
    attention->query = widened(builder, attention->query);
    restride_attr scale;
    if (take_attr(node, "scale", RESTRIDE_ATTR_FLOAT, &scale)) {
        attention->scale = scale.real != 0 ? scale.real : 1;
        attention->query = build_scaled(builder, attention->query, scale.real != 0);
    }
    attention->softcap = take_float(node, "softcap", 0);
    take_attribute(node, "softmax_precision");
    return builder->status;
}

static restride_status import_attention(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct attention attention = ATTENTION_INIT;
    attention.blind_to_zero = true;
    TRY(read_operands(node, &attention));
    const int64_t shown = take_int(node, "qk_matmul_output_mode", 0);
    if (shown < 0 || shown >= ATTENTION_STAGES)
        return INVALID_MODEL("qk_matmul_output_mode cannot be %" PRId64, shown);
    if (input_or_null(node, MASK))
        TRY(apply_mask(node, &attention));
    apply_window(node, &attention);
    struct value *stages[ATTENTION_STAGES] = {0};
    const bool shows_scores = output_is_wanted(node, 3);
    struct value *result = attend(builder, &attention, shows_scores ? stages : NULL);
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

struct value *rotate_heads(struct builder *builder, const struct rotation *rotation, struct value *x)
{
    struct value *cosines = rotary_factors(builder, rotation->cosines, rotation->positions);
    struct value *sines = rotary_factors(builder, rotation->sines, rotation->positions);
    return build_op(builder, &(struct node_spec){.op = OP_ROTARY,
                                                 SPEC_INPUTS(x, cosines, sines),
                                                 SPEC_ATTRS(INT_ATTR("interleaved", rotation->interleaves),
                                                            INT_ATTR("rotary_embedding_dim", rotation->width))});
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
    {"Attention", import_attention, OP_ATTENTION, 3, 7},
    {"RotaryEmbedding", import_rotary_embedding, OP_ROTARY, 3, 4},
    {NULL},
};
