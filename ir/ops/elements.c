#include "ir/ops/elements.h"

bool may_have_elements(const struct tensor *tensor)
{
    return !type_is_float(tensor->type) && tensor->shape.rank <= 1 && shape_is_static(&tensor->shape) &&
           tensor_count(tensor) <= MAX_SYMBOLIC_ELEMENTS;
}

int64_t element_of(const struct tensor *tensor, int64_t index)
{
    if (!may_have_elements(tensor))
        return DIM_UNKNOWN;
    if (tensor_count(tensor) == 1)
        index = 0;
    if (!tensor->data)
        return tensor->elements ? tensor->elements[index] : DIM_UNKNOWN;
    const int64_t value = integer_at(tensor, index);
    return dim_is_integer(value) && (value >= 0 || tensor->type != RESTRIDE_UINT64) ? value : DIM_UNKNOWN;
}

/* A tensor whose data is the dims of another. */
struct stand_in {
    struct tensor tensor;
    int64_t dims[MAX_SYMBOLIC_ELEMENTS];
};

/* Indices and the like must be integers, but what is moved need not be. */
static const struct tensor *stand_in_for(const struct tensor *input, bool is_moved, struct stand_in *stand_in)
{
    if (!is_moved && input->data)
        return input;
    if (!may_have_elements(input))
        return NULL;
    stand_in->tensor = (struct tensor){RESTRIDE_INT64, input->shape, stand_in->dims};
    for (int64_t i = 0; i < tensor_count(input); i++) {
        stand_in->dims[i] = element_of(input, i);
        if (!is_moved && !dim_is_integer(stand_in->dims[i]))
            return NULL;
    }
    return &stand_in->tensor;
}

bool elements_by_moving(const struct op_call *call, int64_t *elements)
{
    struct stand_in stand_ins[MAX_SYMBOLIC_ELEMENTS];
    const struct tensor *inputs[MAX_SYMBOLIC_ELEMENTS] = {0};
    if (call->input_count > COUNT_OF(inputs))
        return false;
    for (size_t i = 0; i < call->input_count; i++) {
        if (!call->inputs[i])
            continue;
        inputs[i] = stand_in_for(call->inputs[i], i == 0 || call->op == OP_CONCAT, &stand_ins[i]);
        if (!inputs[i])
            return false;
    }
    struct tensor output = {RESTRIDE_INT64, call->outputs[0]->shape};
    output.data = elements;
    struct op_call on_dims = *call;
    on_dims.inputs = inputs;
    on_dims.outputs = (struct tensor *const[]){&output};
    return op_evaluate(&on_dims) == RESTRIDE_OK;
}
