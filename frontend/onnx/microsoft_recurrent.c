/* LinearAttention and CausalConvWithState of the domain com.microsoft, which are ONNX's with a few more forms. */
#include "frontend/onnx/attention.h"

static struct value *with_heads_repeated(struct builder *builder, struct value *x, struct value *size, int64_t wanted)
{
    struct value *tokens = build_dims(builder, x, 0, 2), *all = build_int(builder, wanted),
                 *one = build_int(builder, 1);
    struct value *heads = BUILD(builder, OP_DIV, build_size(builder, x, 2), size);
    x = build_reshape(builder, x, BUILD_JOINED(builder, 0, tokens, heads, one, size));
    x = BUILD(builder, OP_EXPAND, x, BUILD_JOINED(builder, 0, BUILD(builder, OP_DIV, all, heads), one));
    return build_reshape(builder, x, BUILD_JOINED(builder, 0, tokens, BUILD(builder, OP_MUL, all, size)));
}

static restride_status import_linear_attention(struct onnx_node *node)
{
    int64_t queries;
    int64_t states;
    TRY(refuse_flag(node, "state_window"));
    TRY(take_head_count(node, "q_num_heads", &queries));
    TRY(take_head_count(node, "kv_num_heads", &states));
    TRY(require_input_rank(node, 0, 3, 3));
    TRY(require_input_rank(node, 1, 3, 3));
    struct builder *builder = node->builder;
    /* The keys may have fewer heads than the states, which only their width shows. */
    struct value *size = BUILD(builder, OP_DIV, build_size(builder, node->inputs[0], 2), build_int(builder, queries));
    for (size_t i = queries < states ? 0 : 1; i < 2; i++)
        node->inputs[i] = with_heads_repeated(builder, node->inputs[i], size, states);
    TRY(builder->status);
    return import_with_attrs(
        node, (restride_attr[]){INT_ATTR("q_num_heads", max_i64(queries, states)), INT_ATTR("kv_num_heads", states)},
        2);
}

static struct value *channels_first(struct builder *builder, struct value *x)
{
    x = build_reshape(
        builder, x,
        BUILD_JOINED(builder, 0, build_dims(builder, x, 0, 2), build_volume(builder, x, 2, RESTRIDE_MAX_RANK)));
    return build_transpose(builder, x, (int64_t[]){0, 2, 1}, 3);
}

static restride_status import_causal_conv_in_any_layout(struct onnx_node *node)
{
    enum { INPUT, PAST_STATE = 3 };
    static const char *const for_gpus[] = {"state_window", "state_update_capacity", "state_length",
                                           "input_channel_offset", "input_channels"};
    struct builder *builder = node->builder;
    for (size_t i = 0; i < COUNT_OF(for_gpus); i++)
        TRY(refuse_flag(node, for_gpus[i]));
    const int64_t is_channels_last = take_int(node, "channels_last", 0),
                  of_state = take_int(node, "state_channels_last", -1);
    if (take_int(node, "ndim", 1) != 1 || (of_state >= 0 && of_state != is_channels_last))
        return UNSUPPORTED("several spatial axes, or a state in another layout than the input, are not supported");
    if (!is_channels_last)
        return import_causal_conv(node);
    TRY(require_input_rank(node, INPUT, 3, RESTRIDE_MAX_RANK));
    struct value *channels = build_dims(builder, node->inputs[INPUT], 2, RESTRIDE_MAX_RANK);
    node->inputs[INPUT] = channels_first(builder, node->inputs[INPUT]);
    if (input_or_null(node, PAST_STATE))
        node->inputs[PAST_STATE] = channels_first(builder, node->inputs[PAST_STATE]);
    TRY(builder->status);
    TRY(import_causal_conv(node));
    for (size_t i = 0; i < 2; i++)
        if (output_is_wanted(node, i)) {
            struct value *y = build_transpose(builder, node->outputs[i], (int64_t[]){0, 2, 1}, 3);
            node->outputs[i] =
                build_reshape(builder, y, BUILD_JOINED(builder, 0, build_dims(builder, y, 0, 2), channels));
        }
    return builder->status;
}

const struct onnx_op microsoft_recurrent_ops[] = {
    {"LinearAttention", import_linear_attention, OP_LINEAR_ATTENTION, 3, 6},
    {"CausalConvWithState", import_causal_conv_in_any_layout, OP_CONV, 2, 4},
    {NULL},
};
