#include "plugin_cpu/kernels/gemm/epilogue.h"

void epilogue_offer(restride_candidate *candidate, const restride_node *node, restride_layout layout,
                    restride_spacing spacing)
{
    if (input_of(node, BIAS_INPUT))
        candidate_reads(candidate, node->inputs[BIAS_INPUT], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    if (input_of(node, RESIDUAL_INPUT)) {
        candidate->overwritable_inputs |= 1U << candidate->input_count;
        candidate_reads(candidate, node->inputs[RESIDUAL_INPUT], layout, spacing);
    }
}

struct epilogue epilogue_bind(const restride_node *node, int *next)
{
    struct epilogue epilogue = {NO_OPERAND, NO_OPERAND, activation_from_attrs(node->attrs)};
    if (input_of(node, BIAS_INPUT))
        epilogue.bias = (*next)++;
    if (input_of(node, RESIDUAL_INPUT))
        epilogue.residual = (*next)++;
    return epilogue;
}

double epilogue_cost(const restride_device *device, enum isa isa, const restride_node *node)
{
    const double elements = (double)shape_count(&node->outputs[0]->shape);
    const enum activation_kind kind = activation_from_attrs(node->attrs).kind;
    return (kind > ACTIVATION_CLIP ? activation_cost(isa, kind, elements) : 0) +
           (input_of(node, RESIDUAL_INPUT) ? traffic_cost(device, elements * sizeof(float)) / 2 : 0);
}

bool is_all_float32(const restride_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->type != RESTRIDE_FLOAT32)
            return false;
    return node->outputs[0]->type == RESTRIDE_FLOAT32;
}
