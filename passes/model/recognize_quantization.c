/* Finds the MatMuls, convolutions and lookups of quantised tensors, before constant folding would turn their weights
 * into floats. */
#include "base/sizes.h"
#include "ir/ops/tensor.h"
#include "ir/semantics/quantization.h"
#include "ir/tensor/shape.h"
#include "passes/model/dequantized.h"
#include "passes/model/passes.h"
#include "passes/model/permutation.h"

enum {
    MOST_INTEGER_CONV_RANK = 5,
    /* More terms could overflow the int32 sums, where the model's floats would not. */
    MOST_INTEGER_TERMS = INT32_MAX / (UINT8_MAX * UINT8_MAX),
    /* Smaller weights may as well be floats. */
    LEAST_KEPT_ELEMENTS = 1024,
    /* A block fills whole words of this many bits. */
    WORD_BITS = 32,
};

static restride_status cast_to_float(struct rewriter *rewriter, struct node *place, struct value **value)
{
    return insert_cast(rewriter, place, RESTRIDE_FLOAT32, value);
}

static restride_status cast_zeros(struct rewriter *rewriter, struct node *place, struct dequantized *a,
                                  struct dequantized *b)
{
    TRY(insert_cast(rewriter, place, a->quantized->tensor.type, &a->zero));
    return insert_cast(rewriter, place, b->quantized->tensor.type, &b->zero);
}

static restride_status reshape_to(struct rewriter *rewriter, struct node *place, const restride_shape *shape,
                                  struct value **value)
{
    if (shape_equal(shape_of(*value), shape))
        return RESTRIDE_OK;
    if (is_constant(*value))
        return reshaped_constant(rewriter, *value, shape, value);
    struct value *dims;
    TRY(graph_add_ints(rewriter->graph, shape->dims, (size_t)shape->rank, &dims));
    return insert_op(rewriter, place, (struct node_spec){.op = OP_RESHAPE, SPEC_INPUTS(*value, dims)}, value);
}

/* A MatMul or a Conv whose second factor is dequantised. */
struct layer {
    struct node *node;
    const struct value *weights;
    struct dequantized a, b;
    bool transpose_b;
    int column_axis; /* of the weights */
};

static bool match_layer(struct node *node, struct layer *layer)
{
    *layer = (struct layer){node, node->inputs[1], .transpose_b = attr_int_or(node->attrs, "transpose_b", 0)};
    struct permutation permutation;
    if (node->op == OP_MATMUL && match_transpose(layer->weights->producer, &permutation) && permutation.rank == 2 &&
        permutation_swaps(&permutation, 0)) {
        layer->weights = layer->weights->producer->inputs[0];
        layer->transpose_b = !layer->transpose_b;
    }
    const int rank = shape_of(layer->weights)->rank;
    layer->column_axis = node->op == OP_CONV ? 0 : rank - 1 - layer->transpose_b;
    return rank >= 2 && match_dequantized(layer->weights, &layer->b);
}

static bool has_too_many_terms(const struct layer *layer)
{
    const restride_shape *weights = shape_of(layer->weights);
    if (layer->node->op == OP_MATMUL)
        return weights->dims[weights->rank - 2 + layer->transpose_b] > MOST_INTEGER_TERMS;
    return shape_is_static(weights) && shape_product(weights, 1, weights->rank) > MOST_INTEGER_TERMS;
}

/* A depthwise convolution sums within a channel, so a scale for each can leave the sum. */
static bool has_separable_scales(const struct layer *layer)
{
    const restride_shape *weights = shape_of(layer->weights);
    const struct dequantized *a = &layer->a;
    return a->axis == NO_AXIS || (layer->node->op == OP_CONV && a->axis == 1 && (!a->zero || is_single(a->zero)) &&
                                  weights->dims[1] == 1 && weights->dims[0] == attr_int(layer->node->attrs, "group"));
}

static bool match_integer_layer(struct layer *layer)
{
    const struct node *node = layer->node;
    return match_dequantized(node->inputs[0], &layer->a) && has_separable_scales(layer) &&
           same_shape(layer->a.quantized, node->inputs[0]) && has_byte_values(&layer->a) &&
           has_byte_values(&layer->b) && (layer->b.axis == NO_AXIS || layer->b.axis == layer->column_axis) &&
           (node->op == OP_MATMUL || shape_of(layer->weights)->rank <= MOST_INTEGER_CONV_RANK) &&
           !has_too_many_terms(layer);
}

/* The new node has the old one's attributes, and then `extra`. */
static restride_status replace_layer(struct rewriter *rewriter, const struct layer *layer, struct node_spec spec,
                                     const restride_attr *extra)
{
    const struct node *node = layer->node;
    restride_attr *attrs;
    TRY_NEW(attrs, &rewriter->scratch, node->attrs.count + 1);
    for (; spec.attr_count < node->attrs.count; spec.attr_count++) {
        attrs[spec.attr_count] = node->attrs.items[spec.attr_count];
        if (&node->attrs.items[spec.attr_count] == attr_find(node->attrs, "transpose_b"))
            attrs[spec.attr_count].integer = layer->transpose_b;
    }
    if (extra)
        attrs[spec.attr_count++] = *extra;
    spec.attrs = attrs;
    return replace_node(rewriter, layer->node, spec);
}

/* Quantisers write a zero point for each channel also where all are 0. */
static restride_status merge_equal_zeros(struct rewriter *rewriter, struct value **zeros)
{
    const struct tensor *tensor = is_constant(*zeros) ? &(*zeros)->tensor : NULL;
    if (!tensor || !tensor->data || tensor_count(tensor) < 2)
        return RESTRIDE_OK;
    for (int64_t i = tensor_count(tensor); i-- > 1;)
        if (real_at(tensor, i) != real_at(tensor, 0))
            return RESTRIDE_OK;
    return graph_add_scalar(rewriter->graph, tensor->type, real_at(tensor, 0), zeros);
}

static restride_status use_integers(struct rewriter *rewriter, struct layer *layer)
{
    struct node *node = layer->node;
    struct dequantized *a = &layer->a, *b = &layer->b;
    TRY(merge_equal_zeros(rewriter, &b->zero));
    TRY(cast_zeros(rewriter, node, a, b));
    TRY(cast_to_float(rewriter, node, &a->scale));
    TRY(cast_to_float(rewriter, node, &b->scale));
    if (a->axis != NO_AXIS) {
        TRY(reshape_to(rewriter, node, &(restride_shape){1, {shape_count(shape_of(a->scale))}}, &a->scale));
        TRY(reshape_to(rewriter, node, &(restride_shape){1, {shape_count(shape_of(b->scale))}}, &b->scale));
        TRY(insert_binary(rewriter, node, OP_MUL, a->scale, b->scale, &b->scale));
        a->scale = NULL;
    }
    TRY(reshape_to(rewriter, node, shape_of(layer->weights), &b->quantized));
    const struct node_spec spec = {.op = node->op == OP_CONV ? OP_QUANTIZED_CONV : OP_QUANTIZED_MATMUL,
                                   SPEC_INPUTS(a->quantized, b->quantized, node_input(node, 2), node_input(node, 3),
                                               a->scale, a->zero, b->scale, b->zero)};
    return replace_layer(rewriter, layer, spec, NULL);
}

static bool is_worth_keeping(const struct value *value, const struct dequantized *match)
{
    return shape_of(value)->rank == 2 && shape_is_static(shape_of(value)) &&
           shape_count(shape_of(value)) >= LEAST_KEPT_ELEMENTS && folds_to_constant(match->quantized);
}

/* The size of the blocks along the depth, or 0 if the weights have no such blocks. */
static int64_t depth_block(const struct layer *layer)
{
    const struct dequantized *b = &layer->b;
    if (layer->node->op != OP_MATMUL || !is_worth_keeping(layer->weights, b) || !folds_to_constant(b->scale) ||
        !folds_to_constant(b->zero))
        return 0;
    const int64_t depth = shape_of(layer->weights)->dims[1 - layer->column_axis];
    if (depth > INT32_MAX)
        return 0;
    if (!b->block)
        return b->axis == NO_AXIS || b->axis == layer->column_axis ? depth : 0;
    const bool fills_words =
        b->block >= depth || b->block * (int64_t)type_bits(b->quantized->tensor.type) % WORD_BITS == 0;
    return b->axis != layer->column_axis && fills_words ? min_i64(b->block, depth) : 0;
}

static restride_status recognize_layer(struct rewriter *rewriter, struct node *node)
{
    struct layer layer;
    if (!match_layer(node, &layer))
        return RESTRIDE_OK;
    if (match_integer_layer(&layer))
        return use_integers(rewriter, &layer);
    const int64_t block = depth_block(&layer);
    if (!block)
        return RESTRIDE_OK;
    struct dequantized *b = &layer.b;
    TRY(cast_to_float(rewriter, node, &b->scale));
    TRY(cast_to_float(rewriter, node, &b->zero));
    TRY(reshape_to(rewriter, node, shape_of(layer.weights), &b->quantized));
    const struct node_spec spec = {
        .op = OP_WEIGHT_ONLY_MATMUL,
        SPEC_INPUTS(node->inputs[0], b->quantized, node_input(node, 2), node_input(node, 3), b->scale, b->zero)};
    return replace_layer(rewriter, &layer, spec, &(restride_attr)INT_ATTR("block_size", block));
}

/* Whether a factor of the sums has one element, or one for each column. */
static bool follows_columns(const struct value *factor, const struct node *integers)
{
    const restride_shape *shape = shape_of(factor), *sums = shape_of(integers->outputs[0]);
    if (!shape_is_static(shape) || shape->rank > sums->rank || shape_of(integers->inputs[1])->rank < 2)
        return false;
    const int axis = integers->op == OP_CONV_INTEGER ? 1 : sums->rank - 1, own = axis - sums->rank + shape->rank;
    return is_single(factor) ||
           (own >= 0 && shape->dims[own] == sums->dims[axis] && shape_count(shape) == sums->dims[axis]);
}

/* Dynamic quantisation spells a MatMul as Mul(Cast(MatMulInteger), Mul(the input's scale, the weights' scales)). */
static restride_status recognize_scaled_sums(struct rewriter *rewriter, struct node *mul, size_t side)
{
    const struct node *cast = private_producer_if(mul->inputs[side], OP_CAST);
    const struct node *sums = cast && is_private(cast->inputs[0]) ? cast->inputs[0]->producer : NULL;
    if (!sums || (sums->op != OP_MATMUL_INTEGER && sums->op != OP_CONV_INTEGER) || !is_float32(mul->outputs[0]))
        return RESTRIDE_OK;
    struct value *a_scale = NULL, *b_scale = mul->inputs[1 - side];
    struct value *a_zero = node_input(sums, 2), *b_zero = node_input(sums, 3);
    if (!follows_columns(b_scale, sums) || (a_zero && !is_single(a_zero)) ||
        (b_zero && sums->op == OP_MATMUL_INTEGER && !follows_columns(b_zero, sums)))
        return RESTRIDE_OK;
    const struct node *scales = producer_if(b_scale, OP_MUL);
    for (size_t i = 0; scales && !a_scale && i < 2; i++)
        if (is_single(scales->inputs[i])) {
            a_scale = scales->inputs[i];
            b_scale = scales->inputs[1 - i];
        }
    const struct node_spec spec = {
        .op = sums->op == OP_CONV_INTEGER ? OP_QUANTIZED_CONV : OP_QUANTIZED_MATMUL,
        SPEC_INPUTS(sums->inputs[0], sums->inputs[1], NULL, NULL, a_scale, a_zero, b_scale, b_zero),
        .attrs = sums->attrs.items,
        .attr_count = sums->attrs.count};
    return replace_node(rewriter, mul, spec);
}

/* Gives the rows of a part of a table, as floats. The part keeps an axis for blocks, and one for what is in them. */
static restride_status gather_part(struct rewriter *rewriter, struct node *gather, int64_t blocks, struct value **part)
{
    if (is_single(*part)) {
        TRY(reshape_to(rewriter, gather, &(restride_shape){0}, part));
        return cast_to_float(rewriter, gather, part);
    }
    const int64_t rows = shape_of(gather->inputs[0])->dims[0];
    TRY(reshape_to(rewriter, gather, &(restride_shape){3, {rows, blocks, shape_count(shape_of(*part)) / rows / blocks}},
                   part));
    const struct node_spec spec = {.op = OP_GATHER,
                                   SPEC_INPUTS(*part, gather->inputs[1]),
                                   .attrs = gather->attrs.items,
                                   .attr_count = gather->attrs.count};
    TRY(insert_op(rewriter, gather, spec, part));
    return cast_to_float(rewriter, gather, part);
}

/* A table stays quantised, and only the rows that are looked up become floats. */
static restride_status recognize_lookup(struct rewriter *rewriter, struct node *gather)
{
    const struct value *table = gather->inputs[0];
    const int index_rank = shape_of(gather->inputs[1])->rank;
    struct dequantized match;
    if (!match_dequantized(table, &match) || !is_worth_keeping(table, &match) || attr_axis(gather->attrs, "axis", 2) ||
        index_rank < 0 || index_rank + 2 > RESTRIDE_MAX_RANK)
        return RESTRIDE_OK;
    /* A row outside the table gets its zeros from a scale that is looked up too. */
    if (attr_int(gather->attrs, "zero_outside") && is_single(match.scale))
        return RESTRIDE_OK;
    const int64_t width = shape_of(table)->dims[1];
    if (match.block ? match.axis != 1 || width % match.block : match.axis == 1)
        return RESTRIDE_OK;
    const int64_t blocks = match.block ? width / match.block : 1;
    struct value *x = match.quantized;
    TRY(gather_part(rewriter, gather, blocks, &x));
    if (match.zero) {
        TRY(gather_part(rewriter, gather, blocks, &match.zero));
        TRY(insert_op(rewriter, gather, (struct node_spec){.op = OP_SUB, SPEC_INPUTS(x, match.zero)}, &x));
    }
    TRY(gather_part(rewriter, gather, blocks, &match.scale));
    TRY(insert_op(rewriter, gather, (struct node_spec){.op = OP_MUL, SPEC_INPUTS(x, match.scale)}, &x));
    int64_t kept_dims[RESTRIDE_MAX_RANK] = {0};
    kept_dims[index_rank] = width;
    struct value *dims;
    TRY(graph_add_ints(rewriter->graph, kept_dims, (size_t)index_rank + 1, &dims));
    return replace_node(rewriter, gather, (struct node_spec){.op = OP_RESHAPE, SPEC_INPUTS(x, dims)});
}

/* OpenVINO spells MatMulInteger as a MatMul in int32. */
static restride_status recognize_wide_matmul(struct rewriter *rewriter, struct node *node)
{
    struct dequantized a, b;
    if (node->input_count > 2 || !match_centred_bytes(node->inputs[0], &a) || a.axis != NO_AXIS ||
        !match_centred_bytes(node->inputs[1], &b) || attr_int(node->attrs, "transpose_b") ||
        (b.axis != NO_AXIS && (b.axis < 1 || b.axis != shape_of(b.quantized)->rank - 1)))
        return RESTRIDE_OK;
    TRY(cast_zeros(rewriter, node, &a, &b));
    return replace_node(
        rewriter, node,
        (struct node_spec){.op = OP_MATMUL_INTEGER, SPEC_INPUTS(a.quantized, b.quantized, a.zero, b.zero)});
}

/* It spells QuantizeLinear as a FakeQuantize whose levels are the values of a byte, and a Convert. */
static restride_status recognize_quantized_cast(struct rewriter *rewriter, struct node *cast)
{
    const restride_type type = cast->outputs[0]->tensor.type;
    const struct node *back = producer_if(cast->inputs[0], OP_DEQUANTIZE);
    const struct node *there = back ? producer_if(back->inputs[0], OP_QUANTIZE) : NULL;
    double zero;
    if (!there || !type_is_byte(type) || there->outputs[0]->tensor.type != RESTRIDE_UINT8 ||
        !is_scalar_equal_to(back->inputs[1], 1) || !is_scalar_equal_to(node_input(back, 2), -quantized_min(type)) ||
        !is_single(there->inputs[1]) || !match_scalar(node_input(there, 2), &zero))
        return RESTRIDE_OK;
    struct value *moved;
    TRY(graph_add_scalar(rewriter->graph, type, zero + quantized_min(type), &moved));
    return replace_node(rewriter, cast,
                        (struct node_spec){.op = OP_QUANTIZE,
                                           SPEC_INPUTS(there->inputs[0], there->inputs[1], moved),
                                           SPEC_ATTRS(INT_ATTR("ties_to_odd", attr_int(there->attrs, "ties_to_odd")))});
}

/* Where FakeQuantize would round ties the other way, a Div and a Round come first. */
static restride_status recognize_rounded_quotient(struct rewriter *rewriter, struct node *quantize)
{
    const struct node *round = private_producer_if(quantize->inputs[0], OP_ROUND);
    const struct node *quotient = round ? private_producer_if(round->inputs[0], OP_DIV) : NULL;
    if (!quotient || !is_float32(quantize->inputs[0]) || !type_is_byte(quantize->outputs[0]->tensor.type) ||
        !is_scalar_equal_to(quantize->inputs[1], 1) || shape_of(quotient->inputs[1])->rank != 0 ||
        !node_input(quantize, 2) || !is_single(quantize->inputs[2]))
        return RESTRIDE_OK;
    const struct node_spec spec = {.op = OP_QUANTIZE,
                                   SPEC_INPUTS(quotient->inputs[0], quotient->inputs[1], quantize->inputs[2])};
    return replace_node(rewriter, quantize, spec);
}

static restride_status recognize(struct rewriter *rewriter, struct node *node)
{
    switch (node->op) {
    case OP_CAST:
        return recognize_quantized_cast(rewriter, node);
    case OP_QUANTIZE:
        return recognize_rounded_quotient(rewriter, node);
    case OP_MATMUL:
        return is_float32(node->outputs[0]) ? recognize_layer(rewriter, node) : recognize_wide_matmul(rewriter, node);
    case OP_CONV:
        return recognize_layer(rewriter, node);
    case OP_GATHER:
        return recognize_lookup(rewriter, node);
    case OP_MUL:
        TRY(recognize_scaled_sums(rewriter, node, 0));
        return node->is_removed ? RESTRIDE_OK : recognize_scaled_sums(rewriter, node, 1);
    default:
        return RESTRIDE_OK;
    }
}

restride_status recognize_quantization(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, recognize);
}
