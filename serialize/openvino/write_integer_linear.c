/* MatMulInteger and ConvInteger. OpenVINO sums in float32 whatever the type, which is exact up to 2^24. Factors whose
 * sums could pass that are cut into digits, and the digits' products are added up in int32. */
#include "serialize/openvino/write_ops.h"

#include "base/sizes.h"
#include "ir/semantics/quantization.h"
#include "ir/tensor/shape.h"

enum { A, B, FIRST_ZERO, FACTORS = 2 };
enum { BYTE_BITS = 8, MOST_EXACT_SUM = 1 << 24 };

/* An unknown number of terms is taken to be this, which is twice as many as can overflow int32. */
enum { MOST_UNKNOWN_TERMS = 1 << 16 };

static bool is_convolution(const struct node *node)
{
    return node->op == OP_CONV_INTEGER;
}

static int64_t term_count(const struct node *node)
{
    const restride_shape *a = &node->inputs[A]->tensor.shape, *b = &node->inputs[B]->tensor.shape;
    if (is_convolution(node))
        return shape_is_static(b) ? shape_product(b, 1, b->rank) : MOST_UNKNOWN_TERMS;
    const int64_t terms =
        max_i64(a->rank > 0 ? a->dims[a->rank - 1] : -1, b->rank > 0 ? b->dims[max_i64(b->rank - 2, 0)] : -1);
    return terms < 0 ? MOST_UNKNOWN_TERMS : terms;
}

/* How far an element of a factor can be from its zero point. */
static double largest_distance(const struct node *node, size_t factor)
{
    const restride_type type = node->inputs[factor]->tensor.type;
    const struct value *given = node_input(node, FIRST_ZERO + factor);
    double zero = 0;
    if (given && !read_known_scalar(given, &zero))
        return UINT8_MAX;
    return fmax(zero - quantized_min(type), quantized_max(type) - zero);
}

/* For constant weights, the largest sum of those distances among the weights of one output. */
static restride_status measure_weights(struct net *net, const struct node *node, double *largest)
{
    const struct value *weights = node->inputs[B];
    struct value *zero = node_input(node, FIRST_ZERO + B);
    const restride_shape *shape = &weights->tensor.shape;
    const int64_t count = shape_count(shape), terms = term_count(node);
    const int64_t outputs = is_convolution(node) ? shape->dims[0] : shape->dims[1];
    double *sums;
    TRY_NEW(sums, &net->exporter.arena, (size_t)outputs);
    if (zero)
        TRY(value_load(zero));
    const int64_t zeros = zero ? shape_count(&zero->tensor.shape) : 0;
    uint8_t piece[4096];
    *largest = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t within = i % (int64_t)sizeof piece, output = is_convolution(node) ? i / terms : i % outputs;
        if (!within)
            TRY(constant_read(weights->constant, (size_t)i, (size_t)min_i64(count - i, sizeof piece), piece));
        const double centre = zeros ? element_get_double(zero->tensor.type, zero->tensor.data, output % zeros) : 0;
        sums[output] += fabs(element_get_double(weights->tensor.type, piece, within) - centre);
        *largest = fmax(*largest, sums[output]);
    }
    return RESTRIDE_OK;
}

static bool can_measure_weights(const struct node *node)
{
    const struct value *zero = node_input(node, FIRST_ZERO + B);
    return node->inputs[B]->constant && is_checked(node) && (is_convolution(node) || rank_of(node->inputs[B]) == 2) &&
           (!zero || (zero->constant && rank_of(zero) <= 1));
}

static const struct node *only_consumer(const struct value *value)
{
    return value->use_count == 1 && !value->output_count ? value->uses->node : NULL;
}

/* Dynamic quantisation makes floats of the sums at once, and they then lose no more than those of any float MatMul. */
static bool is_only_scaled(const struct node *node)
{
    const struct node *cast = only_consumer(node->outputs[0]);
    const struct node *scaling = cast && cast->op == OP_CAST ? only_consumer(cast->outputs[0]) : NULL;
    if (!scaling || scaling->op != OP_MUL || cast->outputs[0]->tensor.type != RESTRIDE_FLOAT32)
        return false;
    FOR_EACH_USE (use, scaling->outputs[0])
        if (use->node->op == OP_QUANTIZE || use->node->op == OP_ROUND)
            return false;
    return true;
}

/* Finds the widest digits whose sums are exact. One of n bits is at most 2^n from 0. */
static bool choose_digits(struct net *net, const struct node *node, int bits[FACTORS])
{
    static const int widths[][FACTORS] = {{8, 8}, {4, 8}, {2, 8}, {4, 4}, {2, 4}, {2, 2}, {1, 2}, {1, 1}};
    const double terms = (double)term_count(node), whole_a = largest_distance(node, A);
    double whole_b = terms * largest_distance(node, B);
    bits[A] = bits[B] = BYTE_BITS;
    if (whole_a * whole_b <= MOST_EXACT_SUM || is_only_scaled(node))
        return true;
    if (can_measure_weights(node) && !exporter_check(&net->exporter, measure_weights(net, node, &whole_b)))
        return true;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        bits[A] = widths[i][A];
        bits[B] = widths[i][B];
        const double a = bits[A] == BYTE_BITS ? whole_a : ldexp(1, bits[A]);
        if (a * (bits[B] == BYTE_BITS ? whole_b : ldexp(terms, bits[B])) <= MOST_EXACT_SUM)
            return true;
    }
    return false;
}

/* A factor less its zero point. */
static struct port *centred(struct net *net, const struct node *node, size_t factor, restride_type type)
{
    const int later_axes = is_convolution(node) ? rank_of(node->inputs[B]) - 1 : factor == A;
    struct port *x = net_convert(net, net_operand(net, factor), type);
    struct value *zero = node_input(node, FIRST_ZERO + factor);
    if (zero && !has_one_element(zero) && later_axes && (rank_of(zero) < 0 || later_axes < 0))
        return net_refuse(net, "the rank of its input is not known");
    return zero ? layer_binary(net, "Subtract", x, net_convert(net, layer_along_axis(net, zero, later_axes), type)) : x;
}

/* From the lowest. The highest has the sign. */
static void cut_into_digits(struct net *net, struct port *x, int bits, struct port **digits)
{
    for (int place = bits; place < BYTE_BITS; place += bits) {
        struct port *shifted = layer_binary(net, "Multiply", x, net_scalar(net, x->type, ldexp(1, -bits)));
        struct port *higher = LAYER(net, "Floor", 1, NULL, shifted);
        *digits++ = layer_binary(net, "Subtract", x,
                                 layer_binary(net, "Multiply", higher, net_scalar(net, x->type, ldexp(1, bits))));
        x = higher;
    }
    *digits = x;
}

/* Conv's writer finds the factors where it looks for the node's own. */
static struct port *convolved(struct net *net, const struct node *node, struct port *const ports[FACTORS])
{
    struct value factors[FACTORS];
    struct port *own[FACTORS];
    for (size_t i = 0; i < FACTORS; i++) {
        own[i] = net_operand(net, i);
        factors[i] = *node->inputs[i];
        factors[i].constant = NULL;
    }
    if (factors[A].id == factors[B].id)
        return net_refuse(net, "its input is also its weights");
    struct node conv = *node;
    conv.op = OP_CONV;
    conv.inputs = (struct value *[]){&factors[A], &factors[B]};
    conv.input_count = FACTORS;
    for (size_t i = 0; i < FACTORS; i++)
        net->ports[factors[i].id] = ports[i];
    net->node = &conv;
    const struct op_writer *writer = &openvino_window_writers[OP_CONV];
    struct port *sums = writer->write(net, &conv, writer->kind);
    net->node = node;
    for (size_t i = 0; i < FACTORS; i++)
        net->ports[factors[i].id] = own[i];
    return LAYER(net, "Round", 5, "mode=\"half_to_even\"", sums);
}

static struct port *sums_of(struct net *net, const struct node *node, struct layer_kind kind, struct port *a,
                            struct port *b)
{
    struct port *sums = is_convolution(node) ? convolved(net, node, (struct port *[]){a, b})
                                             : LAYER(net, kind.type, kind.opset, kind.data, a, b);
    return layer_convert(net, with_shape(sums, &node->outputs[0]->tensor.shape), RESTRIDE_INT32);
}

struct port *write_integer_linear(struct net *net, const struct node *node, struct layer_kind kind)
{
    int bits[FACTORS];
    if (!choose_digits(net, node, bits))
        return net_refuse(net, "its sums have too many terms to be exact in float32");
    const bool is_wide_matmul = !is_convolution(node) && bits[A] == BYTE_BITS;
    struct port *digits[FACTORS][BYTE_BITS] = {0};
    for (size_t i = 0; i < FACTORS; i++)
        cut_into_digits(net, centred(net, node, i, is_wide_matmul ? RESTRIDE_INT32 : RESTRIDE_FLOAT32), bits[i],
                        digits[i]);
    struct port *total = NULL;
    for (int a = 0; a < BYTE_BITS / bits[A]; a++)
        for (int b = 0; b < BYTE_BITS / bits[B]; b++) {
            struct port *sums = sums_of(net, node, kind, digits[A][a], digits[B][b]);
            const double worth = ldexp(1, a * bits[A] + b * bits[B]);
            total = total ? layer_binary(net, "Add", total,
                                         layer_binary(net, "Multiply", sums, net_scalar(net, sums->type, worth)))
                          : sums;
        }
    return total;
}
