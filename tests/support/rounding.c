#include "tests/support/rounding.h"

#include "base/memory.h"
#include "ir/ops/tensor.h"
#include "ir/run/interpreter.h"
#include "tests/support/suite.h"

#include <float.h>
#include <stdlib.h>

/* As a share of each element. */
#define NOISE 2e-6
/* Kernels flush results near the subnormal numbers to zero. */
#define UNDERFLOW_NOISE (8 * FLT_MIN)

/* A sum of the squares of larger numbers may overflow. */
#define LARGEST_SQUARED 1e18
#define OUTLIER 1e9

/* Some errors need a rare trial, so small graphs get more of them. */
enum { ENOUGH_TRIALS = 32, MOST_TRIALS = 1024, ENOUGH_WORK = 4000000 };
enum { ERROR_PER_REACH = 4, ORDINARY_LIMIT = 16, MOST_OPERANDS = 8, OVERFLOW_OUTCOMES = 6 };
/* Passes move constant factors up to this size into a sum, or out of it. */
enum { FOLDED_FACTOR = 16 };

enum rounding_trait {
    ROUNDS = 1 << 0,
    /* Terms may cancel, so the error goes with the operands, however small the result is. */
    CANCELS = 1 << 1 | ROUNDS,
    /* It adds many terms in any order. */
    ACCUMULATES = 1 << 2 | CANCELS,
    /* It also has an error that goes with the tensor's ordinary elements, as an approximated curve has. */
    ABSOLUTE = 1 << 3 | ROUNDS,
    /* On small whole numbers every order gives the exact result, and so must the engine. */
    KEEPS_WHOLE = 1 << 4,
};

static const unsigned traits[OP_COUNT] = {
    [OP_CONV] = ACCUMULATES | KEEPS_WHOLE,
    [OP_CONV_TRANSPOSE] = ACCUMULATES | KEEPS_WHOLE,
    [OP_MATMUL] = ACCUMULATES | KEEPS_WHOLE,
    [OP_REDUCE_SUM] = ACCUMULATES | KEEPS_WHOLE,
    [OP_CUM_SUM] = ACCUMULATES | KEEPS_WHOLE,
    [OP_REDUCE_MEAN] = ACCUMULATES,
    [OP_AVERAGE_POOL] = ACCUMULATES,
    [OP_RESIZE] = ACCUMULATES,
    [OP_ADD] = CANCELS | KEEPS_WHOLE,
    [OP_SUB] = CANCELS | KEEPS_WHOLE,
    [OP_BATCH_NORM] = CANCELS,
    [OP_HARD_SWISH] = CANCELS,
    [OP_HARD_SIGMOID] = CANCELS,
    [OP_LAYER_NORM] = CANCELS | ABSOLUTE,
    [OP_RNN] = CANCELS | ABSOLUTE,
    [OP_GRU] = CANCELS | ABSOLUTE,
    [OP_LSTM] = CANCELS | ABSOLUTE,
    [OP_REDUCE_LOG_SUM_EXP] = ABSOLUTE,
    [OP_GELU] = ABSOLUTE,
    [OP_SOFTPLUS] = ABSOLUTE,
    [OP_SIN] = ABSOLUTE,
    [OP_COS] = ABSOLUTE,
    [OP_LRN] = ABSOLUTE,
    [OP_MUL] = ROUNDS | KEEPS_WHOLE,
    [OP_DIV] = ROUNDS,
    [OP_POW] = ROUNDS,
    [OP_SQRT] = ROUNDS,
    [OP_EXP] = ROUNDS,
    [OP_LOG] = ROUNDS,
    [OP_LOG1P] = ROUNDS,
    [OP_EXPM1] = ROUNDS,
    [OP_RECIPROCAL] = ROUNDS,
    [OP_ASIN] = ROUNDS,
    [OP_ACOS] = ROUNDS,
    [OP_ATAN] = ROUNDS,
    [OP_SINH] = ROUNDS,
    [OP_COSH] = ROUNDS,
    [OP_ASINH] = ROUNDS,
    [OP_ACOSH] = ROUNDS,
    [OP_ATANH] = ROUNDS,
    [OP_PRELU] = ROUNDS,
    [OP_LEAKY_RELU] = ROUNDS,
    [OP_ELU] = ROUNDS,
    [OP_TANH] = ROUNDS,
    [OP_SIGMOID] = ROUNDS,
    [OP_ERF] = ROUNDS,
    [OP_SOFTMAX] = ROUNDS,
    [OP_LOG_SOFTMAX] = ROUNDS,
    [OP_REDUCE_L2] = ROUNDS,
};

struct trial {
    size_t index;
    unsigned short random[3];
    bool is_through_ir, is_lowered;
    int64_t work;
};

static bool has_trait(const struct node *node, enum rounding_trait trait)
{
    return (traits[node->op] & trait) == trait;
}

/* Winograd's transform adds up a filter's weights, and quantised ones are multiplied before their zero point is taken
 * off. So each weight causes the error of the largest. */
static bool mixes_weights(const struct node *node)
{
    const struct node *weights = node->op == OP_MATMUL ? node->inputs[1]->producer : NULL;
    return node->op == OP_CONV || (weights && weights->op == OP_DEQUANTIZE);
}

double largest_element(const struct tensor *tensor)
{
    double largest = 0;
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        const double value = fabs(real_at(tensor, i));
        largest = isfinite(value) && value > largest ? value : largest;
    }
    return largest;
}

double ordinary_magnitude(const struct tensor *tensor)
{
    return fmin(largest_element(tensor), ORDINARY_LIMIT);
}

double distance_between(double a, double b)
{
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

static bool holds_floats(const struct datum *datum)
{
    return datum->tensor.data && datum->tensor.type == RESTRIDE_FLOAT32;
}

/* Resize's scales and Pow's exponent are no terms. */
static bool is_term(const struct node_run *run, size_t index)
{
    return holds_floats(&run->inputs[index]) && (index == 0 || (run->node->op != OP_RESIZE && run->node->op != OP_POW));
}

static struct datum copy_of(const struct datum *datum)
{
    struct datum copy = {0};
    REQUIRE_OK(datum_allocate(NULL, datum->tensor.type, &datum->tensor.shape, &copy));
    copy_elements(&copy.tensor, 0, &datum->tensor, 0, tensor_count(&copy.tensor));
    return copy;
}

static void move_element(struct trial *trial, const struct tensor *tensor, int64_t index, double most)
{
    const double value = real_at(tensor, index);
    if (isfinite(value))
        set_real(tensor, index, fmax(-FLT_MAX, fmin(value + most * (2 * erand48(trial->random) - 1), FLT_MAX)));
}

static void add_noise(struct trial *trial, const struct tensor *tensor, double least)
{
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++)
        move_element(trial, tensor, i, NOISE * fabs(real_at(tensor, i)) + least);
}

static bool has_whole_terms(const struct node_run *run)
{
    for (size_t k = 0; k < run->node->input_count; k++) {
        const struct tensor *terms = &run->inputs[k].tensor;
        for (int64_t i = 0, count = is_term(run, k) ? tensor_count(terms) : 0; i < count; i++)
            if (isfinite(real_at(terms, i)) && real_at(terms, i) != floor(real_at(terms, i)))
                return false;
    }
    return true;
}

/* The node's first result from these inputs, which it releases. */
static struct datum result_of(const struct node_run *run, struct datum *inputs)
{
    struct datum outputs[MOST_OPERANDS] = {0};
    REQUIRE_OK(interpret_node(
        &(struct node_run){run->interpreter, run->graph, run->node, run->symbol_values, inputs, outputs}));
    const struct datum result = datum_move(&outputs[0]);
    datums_release(NULL, inputs, MOST_OPERANDS);
    datums_release(NULL, outputs, MOST_OPERANDS);
    return result;
}

static struct datum result_without_noise(const struct node_run *run)
{
    struct datum inputs[MOST_OPERANDS] = {0};
    for (size_t k = 0; k < run->node->input_count; k++)
        inputs[k] = datum_share(&run->inputs[k]);
    return result_of(run, inputs);
}

/* In a long sum none of them cancels, so this bounds each partial sum. */
static struct datum result_of_finite_terms(const struct node_run *run)
{
    struct datum inputs[MOST_OPERANDS] = {0};
    for (size_t k = 0; k < run->node->input_count; k++) {
        inputs[k] = is_term(run, k) ? copy_of(&run->inputs[k]) : datum_share(&run->inputs[k]);
        const struct tensor *terms = &inputs[k].tensor;
        const double least = k == 1 && mixes_weights(run->node) ? largest_element(terms) : 0;
        for (int64_t i = 0, count = is_term(run, k) ? tensor_count(terms) : 0; i < count; i++) {
            const double term = isfinite(real_at(terms, i)) ? real_at(terms, i) : 1;
            set_real(terms, i, has_trait(run->node, ACCUMULATES) ? fmax(fabs(term), least) : term);
        }
    }
    return result_of(run, inputs);
}

/* A residual, which a kernel may add at any point of its sum. */
static bool joins_a_sum(const struct node *node)
{
    bool joins = false;
    for (size_t k = 0; node->op == OP_ADD && k < node->input_count; k++)
        joins |= node->inputs[k]->producer && op_has(node->inputs[k]->producer->op, TRAIT_HAS_EPILOGUE);
    return joins;
}

/* The result above which a float32 on the way to it may overflow. A mean is a sum until it is divided. */
static double overflow_limit(const struct node_run *run)
{
    const struct node *node = run->node;
    if (node->op == OP_REDUCE_L2)
        return LARGEST_SQUARED;
    double limit = has_trait(node, ACCUMULATES) || joins_a_sum(node) ? FLT_MAX / FOLDED_FACTOR : FLT_MAX;
    /* Attention divides by the sum of its weights last. */
    const restride_shape *first = &run->inputs[0].tensor.shape;
    if (node->op == OP_MATMUL && !node->inputs[1]->constant)
        limit /= (double)first->dims[first->rank - 1];
    /* A cubic filter has negative weights, so even magnitudes cancel. */
    if (node->op == OP_RESIZE)
        limit /= 1e5;
    if (node->op == OP_REDUCE_MEAN)
        limit *= (double)tensor_count(&run->outputs[0].tensor) / (double)tensor_count(&run->inputs[0].tensor);
    const restride_attr *window = node->op == OP_AVERAGE_POOL ? attr_named(node->attrs, "kernel_shape") : NULL;
    for (size_t i = 0; window && i < window->count; i++)
        limit /= (double)window->ints[i];
    return limit;
}

/* Of either sign, and up to 2^exponent. */
static double any_number(struct trial *trial, double exponent)
{
    return (2 * erand48(trial->random) - 1) * exp2(erand48(trial->random) * exponent);
}

/* Where finite terms overflow in one order and not in another, a result may be anything. The first trials treat all
 * nodes alike, and in the later ones each has its own outcome, for all of those elements or for a few. */
static void vary_overflows(const struct node_run *run, const struct tensor *bounds)
{
    struct trial *trial = run->interpreter->context;
    const size_t outcome = trial->index < OVERFLOW_OUTCOMES ? trial->index : (size_t)nrand48(trial->random) % 10;
    const double share = trial->index < OVERFLOW_OUTCOMES ? 1 : exp2((double)-(nrand48(trial->random) % 3));
    const double limit = overflow_limit(run);
    for (int64_t i = 0; outcome < OVERFLOW_OUTCOMES && i < tensor_count(bounds); i++)
        if (fabs(real_at(bounds, i)) > limit && erand48(trial->random) < share) {
            const double outcomes[OVERFLOW_OUTCOMES] = {
                NAN, any_number(trial, 10), any_number(trial, 127), 0, INFINITY, -INFINITY};
            set_real(&run->outputs[0].tensor, i, outcomes[outcome]);
        }
}

/* Where terms cancel down to less than the noise, another order may leave exactly 0, or any part of the small terms. */
static void vary_cancellations(struct trial *trial, const struct tensor *noisy, const struct tensor *exact)
{
    const bool leaves_zero = nrand48(trial->random) % 2;
    for (int64_t i = 0, count = tensor_count(noisy); i < count; i++) {
        const double noise = fabs(real_at(noisy, i) - real_at(exact, i));
        if (isfinite(noise) && noise > fabs(real_at(exact, i)))
            set_real(noisy, i, leaves_zero ? 0 : fmax(-noise, fmin(any_number(trial, 6), noise)));
    }
}

static bool has_outliers(const struct node_run *run)
{
    bool has_some = false;
    for (size_t k = 0; k < run->node->input_count; k++)
        has_some |= is_term(run, k) && largest_element(&run->inputs[k].tensor) > OUTLIER;
    return has_some;
}

/* Where a node's sums are not its results, the first trial spoils the operands that may overflow them.
 * LayerNormalization may come back from IR as the float32 arithmetic by which ONNX defines it. */
static void overflow_inner_sums(const struct node_run *run)
{
    const struct trial *trial = run->interpreter->context;
    const enum op op = run->node->op;
    const bool adds_squares = op == OP_LAYER_NORM && trial->is_through_ir;
    if (trial->index || !(adds_squares || op == OP_RNN || op == OP_GRU || op == OP_LSTM))
        return;
    const struct tensor *x = &run->inputs[0].tensor;
    for (int64_t i = 0, count = tensor_count(x); i < count; i++)
        if (fabs(real_at(x, i)) > (adds_squares ? LARGEST_SQUARED : FLT_MAX / FOLDED_FACTOR))
            set_real(x, i, NAN);
}

/* A LayerNormalization that is spelled out gives 0 where its squares overflow, and the fused one the true quotient. */
static void vary_overflowed_norms(const struct node_run *run)
{
    const struct node *divisor = run->node->op == OP_DIV ? run->node->inputs[1]->producer : NULL;
    const struct tensor *deviations = &run->inputs[0].tensor, *result = &run->outputs[0].tensor;
    if (!divisor || divisor->op != OP_SQRT || tensor_count(deviations) != tensor_count(result))
        return;
    for (int64_t i = 0, count = tensor_count(result); i < count; i++)
        if (real_at(result, i) == 0 && fabs(real_at(deviations, i)) > OUTLIER)
            set_real(result, i, any_number(run->interpreter->context, 3));
}

/* The reference skips the padding, and most kernels multiply its zeros, even by a weight that is not finite. */
static void multiply_padding(const struct node_run *run)
{
    const struct tensor *result = &run->outputs[0].tensor;
    const struct trial *trial = run->interpreter->context;
    if (trial->index || run->node->op != OP_CONV || !tensor_count(result))
        return;
    const struct tensor *weights = &run->inputs[1].tensor;
    const int64_t images = result->shape.dims[0], filters = result->shape.dims[1];
    const int64_t pixels = tensor_count(result) / (images * filters), taps = tensor_count(weights) / filters;
    for (int64_t plane = 0; plane < images * filters; plane++) {
        bool is_finite = true;
        for (int64_t tap = 0; tap < taps; tap++)
            is_finite &= isfinite(real_at(weights, plane % filters * taps + tap)) != 0;
        for (int64_t pixel = 0; !is_finite && pixel < pixels; pixel++)
            if (isfinite(real_at(result, plane * pixels + pixel)))
                set_real(result, plane * pixels + pixel, NAN);
    }
}

/* With mixed weights, the error goes with the other outputs too, as far as the element's own terms are as large. If
 * they are one outlier, Winograd's tile may hold a far larger one. */
static void add_mixing_noise(struct trial *trial, const struct tensor *result, const struct tensor *bounds)
{
    const double largest = largest_element(result), most_ordinary_bound = 256;
    for (int64_t i = 0, count = tensor_count(result); i < count; i++) {
        const double bound = real_at(bounds, i);
        move_element(trial, result, i, 2 * NOISE * fmin(largest, bound * (bound > most_ordinary_bound ? 16 : 2)));
    }
}

static bool rounds_to_bfloat16(const struct node_run *run)
{
    const struct trial *trial = run->interpreter->context;
    return trial->is_lowered && (run->node->op == OP_MATMUL || run->node->op == OP_CONV);
}

/* A pass may have scaled the weights first, so the noise is random. The largest floats round to an infinity. */
static void round_factor(struct trial *trial, const struct tensor *tensor)
{
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        const double value = real_at(tensor, i);
        if (trial->index % 2 && fabs(value) >= 0x1.ffp127)
            set_real(tensor, i, value * INFINITY);
        else
            move_element(trial, tensor, i, 0x1p-8 * fabs(value));
    }
}

static void run_rounding_node(const struct node_run *run, const struct tensor *bounds)
{
    struct trial *trial = run->interpreter->context;
    const struct node *node = run->node;
    const bool varies_cancellations = has_trait(node, CANCELS) && nrand48(trial->random) % 4 == 0;
    struct datum exact = varies_cancellations ? result_without_noise(run) : (struct datum){0};
    for (size_t k = 0; has_trait(node, CANCELS) && k < node->input_count; k++)
        if (is_term(run, k)) {
            const struct datum copy = copy_of(&run->inputs[k]);
            datum_release(NULL, &run->inputs[k]);
            run->inputs[k] = copy;
            add_noise(trial, &copy.tensor, 0);
            if (k < 2 && rounds_to_bfloat16(run))
                round_factor(trial, &copy.tensor);
        }
    overflow_inner_sums(run);
    REQUIRE_OK(interpret_node(run));
    vary_overflowed_norms(run);
    for (size_t k = 0; k < node->output_count; k++) {
        const struct tensor *result = &run->outputs[k].tensor;
        trial->work += tensor_count(result);
        if (holds_floats(&run->outputs[k]))
            add_noise(trial, result,
                      has_trait(node, ABSOLUTE) ? NOISE * fmax(ordinary_magnitude(result), 0.1) : UNDERFLOW_NOISE);
    }
    if (mixes_weights(node))
        add_mixing_noise(trial, &run->outputs[0].tensor, bounds);
    if (holds_floats(&exact))
        vary_cancellations(trial, &run->outputs[0].tensor, &exact.tensor);
    datum_release(NULL, &exact);
}

static restride_status run_with_noise(const struct node_run *run)
{
    if (!has_trait(run->node, ROUNDS) || run->inputs[0].tensor.type != RESTRIDE_FLOAT32)
        return interpret_node(run);
    REQUIRE(run->node->input_count <= MOST_OPERANDS && run->node->output_count <= MOST_OPERANDS);
    const bool is_whole = has_trait(run->node, KEEPS_WHOLE) && !rounds_to_bfloat16(run) && has_whole_terms(run);
    const bool needs_bounds = is_whole || mixes_weights(run->node) || has_outliers(run);
    struct datum bounds = needs_bounds ? result_of_finite_terms(run) : (struct datum){0};
    if (is_whole && largest_element(&bounds.tensor) < 0x1p24)
        REQUIRE_OK(interpret_node(run));
    else
        run_rounding_node(run, &bounds.tensor);
    multiply_padding(run);
    if (holds_floats(&bounds))
        vary_overflows(run, &bounds.tensor);
    datum_release(NULL, &bounds);
    return RESTRIDE_OK;
}

static void run_trial(struct rounding *rounding)
{
    const struct graph *graph = rounding->graph;
    struct trial trial = {(size_t)rounding->trial_count,
                          {1, (unsigned short)(40503 * rounding->trial_count), 3},
                          rounding->is_through_ir,
                          rounding->is_lowered};
    struct interpreter interpreter = {.run_node = run_with_noise, .context = &trial};
    struct datum *operands = memory_zeroed(graph->inputs.count + graph->outputs.count, sizeof *operands);
    REQUIRE(operands);
    struct datum *results = operands + graph->inputs.count;
    for (size_t i = 0; i < graph->inputs.count; i++)
        operands[i].tensor = rounding->inputs[i];
    REQUIRE_OK(interpret_graph(&interpreter, graph, operands, results));
    for (size_t k = 0; k < graph->outputs.count; k++) {
        const struct tensor *expected = &rounding->expected[k];
        double *reaches = rounding->reaches[k];
        for (int64_t i = 0, count = tensor_count(expected); i < count; i++)
            reaches[i] = fmax(reaches[i], distance_between(real_at(&results[k].tensor, i), real_at(expected, i)));
    }
    datums_release(NULL, results, graph->outputs.count);
    memory_free(operands);
    rounding->trial_count++;
    rounding->work += trial.work;
}

static void allocate_reaches(struct rounding *rounding)
{
    const size_t count = rounding->graph->outputs.count;
    rounding->reaches = arena_array(&rounding->arena, count, sizeof *rounding->reaches);
    REQUIRE(rounding->reaches);
    for (size_t k = 0; k < count; k++) {
        rounding->reaches[k] =
            arena_array(&rounding->arena, (size_t)tensor_count(&rounding->expected[k]) + 1, sizeof(double));
        REQUIRE(rounding->reaches[k]);
    }
}

static bool has_trials_left(const struct rounding *rounding)
{
    return rounding->trial_count < (rounding->work < ENOUGH_WORK ? MOST_TRIALS : ENOUGH_TRIALS);
}

bool rounding_explains(struct rounding *rounding, size_t output, int64_t element, double error)
{
    if (!rounding->reaches)
        allocate_reaches(rounding);
    const double *reach = &rounding->reaches[output][element];
    while (error > ERROR_PER_REACH * *reach && has_trials_left(rounding))
        run_trial(rounding);
    return error <= ERROR_PER_REACH * *reach;
}

void rounding_free(struct rounding *rounding)
{
    arena_free(&rounding->arena);
}
