#include "tests/support/rounding.h"

#include "ir/base/element.h"
#include "ir/base/memory.h"
#include "ir/base/shape.h"
#include "ir/run/interpreter.h"
#include "tests/support/suite.h"

#include <math.h>
#include <stdlib.h>

/* As a share of a tensor's largest element. */
#define NOISE 2e-6

enum { TRIALS = 4 };

struct noise {
    unsigned short random[3];
    bool saw_non_finite;
};

/* A sum's error goes with its terms, however small it comes out. */
static const enum op sums[] = {
    OP_CONV,    OP_CONV_TRANSPOSE, OP_MATMUL,      OP_AVERAGE_POOL, OP_REDUCE_SUM, OP_REDUCE_MEAN, OP_ADD, OP_SUB,
    OP_CUM_SUM, OP_BATCH_NORM,     OP_LOG_SOFTMAX, OP_RESIZE,       OP_LAYER_NORM, OP_RNN,         OP_GRU, OP_LSTM};
/* These are computed to an absolute error. */
static const enum op curves[] = {OP_TANH,
                                 OP_SIGMOID,
                                 OP_ELU,
                                 OP_GELU,
                                 OP_ERF,
                                 OP_SOFTPLUS,
                                 OP_SIN,
                                 OP_HARD_SWISH,
                                 OP_HARD_SIGMOID,
                                 OP_LAYER_NORM,
                                 OP_REDUCE_LOG_SUM_EXP,
                                 OP_RNN,
                                 OP_GRU,
                                 OP_LSTM};
static const enum op products[] = {OP_MUL,     OP_DIV, OP_POW,        OP_SQRT,     OP_PRELU,
                                   OP_SOFTMAX, OP_LRN, OP_LEAKY_RELU, OP_REDUCE_L2};

static bool is_among(enum op op, const enum op *ops, size_t count)
{
    while (count && ops[count - 1] != op)
        count--;
    return count > 0;
}

double largest_element(const struct tensor *tensor)
{
    double largest = 0;
    for (int64_t i = 0, count = shape_count(&tensor->shape); i < count; i++) {
        const double value = fabs(element_get_double(tensor->type, tensor->data, i));
        largest = isfinite(value) && value > largest ? value : largest;
    }
    return largest;
}

static void add_noise(struct noise *noise, const struct tensor *result, bool rounds, double least)
{
    const double size = NOISE * fmax(least, largest_element(result));
    float *elements = result->data;
    for (int64_t i = 0, count = shape_count(&result->shape); i < count; i++) {
        noise->saw_non_finite |= !isfinite(elements[i]);
        if (rounds)
            elements[i] += (float)(size * (2 * erand48(noise->random) - 1));
    }
}

static restride_status run_with_noise(const struct node_run *run)
{
    const enum op op = run->node->op;
    const bool is_sum = is_among(op, sums, COUNT_OF(sums));
    const bool is_curve = is_among(op, curves, COUNT_OF(curves));
    const bool rounds = is_sum || is_curve || is_among(op, products, COUNT_OF(products));
    const double least = fmax(is_sum ? largest_element(&run->inputs[0].tensor) : 0, is_curve ? 0.1 : 0);
    TRY(interpret_node(run));
    for (size_t i = 0; i < run->node->output_count; i++)
        if (!run->outputs[i].tensor.container && run->outputs[i].tensor.type == RESTRIDE_FLOAT32)
            add_noise(run->interpreter->context, &run->outputs[i].tensor, rounds, least);
    return RESTRIDE_OK;
}

double rounding_reach(const struct graph *graph, const struct tensor *inputs, size_t index,
                      const struct tensor *expected)
{
    struct noise noise = {{1, 2, 3}};
    struct interpreter interpreter = {.run_node = run_with_noise, .context = &noise};
    double reach = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct datum *operands = memory_zeroed(graph->inputs.count + graph->outputs.count, sizeof *operands);
        REQUIRE(operands);
        struct datum *results = operands + graph->inputs.count;
        for (size_t i = 0; i < graph->inputs.count; i++)
            operands[i].tensor = inputs[i];
        REQUIRE_OK(interpret_graph(&interpreter, graph, operands, results));
        for (int64_t i = 0, count = shape_count(&expected->shape); i < count; i++)
            reach = fmax(reach, fabs(element_get_double(expected->type, results[index].tensor.data, i) -
                                     element_get_double(expected->type, expected->data, i)));
        datums_release(NULL, results, graph->outputs.count);
        memory_free(operands);
    }
    return noise.saw_non_finite ? INFINITY : reach;
}
