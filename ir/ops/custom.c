/* An operator that a host or an extension defines through callbacks. */
#include "ir/ops/custom.h"

#include "ir/ops/rules.h"
#include "ir/tensor/desc.h"

restride_status custom_run(const restride_custom_op *custom, const restride_custom_call *call)
{
    restride_custom_call complete = *call;
    complete.user_data = custom->user_data;
    const char *message = custom->run(&complete);
    return message ? INVALID_ARGUMENT("%s", message) : RESTRIDE_OK;
}

static restride_desc planar_desc(const struct tensor *tensor)
{
    if (!tensor)
        return (restride_desc){.type = RESTRIDE_UNDEFINED};
    if (!shape_is_static(&tensor->shape))
        return (restride_desc){.type = tensor->type, .shape = tensor->shape};
    return desc_dense(tensor->type, &tensor->shape, RESTRIDE_LAYOUT_PLANAR);
}

struct custom_operands {
    restride_desc inputs[MAX_CUSTOM_OPERANDS], outputs[MAX_CUSTOM_OPERANDS];
};

static restride_custom_call describe(const struct op_call *call, struct custom_operands *operands)
{
    for (size_t i = 0; i < call->input_count; i++)
        operands->inputs[i] = planar_desc(call->inputs[i]);
    for (size_t i = 0; i < call->output_count; i++)
        operands->outputs[i] = planar_desc(call->outputs[i]);
    return (restride_custom_call){.user_data = call->custom->user_data,
                                  .attrs = call->attrs,
                                  .input_count = call->input_count,
                                  .output_count = call->output_count,
                                  .inputs = operands->inputs,
                                  .outputs = operands->outputs};
}

static bool is_dim_of_an_input(const struct op_call *call, int64_t dim)
{
    for (size_t i = 0; i < call->input_count; i++)
        for (int axis = 0; call->inputs[i] && axis < call->inputs[i]->shape.rank; axis++)
            if (call->inputs[i]->shape.dims[axis] == dim)
                return true;
    return false;
}

static restride_status take_output(const struct op_call *call, size_t index, const restride_desc *desc)
{
    if (!type_bits(desc->type))
        return INVALID_MODEL("the operator gave output %zu no supported element type", index);
    struct tensor *output = call->outputs[index];
    output->type = desc->type;
    TRY(set_unknown_dims(&output->shape, desc->shape.rank));
    for (int axis = 0; axis < output->shape.rank; axis++)
        if (desc->shape.dims[axis] >= 0 || is_dim_of_an_input(call, desc->shape.dims[axis]))
            output->shape.dims[axis] = desc->shape.dims[axis];
    return RESTRIDE_OK;
}

/* One callback gives types and shapes, and it copes with unknown ranks, so this sets both. */
static restride_status custom_types_and_shapes(const struct op_call *call)
{
    if (!call->custom || !call->custom->infer || !call->custom->run)
        return INVALID_MODEL("a custom operator needs the callbacks infer and run");
    if (call->input_count > MAX_CUSTOM_OPERANDS || call->output_count > MAX_CUSTOM_OPERANDS)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "a custom operator may have at most %d inputs and as many outputs",
                    MAX_CUSTOM_OPERANDS);
    struct custom_operands operands;
    const restride_custom_call described = describe(call, &operands);
    const char *message = call->custom->infer(&described);
    if (message)
        return INVALID_MODEL("%s", message);
    for (size_t i = 0; i < call->output_count; i++)
        TRY(take_output(call, i, &operands.outputs[i]));
    return RESTRIDE_OK;
}

static restride_status shapes_are_set(const struct op_call *call)
{
    (void)call;
    return RESTRIDE_OK;
}

static restride_status custom_reference(const struct op_call *call)
{
    if (!(call->custom->layouts & RESTRIDE_LAYOUT_BIT(RESTRIDE_LAYOUT_PLANAR)))
        return UNSUPPORTED("the operator does not accept planar data, so it has no reference implementation");
    struct custom_operands operands;
    const void *input_data[MAX_CUSTOM_OPERANDS];
    void *output_data[MAX_CUSTOM_OPERANDS];
    for (size_t i = 0; i < call->input_count; i++)
        input_data[i] = call->inputs[i] ? call->inputs[i]->data : NULL;
    for (size_t i = 0; i < call->output_count; i++)
        output_data[i] = call->outputs[i]->data;
    restride_custom_call described = describe(call, &operands);
    described.layout = RESTRIDE_LAYOUT_PLANAR;
    described.input_data = input_data;
    described.output_data = output_data;
    return custom_run(call->custom, &described);
}

const struct op_def custom_op = {"Custom",
                                 TRAIT_OPAQUE | TRAIT_INTERNAL,
                                 .max_inputs = ANY_COUNT,
                                 .min_outputs = 1,
                                 .max_outputs = ANY_COUNT,
                                 RULES(custom_types_and_shapes, shapes_are_set, custom_reference, linear_work)};
