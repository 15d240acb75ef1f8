/* Computes what does not depend on the inputs. Each node is inferred again first, since a new constant before it may
 * have made its shape, or its elements, known. */
#include "base/memory.h"
#include "ir/infer.h"
#include "ir/semantics/quantization.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "ir/work.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"
#include "passes/model/widen_half_floats.h"

enum {
    /* A result may always have this size, and beyond it what a Cast to the widest type would give. */
    HARMLESS_BYTES = 256 << 10,
    MOST_GROWTH = 8,
    /* Weights may grow further, since only constant ones can be packed ahead of time. */
    MOST_GROWN_WEIGHT_BYTES = 512 << 20,
};

/* Loading cannot be cancelled, so its work (as in ir/work.h) is bounded by the size of the model. What is past the
 * bound stays in the graph, and is computed by each run. */
enum {
    FREE_WORK_OF_A_NODE = 1 << 12,
    WORK_OF_A_MODEL = 1 << 30,
    WORK_OF_A_BODY = 1 << 22,
    WORK_OF_A_STORED_ELEMENT = 256,
    WORK_OF_ANOTHER_ELEMENT = 16,
    MOST_CREDITED_SHARERS = 8,
};

/* The tensors of one evaluation. Stored inputs are read into copies, so that they stay unloaded for other nodes. */
struct evaluation {
    struct tensor *input_tensors;
    const struct tensor **inputs;
    struct tensor **outputs;
    struct value **results;
};

static restride_status read_inputs(struct rewriter *rewriter, const struct node *node, struct evaluation *evaluation)
{
    TRY_NEW(evaluation->inputs, &rewriter->scratch, node->input_count);
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node->inputs[i];
        evaluation->inputs[i] = input ? &input->tensor : NULL;
        if (!input || input->tensor.data)
            continue;
        struct tensor *copy = &evaluation->input_tensors[i];
        *copy = input->tensor;
        evaluation->inputs[i] = copy;
        TRY_ALLOC(copy->data = memory_aligned(input->constant->bytes));
        TRY_IN(constant_read(input->constant, 0, input->constant->bytes, copy->data), "constant \"%s\"", input->name);
    }
    return RESTRIDE_OK;
}

static restride_status add_results(struct rewriter *rewriter, const struct node *node, struct evaluation *evaluation)
{
    TRY_NEW(evaluation->outputs, &rewriter->scratch, node->output_count);
    TRY_NEW(evaluation->results, &rewriter->scratch, node->output_count);
    for (size_t i = 0; i < node->output_count; i++) {
        const struct value *output = node->outputs[i];
        if (!output)
            continue;
        TRY(graph_add_constant(rewriter->graph, output->name, output->tensor.type, shape_of(output), NULL,
                               &evaluation->results[i]));
        evaluation->outputs[i] = &evaluation->results[i]->tensor;
    }
    return RESTRIDE_OK;
}

static restride_status evaluate_and_replace(struct rewriter *rewriter, struct node *node, struct evaluation *evaluation)
{
    TRY(read_inputs(rewriter, node, evaluation));
    TRY(add_results(rewriter, node, evaluation));
    const restride_status status = op_evaluate(&(struct op_call){.op = node->op,
                                                                 .attrs = node->attrs,
                                                                 .dims = rewriter->graph->dims,
                                                                 .input_count = node->input_count,
                                                                 .output_count = node->output_count,
                                                                 .inputs = evaluation->inputs,
                                                                 .outputs = evaluation->outputs});
    for (size_t i = 0; i < node->output_count; i++) {
        if (status == RESTRIDE_OK && node->outputs[i])
            TRY(replace_value(rewriter, node->outputs[i], evaluation->results[i]));
        TRY(release_value(rewriter, evaluation->results[i], NULL));
    }
    return status == RESTRIDE_OUT_OF_MEMORY ? status : RESTRIDE_OK;
}

static restride_status work_of(struct rewriter *rewriter, const struct node *node, double *work)
{
    struct tensor **operands;
    TRY_NEW(operands, &rewriter->scratch, node->input_count + node->output_count);
    for (size_t i = 0; i < node->input_count + node->output_count; i++) {
        struct value *value = i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
        operands[i] = value ? &value->tensor : NULL;
    }
    *work = op_work(&(struct op_call){.op = node->op,
                                      .attrs = node->attrs,
                                      .input_count = node->input_count,
                                      .output_count = node->output_count,
                                      .inputs = (const struct tensor *const *)operands,
                                      .outputs = operands + node->input_count});
    return RESTRIDE_OK;
}

static restride_status fold_node(struct rewriter *rewriter, struct node *node, double *work_left)
{
    double work;
    TRY(work_of(rewriter, node, &work));
    if (work > FREE_WORK_OF_A_NODE) {
        if (work > *work_left)
            return RESTRIDE_OK;
        *work_left -= work;
    }
    const size_t input_count = node->input_count;
    struct evaluation evaluation = {0};
    TRY_NEW(evaluation.input_tensors, &rewriter->scratch, input_count);
    const restride_status status = evaluate_and_replace(rewriter, node, &evaluation);
    for (size_t i = 0; i < input_count; i++)
        memory_free(evaluation.input_tensors[i].data);
    return status;
}

static bool has_only_constant_inputs(const struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !is_constant(node->inputs[i]))
            return false;
    return node->input_count && !op_has(node->op, TRAIT_OPAQUE) && !op_has(node->op, TRAIT_READS_SHAPES_ONLY);
}

static bool serves_as_weights(const struct value *value)
{
    FOR_EACH_USE (use, value)
        if (use->index == 1 && (op_has(use->node->op, TRAIT_HAS_EPILOGUE) || use->node->op == OP_CONV_TRANSPOSE))
            return true;
    return false;
}

static size_t unpacked_bytes(const struct value *value)
{
    return (size_t)shape_count(shape_of(value)) * type_bytes(value->tensor.type);
}

static bool has_affordable_outputs(const struct node *node)
{
    size_t input_bytes = 0;
    for (size_t i = 0; i < node->input_count; i++)
        input_bytes += node->inputs[i] ? unpacked_bytes(node->inputs[i]) : 0;
    for (size_t i = 0; i < node->output_count; i++) {
        const struct value *output = node->outputs[i];
        size_t bytes;
        if (!output)
            continue;
        if (!shape_is_static(shape_of(output)) ||
            shape_bytes(shape_of(output), output->tensor.type, &bytes) != RESTRIDE_OK)
            return false;
        const bool may_grow =
            bytes <= HARMLESS_BYTES || (bytes <= MOST_GROWN_WEIGHT_BYTES && serves_as_weights(output));
        if (!may_grow && bytes / MOST_GROWTH > input_bytes)
            return false;
    }
    return true;
}

static restride_status fold_known_elements(struct rewriter *rewriter, struct value *value)
{
    const struct tensor *tensor = &value->tensor;
    if (!tensor->elements)
        return RESTRIDE_OK;
    const int64_t count = shape_count(&tensor->shape);
    /* The lowest integer among dims also stands for all that are lower. */
    for (int64_t i = 0; i < count; i++)
        if (tensor->elements[i] <= DIM_LOWEST_INTEGER)
            return RESTRIDE_OK;
    struct value *constant;
    TRY(graph_add_constant(rewriter->graph, value->name, tensor->type, &tensor->shape, NULL, &constant));
    for (int64_t i = 0; i < count; i++)
        element_set_int(tensor->type, constant->tensor.data, i, tensor->elements[i]);
    return replace_value(rewriter, value, constant);
}

/* Compressed weights stay in their file, and are widened whenever they are read. */
static restride_status fold_widening(struct rewriter *rewriter, struct node *cast)
{
    struct value *wide;
    TRY(widened_constant(rewriter, cast->inputs[0], cast->outputs[0]->name, &wide));
    return replace_value(rewriter, cast->outputs[0], wide);
}

static restride_status fold_if_constant(struct rewriter *rewriter, struct node *node, double *work_left)
{
    TRY(node_infer(rewriter->graph, node));
    struct value *output = node->outputs[0];
    if (!has_only_constant_inputs(node))
        return fold_known_elements(rewriter, output);
    if (!has_affordable_outputs(node))
        return RESTRIDE_OK;
    if (node->op == OP_CAST && is_half_float(node->inputs[0]) && is_float32(output))
        return fold_widening(rewriter, node);
    const bool keeps_the_bytes = op_has(node->op, TRAIT_RESHAPES) || node->op == OP_IDENTITY ||
                                 (node->op == OP_CAST && output->tensor.type == node->inputs[0]->tensor.type);
    if (!keeps_the_bytes)
        return fold_node(rewriter, node, work_left);
    struct value *reshaped;
    TRY(reshaped_constant(rewriter, node->inputs[0], shape_of(output), &reshaped));
    return replace_value(rewriter, output, reshaped);
}

/* DequantizeLinear, and the Cast with which OpenVINO's decompression of weights starts. */
static bool dequantizes(const struct node *node)
{
    if (node->op != OP_CAST || !is_constant(node->inputs[0]))
        return node->op == OP_DEQUANTIZE;
    const restride_type type = node->inputs[0]->tensor.type;
    const struct value *wide = node->outputs[0];
    return type_is_narrow_integer(type) && (private_consumer_if(wide, OP_SUB) || private_consumer_if(wide, OP_MUL) ||
                                            private_consumer_if(wide, OP_MATMUL));
}

/* Or else each of many bodies would be credited with the same weights. */
static bool has_few_sharers(const struct value *value)
{
    const struct value *sharer = value->next_sharer;
    for (int count = 1; sharer && sharer != value && count < MOST_CREDITED_SHARERS; count++)
        sharer = sharer->next_sharer;
    return sharer == value;
}

static double allowed_work(const struct graph *graph)
{
    double work = graph->depth ? WORK_OF_A_BODY : WORK_OF_A_MODEL;
    for (size_t i = 0; i < graph->values.count; i++) {
        const struct value *value = graph->values.items[i];
        if (value->constant && has_few_sharers(value))
            work += (double)shape_count(shape_of(value)) *
                    (value->constant->source ? WORK_OF_A_STORED_ELEMENT : WORK_OF_ANOTHER_ELEMENT);
    }
    return work;
}

static restride_status fold_graph(struct rewriter *rewriter, bool keeps_quantized)
{
    double work_left = allowed_work(rewriter->graph);
    FOR_EACH_NODE (node, rewriter->graph)
        TRY(keeps_quantized && dequantizes(node) ? node_infer(rewriter->graph, node)
                                                 : fold_if_constant(rewriter, node, &work_left));
    return RESTRIDE_OK;
}

restride_status fold_constants(struct rewriter *rewriter)
{
    return fold_graph(rewriter, false);
}

restride_status fold_constants_keeping_quantized(struct rewriter *rewriter)
{
    return fold_graph(rewriter, true);
}
