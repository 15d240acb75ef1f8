#include "ir/evaluate.h"

#include "ir/base/memory.h"
#include "ir/node_call.h"
#include "ir/ops/tensor.h"

#include <inttypes.h>
#include <string.h>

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

restride_status graph_bind_symbols(const struct graph *graph, const struct tensor *inputs, int64_t *symbol_values)
{
    for (size_t i = 0; i < dim_input_symbol_count(graph->dims); i++)
        symbol_values[i] = DIM_UNKNOWN;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const struct value *input = graph->inputs.items[i];
        TRY_IN(bind_input(graph->dims, &input->tensor, &inputs[i], symbol_values), "input \"%s\"", input->name);
    }
    return RESTRIDE_OK;
}

struct evaluation {
    struct graph *graph;
    int64_t *symbol_values;
    struct tensor *tensors; /* by value id; it owns the data of the nodes' outputs */
    size_t *uses_done;      /* by value id */
};

static restride_status fetch(const struct evaluation *evaluation, struct value *value)
{
    if (!value || !value->constant)
        return RESTRIDE_OK;
    TRY(value_load(value));
    evaluation->tensors[value->id] = value->tensor;
    return RESTRIDE_OK;
}

static void release(const struct evaluation *evaluation, const struct value *value)
{
    if (!value->producer || value->constant)
        return;
    memory_free(evaluation->tensors[value->id].data);
    evaluation->tensors[value->id].data = NULL;
}

static restride_status compute(const struct evaluation *evaluation, const struct node *node, const struct op_call *call)
{
    for (size_t i = 0; i < node->input_count; i++)
        TRY(fetch(evaluation, node->inputs[i]));
    TRY(op_infer(call));
    for (size_t i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        TRY_ALLOC(call->outputs[i]->data = memory_aligned(tensor_bytes(call->outputs[i])));
        evaluation->tensors[node->outputs[i]->id] = *call->outputs[i];
    }
    return op_evaluate(call);
}

static restride_status evaluate_node(const struct evaluation *evaluation, const struct node *node)
{
    struct op_call *call;
    TRY(node_call_create(evaluation->graph, node, evaluation->tensors, &call));
    call->symbol_values = evaluation->symbol_values;
    const restride_status status = compute(evaluation, node, call);
    memory_free(call);
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node->inputs[i];
        if (input && ++evaluation->uses_done[input->id] == input->use_count && !input->output_count)
            release(evaluation, input);
    }
    return node_context(node, status);
}

static restride_status evaluate(const struct evaluation *evaluation, const struct tensor *inputs, struct arena *arena,
                                struct tensor *outputs)
{
    const struct graph *graph = evaluation->graph;
    TRY_ALLOC(evaluation->symbol_values && evaluation->tensors && evaluation->uses_done);
    TRY(graph_bind_symbols(graph, inputs, evaluation->symbol_values));
    for (size_t i = 0; i < graph->inputs.count; i++)
        evaluation->tensors[graph->inputs.items[i]->id] = inputs[i];
    FOR_EACH_NODE (node, graph)
        TRY(evaluate_node(evaluation, node));
    for (size_t i = 0; i < graph->outputs.count; i++) {
        struct value *value = graph->outputs.items[i].value;
        TRY(fetch(evaluation, value));
        const struct tensor *result = &evaluation->tensors[value->id];
        const size_t bytes = tensor_bytes(result);
        outputs[i] = (struct tensor){result->type, result->shape, arena_aligned(arena, bytes, CACHE_LINE_BYTES)};
        TRY_ALLOC(outputs[i].data);
        if (bytes)
            memcpy(outputs[i].data, result->data, bytes);
    }
    return RESTRIDE_OK;
}

restride_status graph_evaluate(struct graph *graph, const struct tensor *inputs, struct arena *arena,
                               struct tensor *outputs)
{
    const struct evaluation evaluation = {graph,
                                          memory_zeroed(dim_input_symbol_count(graph->dims) + 1, sizeof(int64_t)),
                                          memory_zeroed(graph->values.count + 1, sizeof(struct tensor)),
                                          memory_zeroed(graph->values.count + 1, sizeof(size_t))};
    const restride_status status = evaluate(&evaluation, inputs, arena, outputs);
    for (size_t i = 0; evaluation.tensors && i < graph->values.count; i++)
        release(&evaluation, graph->values.items[i]);
    memory_free(evaluation.symbol_values);
    memory_free(evaluation.tensors);
    memory_free(evaluation.uses_done);
    return status;
}
