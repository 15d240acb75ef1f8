/* LinearAttention and CausalConvWithState of the domain com.microsoft, which are ONNX's with a few more forms. */
#include "frontend/onnx/attention.h"

static restride_status import_linear_attention(struct onnx_node *node)
{
    int64_t queries;
    int64_t states;
    TRY(refuse_flag(node, "state_window"));
    TRY(take_head_count(node, "q_num_heads", &queries));
    TRY(take_head_count(node, "kv_num_heads", &states));
    TRY(require_input_rank(node, 0, 3, 3));
    TRY(require_input_rank(node, 1, 3, 3));
    /* The keys may have fewer heads than the states, which only their width shows. */
    const int64_t query_width = node->inputs[0]->tensor.shape.dims[2],
                  key_width = node->inputs[1]->tensor.shape.dims[2];
    const int64_t size = query_width > 0 ? query_width / queries : 0;
    const int64_t keys = size > 0 && key_width > 0 ? key_width / size : states;
    const int64_t heads[] = {queries, keys};
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        if (heads[i] >= states || heads[i] < 1)
            continue;
        struct builder *builder = node->builder;
        struct value *x =
            BUILD(builder, OP_UNSQUEEZE, split_heads(builder, node->inputs[i], heads[i]), build_int(builder, 2));
        x = BUILD(builder, OP_EXPAND, x, build_ints(builder, (int64_t[]){states / heads[i], 1, 1}, 3));
        node->inputs[i] = merge_heads(builder, build_merged_axes(builder, x, 1));
    }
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
