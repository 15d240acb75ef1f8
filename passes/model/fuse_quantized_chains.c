/* Leaves the conversions around quantised tensors in forms that one elementwise step can run. */
#include "ir/ops/tensor.h"
#include "ir/semantics/activation.h"
#include "ir/semantics/quantization.h"
#include "passes/model/dequantized.h"
#include "passes/model/passes.h"

static bool is_per_tensor(const struct node *node)
{
    return is_single(node->inputs[1]) && (!node_input(node, 2) || is_single(node->inputs[2]));
}

static bool is_plainly_dequantized(const struct value *value)
{
    const struct node *node = producer_if(value, OP_DEQUANTIZE);
    return node && is_float32(value) && type_is_byte(node->inputs[0]->tensor.type) && is_per_tensor(node);
}

static restride_status zero_of(struct rewriter *rewriter, const struct node *node, restride_type type,
                               struct value **zero)
{
    *zero = node_input(node, 2);
    return *zero ? RESTRIDE_OK : graph_add_scalar(rewriter->graph, type, 0, zero);
}

/* A chain has room for one DequantizeLinear at its head, and a sum has two. */
static restride_status fuse_sum(struct rewriter *rewriter, struct node *add)
{
    if (!is_plainly_dequantized(add->inputs[0]) || !is_plainly_dequantized(add->inputs[1]) ||
        !same_shape(add->inputs[0], add->inputs[1]))
        return RESTRIDE_OK;
    struct value *inputs[2][3];
    for (size_t i = 0; i < 2; i++) {
        const struct node *addend = add->inputs[i]->producer;
        inputs[i][0] = addend->inputs[0];
        inputs[i][1] = addend->inputs[1];
        TRY(zero_of(rewriter, addend, addend->inputs[0]->tensor.type, &inputs[i][2]));
    }
    const struct node_spec spec = {
        .op = OP_QUANTIZED_ADD,
        SPEC_INPUTS(inputs[0][0], inputs[0][1], inputs[0][2], inputs[1][0], inputs[1][1], inputs[1][2])};
    return replace_node(rewriter, add, spec);
}

static bool has_constant_parameters(const struct node *node)
{
    return is_constant(node->inputs[1]) && (!node_input(node, 2) || is_constant(node->inputs[2])) &&
           (is_per_tensor(node) || (!attr_int(node->attrs, "block_size") && shape_of(node->inputs[0])->rank > 0));
}

/* Applies `op` to `*x` and a constant: offset + sign * (the node's input `index`), along the node's axis. */
static restride_status apply_parameter(struct rewriter *rewriter, struct node *place, const struct node *node,
                                       size_t index, enum op op, double offset, double sign, struct value **x)
{
    struct value *parameter = node_input(node, index);
    restride_shape shape = {0};
    if (parameter && !is_single(parameter)) {
        const int rank = shape_of(node->inputs[0])->rank;
        for (int axis = attr_axis(node->attrs, "axis", rank); axis < rank; axis++, shape.rank++)
            shape.dims[shape.rank] = shape.rank ? 1 : shape_count(shape_of(parameter));
    }
    struct value *constant;
    TRY(graph_add_constant(rewriter->graph, node->name, RESTRIDE_FLOAT32, &shape, NULL, &constant));
    if (parameter)
        TRY(value_load(parameter));
    for (int64_t i = shape_count(&shape); i-- > 0;)
        set_real(&constant->tensor, i, offset + (parameter ? sign * real_at(&parameter->tensor, i) : 0));
    return insert_op(rewriter, place, (struct node_spec){.op = op, SPEC_INPUTS(*x, constant)}, x);
}

/* The kernels convert bytes that have one scale. Other quantised values that are dequantised at once can stay floats.
 */
static restride_status fuse_pair(struct rewriter *rewriter, struct node *back)
{
    const struct node *there = producer_if(back->inputs[0], OP_QUANTIZE);
    const restride_type type = back->inputs[0]->tensor.type;
    if (!there || !is_float32(there->inputs[0]) || !is_float32(back->outputs[0]) || !type_is_integer(type) ||
        type_bits(type) > 16 || (type_is_byte(type) && is_per_tensor(there) && is_per_tensor(back)) ||
        attr_int(there->attrs, "ties_to_odd") || !has_constant_parameters(there) || !has_constant_parameters(back))
        return RESTRIDE_OK;
    struct value *x = there->inputs[0];
    TRY(apply_parameter(rewriter, back, there, 1, OP_DIV, 0, 1, &x));
    TRY(insert_op(rewriter, back, (struct node_spec){.op = OP_ROUND, SPEC_INPUTS(x)}, &x));
    TRY(apply_parameter(rewriter, back, there, 2, OP_MAX, quantized_min(type), -1, &x));
    TRY(apply_parameter(rewriter, back, there, 2, OP_MIN, quantized_max(type), -1, &x));
    if (node_input(there, 2) != node_input(back, 2) ||
        attr_int(there->attrs, "axis") != attr_int(back->attrs, "axis")) {
        TRY(apply_parameter(rewriter, back, there, 2, OP_ADD, 0, 1, &x));
        TRY(apply_parameter(rewriter, back, back, 2, OP_SUB, 0, 1, &x));
    }
    TRY(apply_parameter(rewriter, back, back, 1, OP_MUL, 0, 1, &x));
    x->name = back->outputs[0]->name;
    return replace_value(rewriter, back->outputs[0], x);
}

/* Whether, after dividing by each of the steps, the activation is a Relu or nothing within the range of the bytes. */
static bool survives_division(const struct activation *activation, const struct value *steps,
                              const struct byte_meaning *bytes)
{
    const double lowest = (quantized_min(bytes->type) - bytes->zero + 0.25) * bytes->scale;
    const double highest = (quantized_max(bytes->type) - bytes->zero - 0.25) * bytes->scale;
    for (int64_t i = shape_count(shape_of(steps)); i-- > 0;) {
        const double step = constant_along(steps, i);
        if (!scale_is_ordinary((float)step) ||
            (activation->kind == ACTIVATION_CLIP &&
             ((activation->alpha != 0 && activation->alpha / step > lowest) || activation->beta / step < highest)))
            return false;
    }
    return activation->kind <= ACTIVATION_CLIP;
}

static restride_status divide_input(struct rewriter *rewriter, struct node *conv, size_t index,
                                    const struct value *steps)
{
    const restride_shape shape = {1, {shape_of(conv->outputs[0])->dims[1]}};
    struct value *old = conv->inputs[index], *divided;
    TRY(value_load(old));
    TRY(graph_add_constant(rewriter->graph, old->name, RESTRIDE_FLOAT32, &shape, NULL, &divided));
    for (int64_t i = 0; i < shape.dims[0]; i++)
        set_real(&divided->tensor, i, constant_along(old, i) / constant_along(steps, i));
    return replace_input(rewriter, conv, index, divided);
}

/* NNCF gives each channel before a depthwise convolution a scale of its own, which becomes part of the layer before. */
static restride_status fold_channel_scales(struct rewriter *rewriter, struct node *quantize)
{
    const struct node *quotient = private_producer_if(quantize->inputs[0], OP_DIV);
    struct node *conv = quotient ? private_producer_if(quotient->inputs[0], OP_QUANTIZED_CONV) : NULL;
    struct byte_meaning bytes;
    if (!conv || has_residual(conv) || !match_byte_meaning(quantize, &bytes) ||
        !is_constant(node_input(conv, B_SCALE_INPUT)) || (node_input(conv, 2) && !is_constant(conv->inputs[2])))
        return RESTRIDE_OK;
    struct value *steps = quotient->inputs[1];
    if (is_single(steps) || !is_constant_along(steps, shape_of(conv->outputs[0]), 1))
        return RESTRIDE_OK;
    TRY(value_load(steps));
    const struct activation activation = activation_from_attrs(conv->attrs);
    if (!survives_division(&activation, steps, &bytes))
        return RESTRIDE_OK;
    if (activation.kind == ACTIVATION_CLIP) {
        const char *name = activation_names[activation.alpha == 0 ? ACTIVATION_RELU : ACTIVATION_NONE];
        TRY(node_set_attr(rewriter->graph, conv, &(restride_attr)TEXT_ATTR("activation", name)));
    }
    TRY(divide_input(rewriter, conv, B_SCALE_INPUT, steps));
    if (node_input(conv, 2))
        TRY(divide_input(rewriter, conv, 2, steps));
    return replace_value(rewriter, quotient->outputs[0], conv->outputs[0]);
}

/* Whether a kernel can do the node on the bytes of that input: a mean, or a factor or a shift for each channel. */
static bool can_read_bytes(const struct node *node, size_t index)
{
    if (node->op == OP_MUL || node->op == OP_ADD)
        return same_shape(node->inputs[index], node->outputs[0]) && !same_shape(node->inputs[0], node->inputs[1]) &&
               !is_single(node->inputs[1 - index]) && shape_of(node->outputs[0])->rank >= 3;
    return index == 0 && (node->op == OP_AVERAGE_POOL || node->op == OP_REDUCE_MEAN);
}

/* Only a DequantizeLinear with one consumer can start a chain. */
static restride_status unshare_dequantization(struct rewriter *rewriter, struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        struct value *floats = node->inputs[i];
        if (!is_plainly_dequantized(floats) || is_private(floats) || !can_read_bytes(node, i))
            continue;
        const struct node *shared = floats->producer;
        const struct node_spec spec = {.op = OP_DEQUANTIZE,
                                       SPEC_INPUTS(shared->inputs[0], shared->inputs[1], node_input(shared, 2)),
                                       .like = shared,
                                       .before = node};
        TRY(graph_add_op(rewriter->graph, &spec, &floats));
        TRY(replace_input(rewriter, node, i, floats));
    }
    return RESTRIDE_OK;
}

static restride_status fuse(struct rewriter *rewriter, struct node *node)
{
    if (node->op == OP_DEQUANTIZE)
        return fuse_pair(rewriter, node);
    if (node->op == OP_QUANTIZE)
        return fold_channel_scales(rewriter, node);
    if (node->op == OP_ADD)
        TRY(fuse_sum(rewriter, node));
    return node->is_removed ? RESTRIDE_OK : unshare_dequantization(rewriter, node);
}

restride_status fuse_quantized_chains(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, fuse);
}
