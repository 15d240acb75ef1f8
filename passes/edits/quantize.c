/* Adds and removes QuantizeLinear and DequantizeLinear where quantisation tools do. Weights get their true scales,
 * since the speed of exact 8-bit sums depends on them. Activations get a usual one, for want of calibration data. */
#include "base/memory.h"
#include "ir/build/builder.h"
#include "ir/tensor/shape.h"
#include "passes/edits/edits.h"
#include "passes/model/match.h"
#include "passes/pipeline.h"

#include <math.h>

/* The passes up to this one do what a tool's pre-processing does. */
#define LAST_PREPARING_PASS "fold-batch-norm"

static const double activation_scale = 0.05;

static bool has_float_weights(const struct node *node)
{
    const struct value *weights = node->op == OP_CONV || node->op == OP_MATMUL ? node->inputs[1] : NULL;
    return weights && is_constant(weights) && is_float32(weights) && !is_constant(node->inputs[0]) &&
           shape_count(shape_of(weights)) > 0 && (node->op == OP_CONV || shape_of(weights)->rank == 2);
}

/* Symmetric, with a scale for each output channel. */
static void quantize_channels(const float *floats, const restride_shape *shape, int axis, float *scales, int8_t *bytes)
{
    const int64_t outer = shape_product(shape, 0, axis), inner = shape_product(shape, axis + 1, shape->rank);
    const int64_t channels = shape->dims[axis];
    for (int64_t c = 0; c < channels; c++)
        scales[c] = 1e-12F;
    for (int64_t o = 0, at = 0; o < outer; o++)
        for (int64_t c = 0; c < channels; c++)
            for (int64_t i = 0; i < inner; i++, at++)
                scales[c] = fabsf(floats[at]) > scales[c] ? fabsf(floats[at]) : scales[c];
    for (int64_t c = 0; c < channels; c++)
        scales[c] /= INT8_MAX;
    for (int64_t o = 0, at = 0; o < outer; o++)
        for (int64_t c = 0; c < channels; c++)
            for (int64_t i = 0; i < inner; i++, at++)
                bytes[at] = (int8_t)(isfinite(floats[at]) ? floats[at] / scales[c] : 0);
}

static restride_status quantize_weights(struct graph *graph, struct node *node)
{
    struct value *weights = node->inputs[1], *bytes, *scales;
    const restride_shape *shape = shape_of(weights);
    const int axis = node->op == OP_CONV || attr_int(node->attrs, "transpose_b") ? 0 : 1;
    TRY(graph_add_constant(graph, weights->name, RESTRIDE_INT8, shape, NULL, &bytes));
    TRY(graph_add_constant(graph, "scales", RESTRIDE_FLOAT32, &(restride_shape){1, {shape->dims[axis]}}, NULL,
                           &scales));
    float *floats = memory_aligned(weights->constant->bytes);
    TRY_ALLOC(floats);
    const restride_status status = constant_read(weights->constant, 0, weights->constant->bytes, floats);
    if (status == RESTRIDE_OK)
        quantize_channels(floats, shape, axis, scales->tensor.data, bytes->tensor.data);
    memory_free(floats);
    TRY(status);
    struct builder builder = {graph, .place = node};
    struct value *dequantized = build_op(
        &builder, &(struct node_spec){OP_DEQUANTIZE, SPEC_INPUTS(bytes, scales), SPEC_ATTRS(INT_ATTR("axis", axis))});
    TRY(builder.status);
    return node_set_input(graph, node, 1, dequantized);
}

static bool is_made_by(const struct value *value, enum op op)
{
    return value->producer && value->producer->op == op;
}

static bool is_clamp(const struct node *node)
{
    return node && (node->op == OP_RELU || node->op == OP_CLIP);
}

static struct node *only_user(const struct value *value)
{
    return value->use_count == 1 && !value->output_count ? value->uses->node : NULL;
}

/* All users of the value then read it through the pair. */
static restride_status add_pair(struct graph *graph, struct value *value)
{
    const struct node *user = value ? only_user(value) : NULL;
    if (!value || !value->uses || is_constant(value) || !is_float32(value) || value->tensor.container ||
        is_made_by(value, OP_DEQUANTIZE) || (user && user->op == OP_QUANTIZE))
        return RESTRIDE_OK;
    struct builder builder = {graph, .place = value->producer ? value->producer->next : graph->first};
    struct value *scale = build_scalar(&builder, RESTRIDE_FLOAT32, activation_scale);
    struct value *zero = build_scalar(&builder, RESTRIDE_UINT8, is_clamp(value->producer) ? 0 : 128);
    struct value *bytes = BUILD(&builder, OP_QUANTIZE, value, scale, zero);
    struct value *floats = BUILD(&builder, OP_DEQUANTIZE, bytes, scale, zero);
    TRY(builder.status);
    graph_replace_uses(graph, value, floats);
    return node_set_input(graph, bytes->producer, 0, value);
}

/* Tools leave no pair between a layer and its Relu. */
static restride_status add_pair_after(struct graph *graph, struct value *result)
{
    const struct node *user = result ? only_user(result) : NULL;
    return add_pair(graph, is_clamp(user) ? user->outputs[0] : result);
}

static restride_status quantize_layer(struct graph *graph, struct node *node)
{
    TRY(quantize_weights(graph, node));
    TRY(add_pair(graph, node->inputs[0]));
    return add_pair_after(graph, node->outputs[0]);
}

restride_status quantize_layers(struct graph *graph, const struct map *names)
{
    TRY(run_model_passes(graph, LAST_PREPARING_PASS));
    FOR_EACH_NODE (node, graph)
        if (has_float_weights(node) && is_named_in(names, node))
            TRY(quantize_layer(graph, node));
    return RESTRIDE_OK;
}

static bool stays_quantized(const struct node *node)
{
    static const enum op others[] = {OP_ADD,      OP_MUL,          OP_CONCAT, OP_SPLIT,
                                     OP_MAX_POOL, OP_AVERAGE_POOL, OP_RESIZE, OP_TRANSPOSE};
    bool is_listed = op_has(node->op, TRAIT_RESHAPES) || op_def(node->op)->activation != ACTIVATION_NONE;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        is_listed |= node->op == others[i];
    for (size_t i = 0; is_listed && i < node->input_count; i++)
        if (node->inputs[i] && is_made_by(node->inputs[i], OP_DEQUANTIZE))
            return true;
    return false;
}

restride_status quantize_statically(struct graph *graph, const struct map *names)
{
    (void)names;
    TRY(run_model_passes(graph, LAST_PREPARING_PASS));
    FOR_EACH_NODE (node, graph) {
        if (has_float_weights(node))
            TRY(quantize_layer(graph, node));
        else if (stays_quantized(node))
            for (size_t i = 0; i < node->output_count; i++)
                TRY(add_pair_after(graph, node->outputs[i]));
    }
    return RESTRIDE_OK;
}

restride_status quantize_dynamically(struct graph *graph, const struct map *names)
{
    (void)names;
    TRY(run_model_passes(graph, "simplify"));
    FOR_EACH_NODE (node, graph) {
        if (node->op != OP_MATMUL || !has_float_weights(node))
            continue;
        TRY(quantize_weights(graph, node));
        struct builder builder = {graph, .place = node};
        const struct node *range = build_node(
            &builder, &(struct node_spec){OP_DYNAMIC_QUANTIZE, SPEC_INPUTS(node->inputs[0]), .output_count = 3});
        TRY(builder.status);
        struct value *floats = BUILD(&builder, OP_DEQUANTIZE, range->outputs[0], range->outputs[1], range->outputs[2]);
        TRY(builder.status);
        TRY(node_set_input(graph, node, 0, floats));
    }
    return RESTRIDE_OK;
}

restride_status remove_quantize_pairs(struct graph *graph, const struct map *names)
{
    FOR_EACH_NODE (node, graph) {
        if (node->op != OP_DEQUANTIZE || !is_made_by(node->inputs[0], OP_QUANTIZE))
            continue;
        const struct node *quantize = node->inputs[0]->producer;
        if (is_named_in(names, quantize) && quantize->inputs[0]->tensor.type == node->outputs[0]->tensor.type)
            graph_replace_uses(graph, node->outputs[0], quantize->inputs[0]);
    }
    return RESTRIDE_OK;
}
