/* FakeQuantize. Weights that pass through Convert, Subtract and Multiply need nothing here: the passes know that form.
 */
#include "frontend/openvino/importer.h"
#include "ir/ops/tensor.h"

#include <inttypes.h>
#include <math.h>

enum { X, INPUT_LOW, INPUT_HIGH, OUTPUT_LOW, OUTPUT_HIGH };

/* Whether the range has 0 on one of its levels, as nearly as float32 can say. */
static bool find_zero(double low, double high, int64_t levels, double *zero)
{
    const double tolerance = 1e-4, level = -low / (high - low) * (double)(levels - 1);
    *zero = nearbyint(level);
    return low < high && *zero >= 0 && *zero < (double)levels && fabs(*zero - level) < tolerance;
}

/* Whether one range serves the whole tensor, and has 0 on one of its 256 levels. */
static bool match_grid(struct ov_node *node, size_t first, double *scale, double *zero)
{
    double low;
    double high;
    for (size_t i = first; i < first + 2; i++)
        if (node->inputs[i]->tensor.shape.rank > node->inputs[X]->tensor.shape.rank)
            return false;
    if (!ov_is_scalar(node->inputs[first], &low) || !ov_is_scalar(node->inputs[first + 1], &high))
        return false;
    *scale = (high - low) / UINT8_MAX;
    return find_zero(low, high, UINT8_MAX + 1, zero);
}

/* Whether the ranges, which may be one for each channel, all have 0 on the same level. */
static bool match_grids(struct ov_node *node, size_t first, int64_t levels, double *zero)
{
    const struct tensor *low = &node->inputs[first]->tensor, *high = &node->inputs[first + 1]->tensor;
    for (size_t i = first; i < first + 2; i++)
        if (!node->inputs[i]->constant || !build_check(node->builder, value_load(node->inputs[i])))
            return false;
    if (!shape_equal(&low->shape, &high->shape) || !tensor_count(low))
        return false;
    for (int64_t i = 0; i < tensor_count(low); i++) {
        double own;
        if (!find_zero(real_at(low, i), real_at(high, i), levels, &own) || (i && own != *zero))
            return false;
        *zero = own;
    }
    return true;
}

static struct value *build_step(struct builder *builder, struct value *const *range, int64_t levels)
{
    return BUILD(builder, OP_DIV, BUILD(builder, OP_SUB, range[1], range[0]),
                 build_scalar(builder, RESTRIDE_FLOAT32, (double)(levels - 1)));
}

/* Ties go to an even level, and so with an odd zero point to an odd quotient. */
static struct value *build_quantized(struct builder *builder, struct value *x, double scale, double zero)
{
    return build_op(builder, &(struct node_spec){.op = OP_QUANTIZE,
                                                 SPEC_INPUTS(x, build_scalar(builder, RESTRIDE_FLOAT32, scale),
                                                             build_scalar(builder, RESTRIDE_UINT8, zero)),
                                                 SPEC_ATTRS(INT_ATTR("ties_to_odd", (int64_t)zero % 2))});
}

/* The bytes have one scale, between the factors of the channels. The passes move those into the layers around them. */
static struct value *build_on_channel_grids(struct builder *builder, struct value *const *in, int64_t levels,
                                            const double *zeros)
{
    struct value *x = levels <= UINT8_MAX ? BUILD(builder, OP_MIN, in[X], in[INPUT_HIGH]) : in[X];
    x = build_quantized(builder, BUILD(builder, OP_DIV, x, build_step(builder, in + INPUT_LOW, levels)), 1, zeros[0]);
    x = BUILD(builder, OP_SUB, build_cast(builder, x, RESTRIDE_FLOAT32),
              build_scalar(builder, RESTRIDE_FLOAT32, zeros[1]));
    return BUILD(builder, OP_MUL, x, build_step(builder, in + OUTPUT_LOW, levels));
}

static struct value *build_on_grids(struct builder *builder, struct value *x, const double *scales, const double *zeros)
{
    struct value *levels = build_quantized(builder, x, scales[0], zeros[0]);
    struct value *scale = build_scalar(builder, RESTRIDE_FLOAT32, scales[1]);
    return BUILD(builder, OP_DEQUANTIZE, levels, scale, build_scalar(builder, RESTRIDE_UINT8, zeros[1]));
}

static bool has_rising_range(const struct ov_node *node)
{
    const struct tensor *low = &node->inputs[INPUT_LOW]->tensor, *high = &node->inputs[INPUT_HIGH]->tensor;
    if (!low->data || !high->data || !shape_equal(&low->shape, &high->shape))
        return false;
    for (int64_t i = tensor_count(low); i-- > 0;)
        if (!(real_at(low, i) < real_at(high, i)))
            return false;
    return true;
}

static struct value *build_levels(struct builder *builder, struct value *const *in, struct value *x, int64_t levels)
{
    struct value *intervals = build_scalar_like(builder, x, (double)(levels - 1));
    struct value *offset = BUILD(builder, OP_SUB, x, in[INPUT_LOW]);
    struct value *share = BUILD(builder, OP_DIV, offset, BUILD(builder, OP_SUB, in[INPUT_HIGH], in[INPUT_LOW]));
    struct value *level = BUILD(builder, OP_ROUND, BUILD(builder, OP_MUL, share, intervals));
    struct value *step = BUILD(builder, OP_DIV, BUILD(builder, OP_SUB, in[OUTPUT_HIGH], in[OUTPUT_LOW]), intervals);
    return BUILD(builder, OP_ADD, BUILD(builder, OP_MUL, level, step), in[OUTPUT_LOW]);
}

/* The range may be empty, or run downwards. */
static struct value *build_with_any_range(struct builder *builder, struct value *const *in, int64_t levels)
{
    struct value *is_above = BUILD(builder, OP_GREATER, in[X], BUILD(builder, OP_MAX, in[INPUT_LOW], in[INPUT_HIGH]));
    struct value *unless_below =
        BUILD(builder, OP_WHERE, is_above, in[OUTPUT_HIGH], build_levels(builder, in, in[X], levels));
    struct value *is_below =
        BUILD(builder, OP_LESS_OR_EQUAL, in[X], BUILD(builder, OP_MIN, in[INPUT_LOW], in[INPUT_HIGH]));
    return BUILD(builder, OP_WHERE, is_below, in[OUTPUT_LOW], unless_below);
}

static restride_status import_fake_quantize(struct ov_node *node)
{
    struct builder *builder = node->builder;
    struct value *const *in = node->inputs;
    TRY(ov_require(node, "levels"));
    const int64_t levels = ov_int(node, "levels", 2);
    OV_CHOICE(node, "auto_broadcast", "numpy", "none", "explicit", "pdpd");
    TRY(builder->status);
    if (ov_int(node, "auto_broadcast.auto_broadcast_axis", -1) != -1)
        return UNSUPPORTED("auto_broadcast=\"pdpd\" with an axis is not supported");
    if (levels < 2)
        return INVALID_MODEL("levels is %" PRId64 ", but must be at least 2", levels);
    double scales[2];
    double zeros[2];
    if (levels == UINT8_MAX + 1 && in[X]->tensor.type == RESTRIDE_FLOAT32 &&
        match_grid(node, INPUT_LOW, &scales[0], &zeros[0]) && match_grid(node, OUTPUT_LOW, &scales[1], &zeros[1]))
        return ov_result(node, build_on_grids(builder, in[X], scales, zeros));
    if (levels >= INT8_MAX && levels <= UINT8_MAX + 1 && in[X]->tensor.type == RESTRIDE_FLOAT32 &&
        match_grids(node, INPUT_LOW, levels, &zeros[0]) && match_grids(node, OUTPUT_LOW, levels, &zeros[1]))
        return ov_result(node, build_on_channel_grids(builder, in, levels, zeros));
    if (!has_rising_range(node))
        return ov_result(node, build_with_any_range(builder, in, levels));
    /* This is one chain for the elementwise kernel. */
    struct value *clamped = BUILD(builder, OP_MIN, BUILD(builder, OP_MAX, in[X], in[INPUT_LOW]), in[INPUT_HIGH]);
    return ov_result(node, build_levels(builder, in, clamped, levels));
}

/* Rounds to a float8, and saturates, between a scaling and its inverse. */
static restride_status import_fake_convert(struct ov_node *node)
{
    struct builder *builder = node->builder;
    struct value *scale = node->inputs[1];
    struct value *shift = node->input_count > 2 ? node->inputs[2] : NULL;
    const bool is_e5m2 = OV_CHOICE(node, "destination_type", "f8e4m3", "f8e5m2");
    struct value *x = BUILD(builder, OP_MUL, node->inputs[X], scale);
    x = shift ? BUILD(builder, OP_SUB, x, shift) : x;
    x = build_cast(builder, x, is_e5m2 ? RESTRIDE_FLOAT8E5M2 : RESTRIDE_FLOAT8E4M3FN);
    x = build_cast(builder, x, node->inputs[X]->tensor.type);
    return ov_result(node, BUILD(builder, OP_DIV, shift ? BUILD(builder, OP_ADD, x, shift) : x, scale));
}

const struct ov_op ov_quantize_ops[] = {
    {"FakeConvert", import_fake_convert, 2, 3},
    {"FakeQuantize", import_fake_quantize, 5, 5},
    {NULL},
};
