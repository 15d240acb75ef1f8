#include "runtime/host_step.h"

#include "ir/ops/custom.h"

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
