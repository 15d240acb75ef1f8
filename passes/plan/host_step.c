#include "passes/plan/host_step.h"

#include "ir/base/desc.h"
#include "ir/ops/custom.h"

struct host_step {
    struct op_call call; /* without its operands, and the symbols, which only binding needs */
    restride_layout layout;
    restride_desc *descs; /* inputs and then outputs; an omitted one has no type */
    bool has_work;
};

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
    for (size_t i = 0; i < count; i++) {
        const bool is_output = i >= call->input_count;
        if (is_output ? call->outputs[i - call->input_count] : call->inputs[i])
            host->descs[i] = *operands++;
        host->has_work |= is_output && desc_bytes(&host->descs[i]) > 0;
    }
    if (scratch_bytes(count) > plan->thread_scratch_bytes)
        plan->thread_scratch_bytes = scratch_bytes(count);
    step->host_state = host->has_work ? host : NULL;
    return RESTRIDE_OK;
}

static restride_status run_custom(const struct host_step *host, void *const *addresses, void **data)
{
    const size_t input_count = host->call.input_count;
    for (size_t i = 0; i < input_count + host->call.output_count; i++)
        data[i] = host->descs[i].type ? *addresses++ : NULL;
    return custom_run(host->call.custom, &(restride_custom_call){.attrs = host->call.attrs,
                                                                 .input_count = input_count,
                                                                 .output_count = host->call.output_count,
                                                                 .inputs = host->descs,
                                                                 .outputs = host->descs + input_count,
                                                                 .layout = host->layout,
                                                                 .input_data = (const void *const *)data,
                                                                 .output_data = data + input_count});
}

static restride_status run_reference(const struct host_step *host, void *const *addresses, struct tensor *tensors,
                                     const bool *is_cancelled)
{
    struct op_call call = host->call;
    const size_t count = call.input_count + call.output_count;
    struct tensor **operands = (struct tensor **)(tensors + count);
    for (size_t i = 0; i < count; i++) {
        operands[i] = host->descs[i].type ? &tensors[i] : NULL;
        if (operands[i])
            tensors[i] = (struct tensor){host->descs[i].type, host->descs[i].shape, *addresses++, NULL};
    }
    call.inputs = (const struct tensor *const *)operands;
    call.outputs = operands + call.input_count;
    call.is_cancelled = is_cancelled;
    return op_evaluate(&call);
}

restride_status host_step_run(const struct plan_step *step, void *const *addresses, void *scratch,
                              const bool *is_cancelled)
{
    return step->kind == STEP_CUSTOM ? run_custom(step->host_state, addresses, scratch)
                                     : run_reference(step->host_state, addresses, scratch, is_cancelled);
}
