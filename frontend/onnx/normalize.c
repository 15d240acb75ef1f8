/* The normalisations and Softmax. */
#include "frontend/onnx/node.h"

#include "ir/tensor/element.h"

#include <inttypes.h>

enum { SINGLE_AXIS_SOFTMAX_OPSET = 13, PER_CHANNEL_GROUP_NORM_OPSET = 21 };

static const float default_epsilon = 1e-5F;

static struct value *root_with_epsilon(struct builder *builder, struct value *variance, float epsilon)
{
    return BUILD(builder, OP_SQRT, BUILD(builder, OP_ADD, variance, build_scalar_like(builder, variance, epsilon)));
}

static struct value *mean_square(struct builder *builder, struct value *x, struct value *axes)
{
    return build_reduction(builder, OP_REDUCE_MEAN, BUILD(builder, OP_MUL, x, x), axes);
}

static struct value *centred(struct builder *builder, struct value *x, struct value *axes)
{
    return BUILD(builder, OP_SUB, x, build_reduction(builder, OP_REDUCE_MEAN, x, axes));
}

/* A vector with an element for each channel, shaped to broadcast over a tensor of that rank. */
static struct value *along_channels(struct builder *builder, struct value *vector, int rank)
{
    return build_trailing_axes(builder, widened(builder, vector), rank - 2);
}

/* Gives each channel of each sample the mean `bias` and the deviation `scale`. */
static struct value *normalize_instances(struct builder *builder, struct value *x, struct value *scale,
                                         struct value *bias, float epsilon)
{
    struct value *axes = build_axes_from(builder, x, 2);
    struct value *differences = centred(builder, x, axes);
    struct value *deviation = root_with_epsilon(builder, mean_square(builder, differences, axes), epsilon);
    struct value *scaled = BUILD(builder, OP_MUL, differences, BUILD(builder, OP_DIV, scale, deviation));
    return bias ? BUILD(builder, OP_ADD, scaled, bias) : scaled;
}

static restride_status import_instance_norm(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    int rank;
    TRY(known_rank(node->inputs[0], &rank));
    const float epsilon = take_float(node, "epsilon", default_epsilon);
    struct value *x = widened(builder, node->inputs[0]);
    struct value *scale = along_channels(builder, node->inputs[1], rank);
    struct value *bias = along_channels(builder, node->inputs[2], rank);
    return set_narrowed_result(node, normalize_instances(builder, x, scale, bias, epsilon));
}

static restride_status import_group_norm(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    int rank;
    TRY(known_rank(node->inputs[0], &rank));
    const float epsilon = take_float(node, "epsilon", default_epsilon);
    const int64_t groups = take_int(node, "num_groups", 0);
    TRY(builder->status);
    const int64_t channels = node->inputs[0]->tensor.shape.dims[1];
    if (rank < 2 || groups < 1 || (dim_is_integer(channels) && channels % groups != 0))
        return INVALID_MODEL("num_groups is %" PRId64 ", but must divide the number of channels", groups);

    struct value *x = widened(builder, node->inputs[0]);
    struct value *shape = BUILD(builder, OP_SHAPE, x);
    struct value *grouped = BUILD(builder, OP_RESHAPE, x, build_ints(builder, (int64_t[]){0, groups, -1}, 3));
    const bool is_per_channel = node->importer->opset >= PER_CHANNEL_GROUP_NORM_OPSET;
    struct value *scale = along_channels(builder, node->inputs[1], is_per_channel ? rank : 3);
    struct value *bias = along_channels(builder, node->inputs[2], is_per_channel ? rank : 3);
    if (!is_per_channel)
        return set_narrowed_result(
            node, build_reshape(builder, normalize_instances(builder, grouped, scale, bias, epsilon), shape));
    struct value *standard = normalize_instances(builder, grouped, build_scalar_like(builder, x, 1), NULL, epsilon);
    struct value *scaled = BUILD(builder, OP_MUL, build_reshape(builder, standard, shape), scale);
    return set_narrowed_result(node, BUILD(builder, OP_ADD, scaled, bias));
}

/* With spatial=0, the parameters have the shape of a whole sample. */
static restride_status import_elementwise_batch_norm(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct value *const *inputs = node->inputs;
    struct value *deviation = root_with_epsilon(builder, inputs[4], take_float(node, "epsilon", default_epsilon));
    struct value *factor = BUILD(builder, OP_DIV, inputs[1], deviation);
    struct value *scaled = BUILD(builder, OP_MUL, BUILD(builder, OP_SUB, inputs[0], inputs[3]), factor);
    return set_result(node, BUILD(builder, OP_ADD, scaled, inputs[2]));
}

/* Takes the statistics from the batch. Networks for inference do that too, to standardise their weights. */
static restride_status import_training_batch_norm(struct onnx_node *node)
{
    enum { SCALE = 1, BIAS, RUNNING_MEAN };
    struct builder *builder = node->builder;
    int rank;
    TRY(known_rank(node->inputs[0], &rank));
    if (rank < 2)
        return INVALID_MODEL("its input has no axis of channels");
    const float epsilon = take_float(node, "epsilon", default_epsilon);
    const float momentum = take_float(node, "momentum", 0.9F);
    struct value *x = widened(builder, node->inputs[0]);
    int64_t others[RESTRIDE_MAX_RANK] = {0};
    for (int axis = 2; axis < rank; axis++)
        others[axis - 1] = axis;
    struct value *axes = build_ints(builder, others, (size_t)rank - 1);
    struct value *mean = build_reduction(builder, OP_REDUCE_MEAN, x, axes);
    struct value *differences = BUILD(builder, OP_SUB, x, mean);
    struct value *variance = mean_square(builder, differences, axes);
    for (size_t i = 0; i < 2; i++) {
        if (!output_is_wanted(node, 1 + i))
            continue;
        struct value *running = node->inputs[RUNNING_MEAN + i];
        struct value *current = BUILD(builder, OP_SQUEEZE, i ? variance : mean, axes);
        current = build_cast(builder, build_scaled(builder, current, 1 - momentum), running->tensor.type);
        node->outputs[1 + i] = BUILD(builder, OP_ADD, build_scaled(builder, running, momentum), current);
    }
    struct value *factor = BUILD(builder, OP_DIV, along_channels(builder, node->inputs[SCALE], rank),
                                 root_with_epsilon(builder, variance, epsilon));
    return set_narrowed_result(node, BUILD(builder, OP_ADD, BUILD(builder, OP_MUL, differences, factor),
                                           along_channels(builder, node->inputs[BIAS], rank)));
}

static restride_status import_batch_norm(struct onnx_node *node)
{
    if (take_int(node, "training_mode", 0))
        return import_training_batch_norm(node);
    for (size_t i = 1; i < node->proto->n_outputs; i++)
        if (output_is_wanted(node, i))
            return UNSUPPORTED("training mode is supported only from opset 14; export the model for inference");
    if (!take_int(node, "spatial", 1) && node->inputs[1]->tensor.shape.rank > 1)
        return import_elementwise_batch_norm(node);
    return import_directly(node);
}

struct value *build_rms_norm(struct builder *builder, struct value *x, struct value *scale, int axis, float epsilon)
{
    x = widened(builder, x);
    if (!x)
        return NULL;
    const struct node_spec spec = {.op = OP_RMS_NORM,
                                   SPEC_INPUTS(x, build_cast(builder, scale, x->tensor.type)),
                                   SPEC_ATTRS(INT_ATTR("axis", axis), FLOAT_ATTR("epsilon", epsilon))};
    return build_cast(builder, build_op(builder, &spec), scale->tensor.type);
}

static restride_status import_rms_norm(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    int rank;
    int axis;
    TRY(known_rank(node->inputs[0], &rank));
    TRY(take_axis(node, -1, rank, &axis));
    const float epsilon = take_float(node, "epsilon", default_epsilon);
    if (output_is_wanted(node, 1))
        return UNSUPPORTED("the output inv_std_var is not supported");
    return set_result(node, build_rms_norm(builder, node->inputs[0], node->inputs[1], axis, epsilon));
}

static restride_status import_lp_norm(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    const int64_t p = take_int(node, "p", 2);
    const int64_t axis = take_int(node, "axis", -1);
    if (p != 1 && p != 2)
        return INVALID_MODEL("p is %" PRId64 ", but must be 1 or 2", p);
    struct value *x = widened(builder, node->inputs[0]);
    struct value *axes = build_ints(builder, &axis, 1);
    struct value *norm = p == 2 ? build_reduction(builder, OP_REDUCE_L2, x, axes)
                                : build_reduction(builder, OP_REDUCE_SUM, BUILD(builder, OP_ABS, x), axes);
    /* A vector of zeros stays as it is. */
    struct value *is_zero = BUILD(builder, OP_EQUAL, norm, build_scalar_like(builder, x, 0));
    struct value *divisor = BUILD(builder, OP_WHERE, is_zero, build_scalar_like(builder, x, 1), norm);
    return set_narrowed_result(node, BUILD(builder, OP_DIV, x, divisor));
}

static restride_status import_mean_variance_norm(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    static const int64_t all_but_channels[] = {0, 2, 3};
    restride_attr given = INTS_ATTR("axes", all_but_channels, COUNT_OF(all_but_channels));
    take_attr(node, "axes", RESTRIDE_ATTR_INTS, &given);
    struct value *axes = given.count ? build_attr_value(builder, &given) : build_axes_from(builder, node->inputs[0], 0);
    struct value *differences = centred(builder, widened(builder, node->inputs[0]), axes);
    struct value *deviation = BUILD(builder, OP_SQRT, mean_square(builder, differences, axes));
    struct value *epsilon = build_scalar_like(builder, deviation, take_float(node, "epsilon", 1e-9F));
    return set_narrowed_result(node, BUILD(builder, OP_DIV, differences, BUILD(builder, OP_ADD, deviation, epsilon)));
}

static bool only_ones_follow(const restride_shape *shape, int64_t axis)
{
    if (axis < -shape->rank || axis >= shape->rank)
        return false;
    for (int64_t later = (axis < 0 ? axis + shape->rank : axis) + 1; later < shape->rank; later++)
        if (shape->dims[later] != 1)
            return false;
    return true;
}

/* Before opset 13, it ran over all the axes from `axis` on, as one. */
static restride_status import_softmax(struct onnx_node *node)
{
    if (node->importer->opset >= SINGLE_AXIS_SOFTMAX_OPSET)
        return import_directly(node);
    struct builder *builder = node->builder;
    struct value *x = node->inputs[0];
    const restride_attr axis = INT_ATTR("axis", take_int(node, "axis", 1));
    if (axis.integer == -1 || only_ones_follow(&x->tensor.shape, axis.integer))
        return import_with_attrs(node, &axis, 1);
    struct value *rows = build_op(builder, &(struct node_spec){.op = OP_FLATTEN, SPEC_INPUTS(x), SPEC_ATTRS(axis)});
    struct value *result = BUILD(builder, node->row->op, rows);
    return set_result(node, build_reshape(builder, result, BUILD(builder, OP_SHAPE, x)));
}

const struct onnx_op onnx_normalize_ops[] = {
    {"BatchNormalization", import_batch_norm, OP_BATCH_NORM, 5, 5},
    {"InstanceNormalization", import_instance_norm, OP_ADD, 3, 3},
    {"GroupNormalization", import_group_norm, OP_ADD, 3, 3},
    {"RMSNormalization", import_rms_norm, OP_RMS_NORM, 2, 2},
    /* ONNX Runtime puts this one in the default domain. */
    {"SimplifiedLayerNormalization", import_rms_norm, OP_RMS_NORM, 2, 2},
    {"LpNormalization", import_lp_norm, OP_DIV, 1, 1},
    {"MeanVarianceNormalization", import_mean_variance_norm, OP_DIV, 1, 1},
    {"Softmax", import_softmax, OP_SOFTMAX, 1, 1},
    {"LogSoftmax", import_softmax, OP_LOG_SOFTMAX, 1, 1},
    {NULL},
};
