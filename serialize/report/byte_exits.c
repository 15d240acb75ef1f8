/* Where a quantised model goes from bytes to floats, and why. */
#include "ir/semantics/quantization.h"
#include "ir/tensor/shape.h"
#include "serialize/report/node_groups.h"
#include "serialize/report/writers.h"

/* Rows of an embedding table are weights, and no activations. */
static bool is_looked_up(const struct value *value)
{
    return value && value->producer && value->producer->op == OP_GATHER && value->producer->inputs[0]->constant;
}

static bool leaves_bytes(const struct plan *plan, const struct plan_step *step)
{
    if (!step->executed || !step->node_count || !step->input_count || step->outputs[0]->desc.type != RESTRIDE_FLOAT32)
        return false;
    const struct plan_tensor *input = step->inputs[0];
    return type_is_byte(input->desc.type) && plan->buffers.items[input->buffer].kind != BUFFER_CONSTANT &&
           !is_looked_up(input->value);
}

static bool is_integer_layer(const struct node *node)
{
    return node->op == OP_QUANTIZED_CONV || node->op == OP_QUANTIZED_MATMUL;
}

static const char *why_result_stays_float(const struct node *node)
{
    const struct value *result = node->outputs[0];
    if (result->output_count)
        return "it gives an output of the model";
    const struct value *scale = is_integer_layer(node) ? node_input(node, A_SCALE_INPUT) : NULL;
    if (scale && scale->producer)
        return "dynamic quantisation gives floats";
    FOR_EACH_USE (use, result)
        if (use->node->op == OP_QUANTIZE)
            return "its result is not only quantised, or not with one constant scale";
    return "the model does not quantise its result with one scale";
}

static const char *why_it_reads_floats(const struct node *node)
{
    if (node->op == OP_CONV || node->op == OP_MATMUL)
        return "its weights are not bytes with at most a scale for each output channel";
    FOR_EACH_USE (use, node->outputs[0])
        if (use->node->op == OP_QUANTIZE)
            return "no 8-bit kernel takes it with these operands";
    return why_result_stays_float(node);
}

/* A few factors, such as those of a squeeze-and-excite gate, which meet bytes in their consumer's kernel. */
static bool is_broadcast(const struct value *value, const struct node *consumer)
{
    return op_has(consumer->op, TRAIT_ELEMENTWISE) &&
           !shape_equal(&value->tensor.shape, &consumer->outputs[0]->tensor.shape);
}

/* A DequantizeLinear is there for its consumers. */
static restride_status add_exit(const struct plan_step *step, struct arena *arena, struct node_groups *groups)
{
    const struct node *last = step->nodes[step->node_count - 1];
    if (last->op != OP_DEQUANTIZE || last->outputs[0]->output_count)
        return node_groups_add_principal(groups, arena, last, why_result_stays_float(last));
    FOR_EACH_USE (use, last->outputs[0])
        if (use->node->output_count && use->node->outputs[0] && !is_broadcast(last->outputs[0], use->node))
            TRY(node_groups_add_principal(groups, arena, use->node, why_it_reads_floats(use->node)));
    return RESTRIDE_OK;
}

restride_status write_byte_exits(const struct plan_report *report, struct arena *arena, struct text *text)
{
    const struct plan *plan = report->plan;
    struct node_groups groups = {0};
    for (size_t s = 0; s < plan->steps.count; s++)
        if (leaves_bytes(plan, &plan->steps.items[s]))
            TRY(add_exit(&plan->steps.items[s], arena, &groups));
    if (groups.list.count)
        text_append(text, "The model leaves 8 bits at these nodes:\n");
    append_node_groups(text, &groups);
    return RESTRIDE_OK;
}
