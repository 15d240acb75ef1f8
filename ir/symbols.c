#include "ir/symbols.h"

#include "ir/ops/tensor.h"

#include <inttypes.h>

static restride_status bind_dims(const struct dim_table *table, const restride_shape *declared,
                                 const restride_shape *given, int64_t *symbol_values)
{
    for (int axis = 0; axis < declared->rank; axis++) {
        if (declared->rank != given->rank || dims_conflict(declared->dims[axis], given->dims[axis]))
            return INVALID_ARGUMENT("its shape is %s, but the model expects %s", shape_text(given).chars,
                                    shape_text(declared).chars);
        const int symbol = dim_input_symbol_index(table, declared->dims[axis]);
        if (symbol < 0)
            continue;
        if (dims_conflict(symbol_values[symbol], given->dims[axis])) {
            const char *name = dim_name(table, declared->dims[axis]);
            return INVALID_ARGUMENT("axis %d has %" PRId64 ", but %s is already %" PRId64, axis, given->dims[axis],
                                    name ? name : "that dim", symbol_values[symbol]);
        }
        symbol_values[symbol] = given->dims[axis];
    }
    return RESTRIDE_OK;
}

static restride_status bind_input(const struct dim_table *table, const struct tensor *declared,
                                  const struct tensor *given, int64_t *symbol_values)
{
    if (given->type != declared->type)
        return INVALID_ARGUMENT("its type is %s, but the model expects %s", type_name(given->type),
                                type_name(declared->type));
    size_t bytes;
    TRY(shape_bytes(&given->shape, given->type, &bytes));
    if (declared->shape.rank == 0 && given->shape.rank != 0)
        return INVALID_ARGUMENT("its shape is %s, but the model expects a scalar", shape_text(&given->shape).chars);
    return bind_dims(table, &declared->shape, &given->shape, symbol_values);
}

void graph_clear_symbols(const struct graph *graph, int64_t *symbol_values)
{
    for (size_t i = 0; i < dim_input_symbol_count(graph->dims); i++)
        symbol_values[i] = DIM_UNKNOWN;
}

restride_status graph_bind_input(const struct graph *graph, size_t index, const struct tensor *given,
                                 int64_t *symbol_values)
{
    const struct value *input = graph->inputs.items[index];
    TRY_IN(bind_input(graph->dims, &input->tensor, given, symbol_values), "input \"%s\"", input->name);
    return RESTRIDE_OK;
}

restride_status graph_bind_symbols(const struct graph *graph, const struct tensor *inputs, int64_t *symbol_values)
{
    graph_clear_symbols(graph, symbol_values);
    for (size_t i = 0; i < graph->inputs.count; i++)
        TRY(graph_bind_input(graph, i, &inputs[i], symbol_values));
    return RESTRIDE_OK;
}

static bool was_foreseen(const struct op_call *call, const restride_shape *foreseen, const restride_shape *shape)
{
    if (foreseen->rank >= 0 && foreseen->rank != shape->rank)
        return false;
    for (int axis = 0; axis < foreseen->rank; axis++)
        if (dims_conflict(dim_evaluate(call->dims, foreseen->dims[axis], call->symbol_values), shape->dims[axis]))
            return false;
    return true;
}

restride_status node_infer_static(const struct node *node, const struct op_call *call)
{
    TRY(op_infer(call));
    for (size_t i = 0; i < node->output_count; i++) {
        const struct value *output = node->outputs[i];
        if (output && !was_foreseen(call, &output->tensor.shape, &call->outputs[i]->shape))
            return FAIL(node->custom ? RESTRIDE_INVALID_ARGUMENT : RESTRIDE_INTERNAL_ERROR,
                        "\"%s\" has the shape %s, which contradicts the %s that was inferred while loading",
                        output->name, shape_text(&call->outputs[i]->shape).chars,
                        shape_text(&output->tensor.shape).chars);
    }
    return RESTRIDE_OK;
}
