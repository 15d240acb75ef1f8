/* GELU, Swish, HardSwish and HardSigmoid in the forms that exporters spell them out in. Each is a number times x times
 * a gate, whose argument is a polynomial in x. Matching products and polynomials as a whole covers every order. */
#include "passes/model/match.h"
#include "passes/model/passes.h"

#include <math.h>

enum { TERMS = 4, MOST_DEPTH = 6 };

/* terms[i] is the coefficient of x^i. */
struct polynomial {
    double terms[TERMS];
};

/* Exporters round their constants, some to six digits. */
static bool is_near(double found, double expected)
{
    return fabs(found - expected) <= 5e-6 * fabs(expected);
}

static bool multiply(const struct polynomial *a, const struct polynomial *b, struct polynomial *product)
{
    struct polynomial result = {0};
    for (int i = 0; i < TERMS; i++)
        for (int k = 0; k < TERMS; k++) {
            const double term = a->terms[i] * b->terms[k];
            if (i + k < TERMS)
                result.terms[i + k] += term;
            else if (term != 0)
                return false;
        }
    *product = result;
    return true;
}

static bool combine(const struct node *node, const struct polynomial *a, const struct polynomial *b,
                    struct polynomial *result)
{
    double scalar;
    switch (node->op) {
    case OP_ADD:
        for (int i = 0; i < TERMS; i++)
            result->terms[i] = a->terms[i] + b->terms[i];
        return true;
    case OP_MUL:
        return multiply(a, b, result);
    case OP_DIV:
        return match_scalar(node->inputs[1], &scalar) && multiply(a, &(struct polynomial){{1 / scalar}}, result);
    default:
        return match_scalar(node->inputs[1], &scalar) && (scalar == 2 || scalar == 3) && multiply(a, a, result) &&
               (scalar == 2 || multiply(a, result, result));
    }
}

/* Constants must be positive, so that no terms cancel. */
// NOLINTNEXTLINE(misc-no-recursion): MOST_DEPTH bounds it.
static bool match_polynomial(const struct value *value, const struct value *x, int depth, struct polynomial *result)
{
    *result = (struct polynomial){{0, value == x}};
    if (value == x)
        return true;
    if (match_scalar(value, &result->terms[0]))
        return result->terms[0] > 0 && isfinite(result->terms[0]);
    const struct node *node = value->producer;
    if (!node || !is_private(value) || depth == MOST_DEPTH ||
        (node->op != OP_ADD && node->op != OP_MUL && node->op != OP_DIV && node->op != OP_POW))
        return false;
    struct polynomial a;
    struct polynomial b;
    return match_polynomial(node->inputs[0], x, depth + 1, &a) && match_polynomial(node->inputs[1], x, depth + 1, &b) &&
           combine(node, &a, &b, result);
}

/* Whether `function`, which may be NULL, is applied to that polynomial in x. */
static bool has_argument(const struct node *function, const struct value *x, struct polynomial expected)
{
    struct polynomial found;
    if (!function || !match_polynomial(function->inputs[0], x, 0, &found))
        return false;
    for (int i = 0; i < TERMS; i++)
        if (!is_near(found.terms[i], expected.terms[i]))
            return false;
    return true;
}

struct product {
    double coefficient;
    size_t count;
    struct value *factors[2];
};

// NOLINTNEXTLINE(misc-no-recursion): MOST_DEPTH bounds it.
static bool add_factors(const struct node *node, int depth, struct product *product)
{
    for (size_t side = 0; side < 2; side++) {
        struct value *operand = node->inputs[side];
        const struct node *inner = is_private(operand) && depth < MOST_DEPTH ? operand->producer : NULL;
        const bool divides = node->op == OP_DIV && side == 1;
        double scalar;
        if (match_scalar(operand, &scalar) && scalar > 0) {
            product->coefficient *= divides ? 1 / scalar : scalar;
        } else if (inner && !divides && (inner->op == OP_MUL || inner->op == OP_DIV)) {
            if (!add_factors(inner, depth + 1, product))
                return false;
        } else if (divides || product->count == COUNT_OF(product->factors)) {
            return false;
        } else {
            product->factors[product->count++] = operand;
        }
    }
    return true;
}

/* For a private 1 + op(...), that node. */
static struct node *match_one_plus(const struct value *value, enum op op)
{
    double scalar;
    const struct value *term = operand_beside_scalar(private_producer_if(value, OP_ADD), &scalar);
    return term && scalar == 1 ? private_producer_if(term, op) : NULL;
}

/* For a private Clip(x + 3, 0, 6), the x. */
static struct value *match_shifted_relu6(const struct value *value)
{
    const struct node *clip = private_producer_if(value, OP_CLIP);
    if (!clip || !is_scalar_equal_to(node_input(clip, 1), 0) || !is_scalar_equal_to(node_input(clip, 2), 6))
        return NULL;
    double shift;
    struct value *x = operand_beside_scalar(private_producer_if(clip->inputs[0], OP_ADD), &shift);
    return x && shift == 3 ? x : NULL;
}

static bool is_hard_swish_gate(const struct value *gate, const struct value *x, double coefficient)
{
    const struct node *hard = private_producer_if(gate, OP_HARD_SIGMOID);
    if (!hard)
        return match_shifted_relu6(gate) == x && is_near(coefficient, 1.0 / 6);
    return hard->inputs[0] == x && is_near(coefficient, 1) && is_near(attr_float(hard->attrs, "alpha"), 1.0 / 6) &&
           attr_float(hard->attrs, "beta") == 0.5F;
}

static bool is_swish_gate(const struct value *gate, const struct value *x, double coefficient, float *alpha)
{
    const struct node *sigmoid = private_producer_if(gate, OP_SIGMOID);
    struct polynomial argument;
    if (!sigmoid || !is_near(coefficient, 1) || !match_polynomial(sigmoid->inputs[0], x, 0, &argument))
        return false;
    *alpha = (float)argument.terms[1];
    return isnormal(*alpha) && argument.terms[0] == 0 && argument.terms[2] == 0 && argument.terms[3] == 0;
}

/* Gelu's "approximate", or NULL. */
static const char *gelu_gate_kind(const struct value *gate, const struct value *x, double coefficient)
{
    const double slope = sqrt(2 / M_PI);
    if (!is_near(coefficient, 0.5))
        return NULL;
    if (has_argument(match_one_plus(gate, OP_ERF), x, (struct polynomial){{0, M_SQRT1_2}}))
        return "none";
    if (has_argument(match_one_plus(gate, OP_TANH), x, (struct polynomial){{0, slope, 0, slope * 0.044715}}))
        return "tanh";
    return NULL;
}

static restride_status recognize_gated(struct rewriter *rewriter, struct node *node, struct value *x,
                                       const struct value *gate, double coefficient)
{
    if (!same_shape(x, node->outputs[0]))
        return RESTRIDE_OK;
    if (is_hard_swish_gate(gate, x, coefficient))
        return replace_node(rewriter, node, (struct node_spec){.op = OP_HARD_SWISH, SPEC_INPUTS(x)});
    float alpha;
    if (is_swish_gate(gate, x, coefficient, &alpha))
        return replace_node(rewriter, node,
                            (struct node_spec){.op = OP_SWISH, SPEC_INPUTS(x), SPEC_ATTRS(FLOAT_ATTR("alpha", alpha))});
    const char *kind = gelu_gate_kind(gate, x, coefficient);
    if (!kind)
        return RESTRIDE_OK;
    return replace_node(rewriter, node,
                        (struct node_spec){.op = OP_GELU, SPEC_INPUTS(x), SPEC_ATTRS(TEXT_ATTR("approximate", kind))});
}

static restride_status recognize_hard_sigmoid(struct rewriter *rewriter, struct node *node,
                                              const struct product *product)
{
    struct value *x = match_shifted_relu6(product->factors[0]);
    if (!same_shape(x, node->outputs[0]) || !is_near(product->coefficient, 1.0 / 6))
        return RESTRIDE_OK;
    const struct node_spec spec = {
        .op = OP_HARD_SIGMOID, SPEC_INPUTS(x), SPEC_ATTRS(FLOAT_ATTR("alpha", 1.0F / 6), FLOAT_ATTR("beta", 0.5F))};
    return replace_node(rewriter, node, spec);
}

/* Min(Max(x, low), high) */
static restride_status recognize_clip(struct rewriter *rewriter, struct node *minimum)
{
    double low;
    double high;
    struct value *x = operand_beside_scalar(private_producer_if(operand_beside_scalar(minimum, &high), OP_MAX), &low);
    if (!is_float32(x) || !same_shape(x, minimum->outputs[0]) || isnan(low) || isnan(high))
        return RESTRIDE_OK;
    struct value *lowest;
    struct value *highest;
    TRY(graph_add_scalar(rewriter->graph, RESTRIDE_FLOAT32, low, &lowest));
    TRY(graph_add_scalar(rewriter->graph, RESTRIDE_FLOAT32, high, &highest));
    return replace_node(rewriter, minimum, (struct node_spec){.op = OP_CLIP, SPEC_INPUTS(x, lowest, highest)});
}

static restride_status recognize_leaky_relu(struct rewriter *rewriter, struct node *prelu)
{
    double slope;
    if (!is_float32(prelu->inputs[0]) || !match_scalar(prelu->inputs[1], &slope))
        return RESTRIDE_OK;
    const struct node_spec spec = {
        .op = OP_LEAKY_RELU, SPEC_INPUTS(prelu->inputs[0]), SPEC_ATTRS(FLOAT_ATTR("alpha", (float)slope))};
    return replace_node(rewriter, prelu, spec);
}

static restride_status recognize(struct rewriter *rewriter, struct node *node)
{
    if (node->op == OP_MIN)
        return recognize_clip(rewriter, node);
    if (node->op == OP_PRELU)
        return recognize_leaky_relu(rewriter, node);
    struct product product = {.coefficient = 1};
    if ((node->op != OP_MUL && node->op != OP_DIV) || !is_float32(node->outputs[0]) || !add_factors(node, 0, &product))
        return RESTRIDE_OK;
    if (product.count < 2)
        return recognize_hard_sigmoid(rewriter, node, &product);
    for (size_t side = 0; side < 2 && !node->is_removed; side++)
        TRY(recognize_gated(rewriter, node, product.factors[side], product.factors[1 - side], product.coefficient));
    return RESTRIDE_OK;
}

restride_status recognize_activations(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, recognize);
}
