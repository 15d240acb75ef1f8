#include "passes/model/dequantized.h"

#include "ir/ops/tensor.h"
#include "ir/semantics/quantization.h"

/* Bounds the search, whatever the graph. */
enum { MOST_FOLDED_VALUES = 32, MOST_RESHAPES = 3 };

bool folds_to_constant(const struct value *value)
{
    const struct value *found[MOST_FOLDED_VALUES] = {value};
    for (size_t next = 0, count = 1; next < count; next++) {
        if (!found[next] || is_constant(found[next]))
            continue;
        const struct node *node = found[next]->producer;
        if (!node || !node->input_count || op_has(node->op, TRAIT_OPAQUE) ||
            node->input_count > MOST_FOLDED_VALUES - count)
            return false;
        for (size_t i = 0; i < node->input_count; i++)
            found[count++] = node->inputs[i];
    }
    return true;
}

bool match_byte_meaning(const struct node *node, struct byte_meaning *meaning)
{
    if (!node)
        return false;
    const struct value *bytes = node->op == OP_QUANTIZE ? node->outputs[0] : node->inputs[0];
    *meaning = (struct byte_meaning){bytes->tensor.type};
    return type_is_byte(meaning->type) && is_float32(node->inputs[1]) &&
           match_scalar(node->inputs[1], &meaning->scale) && scale_is_ordinary((float)meaning->scale) &&
           (!node_input(node, 2) || match_scalar(node->inputs[2], &meaning->zero));
}

static bool is_quantized(const struct value *value)
{
    return type_is_narrow_integer(value->tensor.type);
}

static bool match_node(const struct node *node, struct dequantized *match)
{
    *match = (struct dequantized){node->inputs[0], node->inputs[1], node_input(node, 2), NO_AXIS};
    if (!is_quantized(match->quantized))
        return false;
    if (is_single(match->scale) && (!match->zero || is_single(match->zero)))
        return true;
    match->axis = attr_axis(node->attrs, "axis", shape_of(match->quantized)->rank);
    match->block = attr_int(node->attrs, "block_size");
    return shape_is_static(shape_of(match->quantized)) && shape_is_static(shape_of(match->scale)) &&
           (!match->zero || shape_is_static(shape_of(match->zero)));
}

static bool is_exact_cast_to_float(const struct node *node)
{
    if (!node || node->op != OP_CAST)
        return false;
    const restride_type from = node->inputs[0]->tensor.type, to = node->outputs[0]->tensor.type;
    return type_is_float(to) && type_bits(to) > type_bits(from) &&
           (type_is_float(from) || is_quantized(node->inputs[0])) && type_bits(to) >= 16;
}

static struct value *before_casts(const struct value *value)
{
    while (is_exact_cast_to_float(value->producer))
        value = value->producer->inputs[0];
    return (struct value *)value;
}

/* Bit i: the parameter varies along axis i of the quantised values. False if it would broadcast them. */
static bool match_varying_axes(const struct value *parameter, const restride_shape *quantized, unsigned *axes)
{
    const restride_shape *shape = shape_of(parameter);
    *axes = 0;
    if (!shape_is_static(shape) || shape->rank > quantized->rank)
        return false;
    for (int own = 0, axis = quantized->rank - shape->rank; own < shape->rank; own++, axis++) {
        if (shape->dims[own] != 1 && shape->dims[own] != quantized->dims[axis])
            return false;
        *axes |= (unsigned)(shape->dims[own] != 1) << axis;
    }
    return true;
}

static bool match_arithmetic(const struct node *product, size_t side, struct dequantized *match, unsigned *axes)
{
    const struct node *difference = producer_if(before_casts(product->inputs[side]), OP_SUB);
    struct value *quantized = before_casts(difference ? difference->inputs[0] : product->inputs[side]);
    *match = (struct dequantized){quantized, product->inputs[1 - side], NULL, NO_AXIS};
    if (!type_is_float(product->outputs[0]->tensor.type) || !is_quantized(quantized) ||
        !match_varying_axes(match->scale, shape_of(quantized), axes))
        return false;
    if (!difference)
        return true;
    unsigned zero_axes;
    match->zero =
        is_quantized(before_casts(difference->inputs[1])) ? before_casts(difference->inputs[1]) : difference->inputs[1];
    return type_is_float(difference->outputs[0]->tensor.type) &&
           match_varying_axes(match->zero, shape_of(quantized), &zero_axes) && (!zero_axes || zero_axes == *axes);
}

/* [columns, blocks, block] or [blocks, block, columns] as a matrix. */
static bool match_joined_blocks(const restride_shape *matrix, unsigned axes, struct dequantized *match)
{
    const restride_shape *quantized = shape_of(match->quantized);
    if (matrix->rank != 2 || quantized->rank != 3 || !shape_is_static(quantized) || !shape_is_static(matrix))
        return false;
    for (int inner = 2; inner > 0; inner--) {
        const int columns = inner == 2 ? 0 : 2;
        unsigned expected = 0;
        for (int axis = 0; axis < quantized->rank; axis++)
            expected |= (unsigned)(axis != inner && quantized->dims[axis] != 1) << axis;
        if (axes == expected && matrix->dims[columns / 2] == quantized->dims[columns]) {
            match->axis = 1 - columns / 2;
            match->block = quantized->dims[inner];
            return match->block > 0;
        }
    }
    return false;
}

/* The weights of a grouped convolution, [groups, outputs of one, ...], with their first two axes joined. */
static bool match_joined_groups(const restride_shape *joined, unsigned axes, struct dequantized *match)
{
    const restride_shape *quantized = shape_of(match->quantized);
    if (quantized->rank < 4 || !shape_is_static(quantized) || !shape_is_static(joined) ||
        joined->rank != quantized->rank - 1 || joined->dims[0] != quantized->dims[0] * quantized->dims[1])
        return false;
    match->axis = axes ? 0 : NO_AXIS;
    return !axes || axes == ((unsigned)(quantized->dims[0] != 1) | (unsigned)(quantized->dims[1] != 1) << 1);
}

bool has_byte_values(const struct dequantized *factor)
{
    const restride_type type = factor->quantized->tensor.type;
    const struct tensor *zero = factor->zero ? &factor->zero->tensor : NULL;
    if (!type_is_byte(type) || factor->block)
        return false;
    if (!zero || zero->type == type)
        return true;
    for (int64_t i = zero->data ? tensor_count(zero) : 0; i-- > 0;) {
        const double zero_point = real_at(zero, i);
        if (zero_point != floor(zero_point) || zero_point < quantized_min(type) || zero_point > quantized_max(type))
            return false;
    }
    return zero->data != NULL;
}

bool match_centred_bytes(const struct value *value, struct dequantized *match)
{
    const struct node *difference = producer_if(value, OP_SUB);
    const struct node *cast = producer_if(difference ? difference->inputs[0] : value, OP_CAST);
    if (!cast || value->tensor.type != RESTRIDE_INT32)
        return false;
    *match = (struct dequantized){cast->inputs[0], NULL, difference ? difference->inputs[1] : NULL, NO_AXIS};
    unsigned axes = 0;
    if (match->zero && !match_varying_axes(match->zero, shape_of(match->quantized), &axes))
        return false;
    const struct node *zero_cast = producer_if(match->zero, OP_CAST);
    if (zero_cast && zero_cast->inputs[0]->tensor.type == match->quantized->tensor.type)
        match->zero = zero_cast->inputs[0];
    if (axes)
        match->axis = __builtin_ctz(axes);
    return !(axes & (axes - 1)) && has_byte_values(match);
}

bool match_dequantized(const struct value *value, struct dequantized *match)
{
    if (!is_float32(value))
        return false;
    if (producer_if(value, OP_DEQUANTIZE))
        return match_node(value->producer, match);
    const struct value *inner = before_casts(value);
    const struct value *reshaped = inner;
    for (int i = 0; i < MOST_RESHAPES && producer_if(inner, OP_RESHAPE); i++)
        inner = before_casts(inner->producer->inputs[0]);
    const bool is_reshaped = inner != reshaped && !same_shape(inner, reshaped);
    const struct node *product = producer_if(inner, OP_MUL);
    unsigned axes;
    if (!product || !(match_arithmetic(product, 0, match, &axes) || match_arithmetic(product, 1, match, &axes)))
        return false;
    if (is_reshaped)
        return match_joined_blocks(shape_of(value), axes, match) || match_joined_groups(shape_of(value), axes, match);
    if (axes)
        match->axis = __builtin_ctz(axes);
    return !(axes & (axes - 1));
}
