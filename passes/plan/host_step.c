#include "passes/plan/host_step.h"

#include "ir/tensor/desc.h"

/* Running the step takes a tensor and a pointer for each operand. */
static size_t scratch_bytes(size_t operand_count)
{
    return operand_count * (sizeof(struct tensor) + sizeof(void *));
}

restride_status host_step_bind(struct plan *plan, struct plan_step *step, const struct op_call *call,
                               restride_layout layout, const restride_desc *operands)
{
    const size_t count = call->input_count + call->output_count;
    struct host_step *host;
    TRY_NEW(host, &plan->arena, 1);
    *host = (struct host_step){.call = *call, .layout = layout};
    host->call.inputs = NULL;
    host->call.outputs = NULL;
    host->call.symbol_values = NULL;
    TRY_NEW(host->descs, &plan->arena, count);
    bool has_work = false;
    for (size_t i = 0; i < count; i++) {
        const bool is_output = i >= call->input_count;
        if (is_output ? call->outputs[i - call->input_count] : call->inputs[i])
            host->descs[i] = *operands++;
        has_work |= is_output && desc_bytes(&host->descs[i]) > 0;
    }
    if (scratch_bytes(count) > plan->thread_scratch_bytes)
        plan->thread_scratch_bytes = scratch_bytes(count);
    step->host_state = has_work ? host : NULL;
    return RESTRIDE_OK;
}
