/* MoE and QMoE of the domain com.microsoft. */
#include "frontend/onnx/attention.h"
#include "frontend/onnx/microsoft_blocks.h"

#include <math.h>
#include <string.h>

enum { TOKENS, ROUTER };
enum { FIRST, LAST, BESIDE, LAYERS }; /* fc1, fc2 and fc3 */
enum { APART, INTERLEAVED, IN_HALVES };

struct mixture {
    struct expert_layer layers[LAYERS];
    struct value *weights; /* in place of the router's probabilities, or NULL */
    bool normalizes;
    int64_t accuracy_level;
};

static struct value *multiply(struct builder *builder, const struct mixture *mixture, int index, struct value *x,
                              struct value *choices)
{
    const struct expert_layer *layer = &mixture->layers[index];
    struct value *weights = layer->scales ? layer->weights : widened(builder, layer->weights);
    return build_op(builder, &(struct node_spec){.op = OP_EXPERT_MATMUL,
                                                 SPEC_INPUTS(x, weights, choices, widened(builder, layer->bias),
                                                             layer->scales, layer->zeros),
                                                 SPEC_ATTRS(INT_ATTR("block_size", layer->block),
                                                            INT_ATTR("accuracy_level", mixture->accuracy_level))});
}

static struct value *gated_swish(struct onnx_node *node, struct value *gate, struct value *linear)
{
    struct builder *builder = node->builder;
    const float alpha = take_float(node, "activation_alpha", 1), beta = take_float(node, "activation_beta", 0);
    const float limit = take_float(node, "swiglu_limit", INFINITY);
    const bool limits_after = take_int(node, "swiglu_limit_after_activation", 0) != 0;
    struct value *high = isfinite(limit) ? build_scalar_like(builder, gate, limit) : NULL;
    if (high)
        linear = BUILD(builder, OP_CLIP, linear, build_scalar_like(builder, gate, -limit), high);
    if (high && !limits_after)
        gate = BUILD(builder, OP_CLIP, gate, NULL, high);
    gate = build_op(builder,
                    &(struct node_spec){.op = OP_SWISH, SPEC_INPUTS(gate), SPEC_ATTRS(FLOAT_ATTR("alpha", alpha))});
    if (high && limits_after)
        gate = BUILD(builder, OP_CLIP, gate, NULL, high);
    if (beta != 0)
        linear = BUILD(builder, OP_ADD, linear, build_scalar_like(builder, linear, beta));
    return BUILD(builder, OP_MUL, gate, linear);
}

static struct value *tanh_gelu(struct builder *builder, struct value *x)
{
    return build_op(builder,
                    &(struct node_spec){.op = OP_GELU, SPEC_INPUTS(x), SPEC_ATTRS(TEXT_ATTR("approximate", "tanh"))});
}

/* `beside` is the third product, or NULL. */
static restride_status activate(struct onnx_node *node, struct value **x, struct value *beside)
{
    struct builder *builder = node->builder;
    const char *name = take_text(node, "activation_type", "relu");
    const int64_t fusion = take_int(node, "swiglu_fusion", APART);
    const bool is_swiglu = strcmp(name, "swiglu") == 0, is_geglu = strcmp(name, "geglu") == 0;
    if ((is_swiglu || is_geglu) && !beside) {
        const struct node *halves =
            fusion != IN_HALVES
                ? NULL
                : build_node(builder,
                             &(struct node_spec){
                                 .op = OP_SPLIT, SPEC_INPUTS(*x), SPEC_ATTRS(INT_ATTR("axis", -1)), .output_count = 2});
        beside = halves ? halves->outputs[1] : build_slice(builder, *x, -1, 1, FAR_AFTER, 2);
        *x = halves ? halves->outputs[0] : build_slice(builder, *x, -1, 0, FAR_AFTER, 2);
    }
    if (is_swiglu) {
        *x = gated_swish(node, *x, beside);
        return builder->status;
    }
    static const char *const of_swiglu[] = {"activation_alpha", "activation_beta", "swiglu_limit",
                                            "swiglu_limit_after_activation"};
    for (size_t i = 0; i < COUNT_OF(of_swiglu); i++)
        take_attribute(node, of_swiglu[i]);
    if (is_geglu || strcmp(name, "gelu") == 0)
        *x = tanh_gelu(builder, *x);
    else if (strcmp(name, "silu") == 0)
        *x = BUILD(builder, OP_SWISH, *x);
    else if (strcmp(name, "relu") == 0 || strcmp(name, "relu2") == 0)
        *x = BUILD(builder, OP_RELU, *x);
    else if (strcmp(name, "identity") != 0)
        return UNSUPPORTED("the activation %s is not supported", name);
    if (strcmp(name, "relu2") == 0)
        *x = BUILD(builder, OP_MUL, *x, *x);
    if (beside)
        *x = BUILD(builder, OP_MUL, *x, beside);
    return builder->status;
}

/* The share of each chosen expert in a token's result. */
static struct value *shares_of(struct builder *builder, const struct mixture *mixture, struct value *scores,
                               const struct node *best)
{
    if (!mixture->weights && mixture->normalizes)
        return BUILD(builder, OP_SOFTMAX, best->outputs[0]);
    struct value *all = mixture->weights ? widened(builder, mixture->weights) : BUILD(builder, OP_SOFTMAX, scores);
    struct value *shares = BUILD_ALONG(builder, OP_GATHER_ELEMENTS, 1, all, best->outputs[1]);
    if (!mixture->normalizes)
        return shares;
    return BUILD(builder, OP_DIV, shares, build_reduction(builder, OP_REDUCE_SUM, shares, build_int(builder, 1)));
}

static restride_status mix_experts(struct onnx_node *node, const struct mixture *mixture)
{
    struct builder *builder = node->builder;
    TRY(refuse_flag(node, "use_sparse_mixer"));
    TRY(require_input_rank(node, TOKENS, 2, 3));
    TRY(require_input_rank(node, ROUTER, 2, 2));
    if (!mixture->layers[FIRST].weights || !mixture->layers[LAST].weights)
        return INVALID_MODEL("it needs the weights of fc1 and fc2");
    struct value *tokens = BUILD_ALONG(builder, OP_FLATTEN, -1, widened(builder, node->inputs[TOKENS]));
    struct value *scores = widened(builder, node->inputs[ROUTER]), *count = build_int(builder, take_int(node, "k", 1));
    const struct node *best =
        build_node(builder, &(struct node_spec){.op = OP_TOP_K, SPEC_INPUTS(scores, count), .output_count = 2});
    TRY(builder->status);
    struct value *choices = best->outputs[1], *x = multiply(builder, mixture, FIRST, tokens, choices);
    TRY(activate(node, &x,
                 mixture->layers[BESIDE].weights ? multiply(builder, mixture, BESIDE, tokens, choices) : NULL));
    /* From here on, each choice is a token of its own. */
    struct value *each = BUILD_ALONG(builder, OP_FLATTEN, 2, choices);
    x = multiply(builder, mixture, LAST, BUILD_ALONG(builder, OP_FLATTEN, 2, x), each);
    x = build_reshape(builder, x,
                      BUILD_JOINED(builder, 0, BUILD(builder, OP_SHAPE, choices), build_size(builder, x, 2)));
    x = BUILD(builder, OP_MUL, x, build_trailing_axes(builder, shares_of(builder, mixture, scores, best), 1));
    x = build_reduction(builder, OP_REDUCE_SUM, x, build_int(builder, 1));
    return set_narrowed_result(node, build_reshape(builder, x, BUILD(builder, OP_SHAPE, node->inputs[TOKENS])));
}

static restride_status import_moe(struct onnx_node *node)
{
    struct mixture mixture = {.normalizes = take_int(node, "normalize_routing_weights", 0) != 0};
    for (size_t i = 0; i < LAYERS; i++)
        mixture.layers[i] = (struct expert_layer){input_or_null(node, 2 + 2 * i), input_or_null(node, 3 + 2 * i)};
    return mix_experts(node, &mixture);
}

static restride_status import_quantized_moe(struct onnx_node *node)
{
    enum { ZEROS = 11, ROUTER_WEIGHTS = 14 };
    static const char *const own_bits[] = {"fc1_expert_weight_bits", "fc2_expert_weight_bits",
                                           "fc3_expert_weight_bits"};
    if (strcmp(take_text(node, "quant_type", "int"), "int") != 0)
        return UNSUPPORTED("experts of floats of 4 or 8 bits are not supported");
    if (take_int(node, "weights_prepacked", 0) > 0)
        return UNSUPPORTED("weights that are packed for a GPU are not supported");
    const int64_t bits = take_int(node, "expert_weight_bits", 4), block = take_int(node, "block_size", 0);
    struct mixture mixture = {.weights = input_or_null(node, ROUTER_WEIGHTS),
                              .normalizes = take_int(node, "normalize_routing_weights", 0) != 0,
                              .accuracy_level = take_int(node, "accuracy_level", 0)};
    for (size_t i = 0; i < LAYERS; i++) {
        struct expert_layer *layer = &mixture.layers[i];
        *layer = (struct expert_layer){input_or_null(node, 2 + 3 * i), input_or_null(node, 4 + 3 * i),
                                       input_or_null(node, 3 + 3 * i), input_or_null(node, ZEROS + i)};
        const int64_t layer_bits = take_int(node, own_bits[i], bits);
        if (layer->weights)
            TRY(unpack_experts(node->builder, layer_bits, block < 0 ? 0 : block, layer));
    }
    return mix_experts(node, &mixture);
}

const struct onnx_op microsoft_expert_ops[] = {
    {"MoE", import_moe, OP_EXPERT_MATMUL, 3, 8},
    {"QMoE", import_quantized_moe, OP_EXPERT_MATMUL, 3, 15},
    {NULL},
};
