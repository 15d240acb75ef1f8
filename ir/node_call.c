#include "ir/node_call.h"

#include "base/memory.h"

restride_status node_call_create(const struct graph *graph, const struct node *node, struct op_call **call)
{
    const size_t pointer_bytes = (node->input_count + node->output_count) * sizeof(struct tensor *);
    TRY_ALLOC(*call = memory_zeroed(1, sizeof **call + node->output_count * sizeof(struct tensor) + pointer_bytes));
    struct tensor *results = (struct tensor *)(*call + 1);
    struct tensor **outputs = (struct tensor **)(results + node->output_count);
    const struct tensor **inputs = (const struct tensor **)(outputs + node->output_count);
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            inputs[i] = &node->inputs[i]->tensor;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            outputs[i] = &results[i];
    **call = (struct op_call){.op = node->op,
                              .attrs = node->attrs,
                              .custom = node->custom,
                              .bodies = node->bodies,
                              .dims = graph->dims,
                              .input_count = node->input_count,
                              .output_count = node->output_count,
                              .inputs = inputs,
                              .outputs = outputs};
    return RESTRIDE_OK;
}
