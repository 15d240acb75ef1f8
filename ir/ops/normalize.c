/* BatchNormalization, LayerNormalization, RMSNormalization, LRN and the softmaxes. */
#include "base/sizes.h"
#include "ir/ops/rules.h"
#include "ir/ops/walk.h"

static restride_status types_any_floats(const struct op_call *call)
{
    for (size_t i = 0; i < call->input_count; i++)
        TRY(require_class(call, i, FLOATS));
    call->outputs[0]->type = call->inputs[0]->type;
    return RESTRIDE_OK;
}

static restride_status batch_norm_shapes(const struct op_call *call)
{
    static const char *const roles[] = {"the input", "the scale", "the bias", "the mean", "the variance"};
    const restride_shape *input = &call->inputs[0]->shape;
    TRY(require_rank(call->inputs[0], 1, roles[0]));
    const restride_shape channels = {1, {input->rank > 1 ? input->dims[1] : 1}};
    for (size_t i = 1; i < COUNT_OF(roles); i++)
        if (shapes_conflict(&call->inputs[i]->shape, &channels))
            return INVALID_MODEL("%s has the shape %s, but the input's channels call for %s", roles[i],
                                 shape_text(&call->inputs[i]->shape).chars, shape_text(&channels).chars);
    return shape_of_first_input(call);
}

static restride_status batch_norm_reference(const struct op_call *call)
{
    const struct tensor *x = call->inputs[0];
    const struct lanes lanes = x->shape.rank > 1 ? lanes_along(&x->shape, 1) : (struct lanes){1, 1, tensor_count(x)};
    const double epsilon = attr_float(call->attrs, "epsilon");
    int64_t index = 0;
    for (int64_t image = 0; image < lanes.outer; image++)
        for (int64_t channel = 0; channel < lanes.size; channel++) {
            const double scale = real_at(call->inputs[1], channel) / sqrt(real_at(call->inputs[4], channel) + epsilon);
            const double bias = real_at(call->inputs[2], channel);
            const double mean = real_at(call->inputs[3], channel);
            for (int64_t i = 0; i < lanes.inner; i++, index++)
                set_real(call->outputs[0], index, (real_at(x, index) - mean) * scale + bias);
        }
    return RESTRIDE_OK;
}

static const struct attr_schema batch_norm_attrs[] = {FLOAT_SCHEMA("epsilon", 1e-5F)};

const struct op_def batch_norm_op = {"BatchNormalization", ARITY(5, 5), ATTRS(batch_norm_attrs),
                                     RULES(types_any_floats, batch_norm_shapes, batch_norm_reference, linear_work)};

static restride_status layer_norm_types(const struct op_call *call)
{
    const int64_t stash_type = attr_int(call->attrs, "stash_type");
    if (stash_type < 0 || stash_type > INT32_MAX || !type_is_float((restride_type)stash_type))
        return INVALID_MODEL("stash_type is %" PRId64 ", but must be a float type", stash_type);
    for (size_t i = 1; i < call->output_count; i++)
        if (call->outputs[i])
            call->outputs[i]->type = (restride_type)stash_type;
    return types_all_floats(call);
}

static restride_status layer_norm_shapes(const struct op_call *call)
{
    restride_shape shape = call->inputs[0]->shape;
    int first;
    TRY(resolve_axis_attr(call, shape.rank, &first));
    TRY(require_broadcasts_to(&call->inputs[1]->shape, &shape, "the scale"));
    if (call_input(call, 2))
        TRY(require_broadcasts_to(&call->inputs[2]->shape, &shape, "the bias"));
    for (int axis = first; axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    for (size_t i = 1; i < call->output_count; i++)
        if (call->outputs[i])
            call->outputs[i]->shape = shape;
    return shape_of_first_input(call);
}

struct moments {
    double mean, inverse_deviation;
};

static struct moments moments_of(const struct tensor *x, int64_t first, int64_t count, double epsilon, bool centres)
{
    double sum = 0;
    for (int64_t i = 0; centres && i < count; i++)
        sum += real_at(x, first + i);
    const double mean = sum / (double)count;
    double squares = 0;
    for (int64_t i = 0; i < count; i++) {
        const double distance = real_at(x, first + i) - mean;
        squares += distance * distance;
    }
    return (struct moments){mean, 1 / sqrt(squares / (double)count + epsilon)};
}

/* `firsts` has the offset of the layer in each input. */
static void normalize_layer(const struct op_call *call, struct walk *walk, const int64_t *firsts,
                            struct moments moments)
{
    const struct tensor *bias = call_input(call, 2);
    for (walk_restart(walk); walk->has_row; walk_next(walk))
        for (int64_t i = 0; i < walk->length; i++) {
            const int64_t index = firsts[0] + walk->position + i;
            const double normal = (real_at(call->inputs[0], index) - moments.mean) * moments.inverse_deviation;
            const double scaled = normal * real_at(call->inputs[1], firsts[1] + walk_offset(walk, 1, i));
            set_real(call->outputs[0], index,
                     bias ? scaled + real_at(bias, firsts[2] + walk_offset(walk, 2, i)) : scaled);
        }
}

static restride_status layer_norm_reference(const struct op_call *call)
{
    const struct tensor *x = call->inputs[0];
    const int axis = attr_axis(call->attrs, "axis", x->shape.rank);
    const int64_t size = shape_product(&x->shape, axis, x->shape.rank);
    const double epsilon = attr_float(call->attrs, "epsilon");
    struct walk_axis axes[RESTRIDE_MAX_RANK];
    broadcast_axes(&x->shape, call->inputs, call->input_count, axes);
    struct walk layers;
    struct walk within;
    walk_start(&within, axes + axis, x->shape.rank - axis);
    for (walk_start(&layers, axes, axis); layers.has_row; walk_next(&layers))
        for (int64_t i = 0; i < layers.length; i++) {
            const int64_t layer = layers.position + i;
            const int64_t firsts[] = {layer * size, walk_offset(&layers, 1, i), walk_offset(&layers, 2, i)};
            const struct moments moments = moments_of(x, firsts[0], size, epsilon, call->op == OP_LAYER_NORM);
            normalize_layer(call, &within, firsts, moments);
            for (size_t k = 1; k < call->output_count; k++)
                if (call->outputs[k])
                    set_real(call->outputs[k], layer, k == 1 ? moments.mean : moments.inverse_deviation);
        }
    return RESTRIDE_OK;
}

static const struct attr_schema layer_norm_attrs[] = {INT_SCHEMA("axis", -1), FLOAT_SCHEMA("epsilon", 1e-5F),
                                                      INT_SCHEMA("stash_type", RESTRIDE_FLOAT32)};

const struct op_def layer_norm_op = {"LayerNormalization",
                                     .min_inputs = 2,
                                     .max_inputs = 3,
                                     .min_outputs = 1,
                                     .max_outputs = 3,
                                     ATTRS(layer_norm_attrs),
                                     RULES(layer_norm_types, layer_norm_shapes, layer_norm_reference, linear_work)};

static const struct attr_schema rms_norm_attrs[] = {INT_SCHEMA("axis", -1), FLOAT_SCHEMA("epsilon", 1e-5F)};

const struct op_def rms_norm_op = {"RMSNormalization", ARITY(2, 2), ATTRS(rms_norm_attrs),
                                   RULES(types_all_floats, layer_norm_shapes, layer_norm_reference, linear_work)};

static restride_status lrn_shapes(const struct op_call *call)
{
    const int64_t size = attr_int(call->attrs, "size");
    if (size < 1 || size > INT32_MAX)
        return INVALID_MODEL("size is %" PRId64 ", but must be from 1 to %d", size, INT32_MAX);
    TRY(require_rank(call->inputs[0], 2, "the input"));
    return shape_of_first_input(call);
}

static double sum_of_squares(struct run run, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        const double x = real_at(run.tensor, run.first + i * run.step);
        sum += x * x;
    }
    return sum;
}

static restride_status lrn_reference(const struct op_call *call)
{
    const struct tensor *x = call->inputs[0];
    const struct lanes lanes = lanes_along(&x->shape, 1);
    const int64_t size = attr_int(call->attrs, "size");
    const double scale = attr_float(call->attrs, "alpha") / (double)size;
    const double beta = attr_float(call->attrs, "beta");
    const double bias = attr_float(call->attrs, "bias");
    int64_t index = 0;
    for (int64_t image = 0; image < lanes.outer; image++)
        for (int64_t channel = 0; channel < lanes.size; channel++) {
            TRY(check_cancelled(call->is_cancelled));
            const int64_t before = min_i64(channel, (size - 1) / 2);
            const int64_t count = before + min_i64(lanes.size - channel, size / 2 + 1);
            for (int64_t i = 0; i < lanes.inner; i++, index++) {
                const double sum = sum_of_squares((struct run){x, index - before * lanes.inner, lanes.inner}, count);
                set_real(call->outputs[0], index, real_at(x, index) / pow(bias + scale * sum, beta));
            }
        }
    return RESTRIDE_OK;
}

static const struct attr_schema lrn_attrs[] = {FLOAT_SCHEMA("alpha", 1e-4F), FLOAT_SCHEMA("beta", 0.75F),
                                               FLOAT_SCHEMA("bias", 1), REQUIRED_SCHEMA("size", RESTRIDE_ATTR_INT)};

const struct op_def lrn_op = {"LRN", ARITY(1, 1), ATTRS(lrn_attrs),
                              RULES(types_all_floats, lrn_shapes, lrn_reference, lrn_work)};

static restride_status softmax_shapes(const struct op_call *call)
{
    int axis;
    TRY(resolve_axis_attr(call, call->inputs[0]->shape.rank, &axis));
    return shape_of_first_input(call);
}

static void softmax_lane(struct run x, const struct tensor *y, int64_t count, bool takes_log, bool nan_to_zero)
{
    const int64_t end = x.first + count * x.step;
    double greatest = -INFINITY;
    for (int64_t i = x.first; i < end; i += x.step)
        greatest = fmax(greatest, real_at(x.tensor, i));
    /* One term is 1, which would swallow the others when they are tiny and so make its own logarithm 0. */
    double others = 0;
    bool has_met_greatest = false;
    for (int64_t i = x.first; i < end; i += x.step) {
        const double shifted = real_at(x.tensor, i) - greatest;
        if (shifted == 0 && !has_met_greatest)
            has_met_greatest = true;
        else
            others += exp(shifted);
    }
    const double sum = 1 + others;
    const double log_sum = log1p(others);
    for (int64_t i = x.first; i < end; i += x.step) {
        const double shifted = real_at(x.tensor, i) - greatest;
        const double result = takes_log ? shifted - log_sum : exp(shifted) / sum;
        set_real(y, i, nan_to_zero && isnan(result) ? 0 : result);
    }
}

static restride_status softmax_reference(const struct op_call *call)
{
    const struct tensor *x = call->inputs[0];
    const struct lanes lanes = lanes_along(&x->shape, attr_axis(call->attrs, "axis", x->shape.rank));
    for (int64_t outer = 0; outer < lanes.outer; outer++)
        for (int64_t inner = 0; inner < lanes.inner; inner++)
            softmax_lane((struct run){x, outer * lanes.size * lanes.inner + inner, lanes.inner}, call->outputs[0],
                         lanes.size, call->op == OP_LOG_SOFTMAX, attr_int_or(call->attrs, "nan_to_zero", 0));
    return RESTRIDE_OK;
}

static const struct attr_schema softmax_attrs[] = {INT_SCHEMA("axis", -1), INT_SCHEMA("nan_to_zero", 0)};
static const struct attr_schema log_softmax_attrs[] = {INT_SCHEMA("axis", -1)};

const struct op_def softmax_op = {"Softmax", TRAIT_NON_NEGATIVE, ARITY(1, 1), ATTRS(softmax_attrs),
                                  RULES(types_all_floats, softmax_shapes, softmax_reference, linear_work)};
const struct op_def log_softmax_op = {"LogSoftmax", ARITY(1, 1), ATTRS(log_softmax_attrs),
                                      RULES(types_all_floats, softmax_shapes, softmax_reference, linear_work)};
