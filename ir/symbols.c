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

bool graph_has_assumed(const struct graph *graph)
{
    for (size_t i = 0; i < graph->bodies.count; i++)
        if (graph_has_assumed(graph->bodies.items[i]))
            return true;
    return dim_table_has_assumed(graph->dims);
}

bool graph_assumptions_hold(const struct graph *graph, const struct tensor *inputs, int64_t *symbol_values)
{
    graph_clear_symbols(graph, symbol_values);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const restride_shape *declared = &graph->inputs.items[i]->tensor.shape;
        for (int axis = 0; inputs[i].type && !inputs[i].container && axis < declared->rank; axis++) {
            const int symbol = dim_input_symbol_index(graph->dims, declared->dims[axis]);
            if (symbol < 0)
                continue;
            if (dims_conflict(symbol_values[symbol], inputs[i].shape.dims[axis]))
                return false;
            symbol_values[symbol] = inputs[i].shape.dims[axis];
        }
    }
    return dim_assumed_sizes_hold(graph->dims, symbol_values);
}

restride_status check_shape_was_foreseen(const struct graph *graph, const int64_t *symbol_values,
                                         const struct value *output, const restride_shape *shape)
{
    const restride_shape *foreseen = &output->tensor.shape;
    bool fits = foreseen->rank < 0 || foreseen->rank == shape->rank;
    for (int axis = 0; fits && axis < foreseen->rank; axis++)
        fits = !dims_conflict(dim_evaluate(graph->dims, foreseen->dims[axis], symbol_values), shape->dims[axis]);
    if (fits)
        return RESTRIDE_OK;
    return INVALID_ARGUMENT("\"%s\" has the shape %s, which contradicts the %s that was inferred while loading",
                            output->name, shape_text(shape).chars, shape_text(foreseen).chars);
}
