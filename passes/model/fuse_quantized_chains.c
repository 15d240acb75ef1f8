/* Leaves the conversions around quantised tensors in forms that one elementwise step can run. */
#include "ir/ops/tensor.h"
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

/* The pooling kernels take floats. These conversions change no value, and join the steps next to them. */
static restride_status pool_as_floats(struct rewriter *rewriter, struct node *pool)
{
    struct value *x = pool->inputs[0];
    const restride_type type = x->tensor.type;
    if (!type_is_byte(type) || !pool->outputs[0] || (pool->output_count > 1 && value_is_used(pool->outputs[1])))
        return RESTRIDE_OK;
    struct value *one;
    TRY(graph_add_scalar(rewriter->graph, RESTRIDE_FLOAT32, 1, &one));
    TRY(insert_op(rewriter, pool, (struct node_spec){.op = OP_DEQUANTIZE, SPEC_INPUTS(x, one)}, &x));
    const struct node_spec spec = {
        .op = pool->op, SPEC_INPUTS(x), .attrs = pool->attrs.items, .attr_count = pool->attrs.count};
    TRY(insert_op(rewriter, pool, spec, &x));
    return replace_node(
        rewriter, pool,
        (struct node_spec){.op = OP_QUANTIZE, SPEC_INPUTS(x, one), SPEC_ATTRS(INT_ATTR("output_dtype", type))});
}

static bool match_quant_params(const struct node *node, double *scale, double *zero)
{
    *zero = 0;
    return match_scalar(node->inputs[1], scale) && (!node_input(node, 2) || match_scalar(node->inputs[2], zero));
}

/* Whether quantising gives back the values that were dequantised. */
static bool undoes(const struct node *quantize, const struct node *dequantize)
{
    const double least_scale = 1e-30, most_scale = 1e30;
    double scales[2], zeros[2];
    return is_plainly_dequantized(dequantize->outputs[0]) &&
           quantize->outputs[0]->tensor.type == dequantize->inputs[0]->tensor.type &&
           match_quant_params(quantize, &scales[0], &zeros[0]) &&
           match_quant_params(dequantize, &scales[1], &zeros[1]) && scales[0] == scales[1] && zeros[0] == zeros[1] &&
           scales[0] > least_scale && scales[0] < most_scale;
}

/* Quantisers put conversions around every node, also those that only rearrange. Without them these are views. */
static restride_status rearrange_quantized(struct rewriter *rewriter, struct node *quantize)
{
    const struct node *move = quantize->inputs[0]->producer;
    if (move && move->op == OP_DEQUANTIZE && undoes(quantize, move))
        return replace_value(rewriter, quantize->outputs[0], move->inputs[0]);
    if (!move || !(op_has(move->op, TRAIT_RESHAPES) || move->op == OP_TRANSPOSE))
        return RESTRIDE_OK;
    const struct node *dequantize = producer_if(move->inputs[0], OP_DEQUANTIZE);
    if (!dequantize || !undoes(quantize, dequantize))
        return RESTRIDE_OK;
    const struct node_spec spec = {.op = move->op,
                                   SPEC_INPUTS(dequantize->inputs[0], node_input(move, 1)),
                                   .attrs = move->attrs.items,
                                   .attr_count = move->attrs.count};
    return replace_node(rewriter, quantize, spec);
}

static restride_status fuse(struct rewriter *rewriter, struct node *node)
{
    if (node->op == OP_DEQUANTIZE)
        return fuse_pair(rewriter, node);
    if (node->op == OP_QUANTIZE)
        return rearrange_quantized(rewriter, node);
    if (node->op == OP_MAX_POOL)
        return pool_as_floats(rewriter, node);
    return node->op == OP_ADD ? fuse_sum(rewriter, node) : RESTRIDE_OK;
}

restride_status fuse_quantized_chains(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, fuse);
}
