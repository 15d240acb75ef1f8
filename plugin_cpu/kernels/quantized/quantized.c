#include "plugin_cpu/kernels/quantized/quantized.h"

#include "plugin_cpu/kernels/quantized/quant_params.h"

static bool converts_plainly(const restride_node *node, const restride_value *floats, const restride_value *bytes)
{
    const restride_value *zero = input_of(node, 2);
    return floats->type == RESTRIDE_FLOAT32 && type_is_byte(bytes->type) && shape_count(&node->inputs[1]->shape) == 1 &&
           (!zero || shape_count(&zero->shape) == 1);
}

bool is_plain_quantize(const restride_node *node)
{
    return node_is(node, RESTRIDE_OP_QUANTIZE) && converts_plainly(node, node->inputs[0], node->outputs[0]);
}

bool is_plain_dequantize(const restride_node *node)
{
    return node_is(node, RESTRIDE_OP_DEQUANTIZE) && converts_plainly(node, node->outputs[0], node->inputs[0]);
}

int parameter_operand(const struct candidate *candidate, const restride_value *value)
{
    for (size_t i = 0; value && i < candidate->input_count; i++) {
        const restride_operand *operand = &candidate->operands[i];
        if (operand->value == value && operand->spacing == RESTRIDE_DENSE && operand->layout == RESTRIDE_LAYOUT_PLANAR)
            return (int)i;
    }
    return NO_OPERAND;
}

static bool is_single_constant(const restride_value *value)
{
    return value && value->is_constant && shape_count(&value->shape) == 1;
}

void candidate_reads_parameters(struct candidate *candidate, const restride_node *node, size_t first, size_t last)
{
    for (size_t i = first; i <= last; i++)
        if (input_of(node, i) && !is_single_constant(node->inputs[i]) &&
            parameter_operand(candidate, node->inputs[i]) == NO_OPERAND)
            candidate_reads(candidate, node->inputs[i], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
}

bool constant_quant_params(restride_type type, const restride_value *scale, const restride_value *zero,
                           struct quant_params *params)
{
    *params = (struct quant_params){is_single_constant(scale) ? *(const float *)scale->data : 1,
                                    (is_single_constant(zero) ? *(const uint8_t *)zero->data : 0) ^ flip_of(type),
                                    flip_of(type)};
    return is_single_constant(scale) && (!zero || is_single_constant(zero)) && scale_is_ordinary(params->scale);
}

struct quant_source quant_source_of(const struct candidate *candidate, restride_type type, const restride_value *scale,
                                    const restride_value *zero)
{
    struct quant_source source = {parameter_operand(candidate, scale), parameter_operand(candidate, zero)};
    constant_quant_params(type, scale, zero, &source.constant);
    return source;
}

struct quant_source quant_source_after(const struct candidate *candidate, const restride_node *quantize)
{
    struct quant_source source =
        quant_source_of(candidate, quantize->outputs[0]->type, quantize->inputs[1], input_of(quantize, 2));
    source.constant.ties_to_odd = attr_int(quantize->attrs, "ties_to_odd");
    return source;
}
