/* DeformConv: for a few output positions at a time, it samples a column of the input for each and multiplies. */
#include "base/memory.h"
#include "base/sizes.h"
#include "ir/ops/window_rule.h"

enum { IMAGES, WEIGHTS, OFFSETS, BIAS, MASK };
enum { MOST_AXES = 3, TILE = 16 };

static restride_status require_divides(const struct op_call *call, const char *name, int64_t channels)
{
    const int64_t groups = attr_int(call->attrs, name);
    if (groups < 1 || groups > INT32_MAX || (dim_is_integer(channels) && channels % groups))
        return INVALID_MODEL("%s is %" PRId64 ", but must divide the number of channels", name, groups);
    return RESTRIDE_OK;
}

static restride_status deform_conv_shapes(const struct op_call *call)
{
    struct window_rule rule;
    TRY(window_rule_of(call, &rule));
    if (rule.spatial_rank > MOST_AXES)
        return UNSUPPORTED("more than %d spatial axes are not supported", MOST_AXES);
    restride_shape shape = call->inputs[IMAGES]->shape;
    const restride_shape *weights = &call->inputs[WEIGHTS]->shape;
    TRY(require_rank(call->inputs[WEIGHTS], shape.rank, "the weights"));
    TRY(require_divides(call, "group", shape.dims[1]));
    TRY(require_divides(call, "group", weights->dims[0]));
    TRY(require_divides(call, "offset_group", shape.dims[1]));
    const int64_t group_channels = dim_floor_div(call->dims, shape.dims[1], attr_int(call->attrs, "group"));
    restride_shape expected = {shape.rank, {weights->dims[0], group_channels}};
    for (int axis = 2; axis < shape.rank; axis++) {
        if (weights->dims[axis] == 0 || weights->dims[axis] > INT32_MAX)
            return INVALID_MODEL("the kernel of the weights %s is empty or too large", shape_text(weights).chars);
        expected.dims[axis] = attr_item_or(rule.kernel_shape, (size_t)axis - 2, weights->dims[axis]);
    }
    TRY(require_input_shape(call, WEIGHTS, &expected, "the tensor of weights"));
    TRY(require_input_shape(call, BIAS, &(restride_shape){1, {weights->dims[0]}}, "the bias"));
    call->outputs[0]->shape = shape;
    call->outputs[0]->shape.dims[1] = weights->dims[0];
    TRY(set_window_dims(call, &rule, &weights->dims[2]));
    shape = call->outputs[0]->shape;
    const int64_t taps = dims_product(call->dims, weights, 2, shape.rank);
    shape.dims[1] = dim_mul(call->dims, taps, attr_int(call->attrs, "offset_group"));
    TRY(require_input_shape(call, MASK, &shape, "the mask"));
    shape.dims[1] = dim_mul(call->dims, shape.dims[1], rule.spatial_rank);
    if (call->symbol_values && !dim_is_integer(shape.dims[1]))
        return INVALID_MODEL("the weights %s have too many taps", shape_text(weights).chars);
    return require_input_shape(call, OFFSETS, &shape, "the tensor of offsets");
}

struct deformation {
    const struct op_call *call;
    int axes;
    struct window_axis windows[MOST_AXES];
    int64_t channels, pixels, positions, taps, offset_groups;
    bool clamps;
    double *weights;
    double (*columns)[TILE]; /* by channel and tap */
};

/* The pixels that a point is mixed from. */
struct mixture {
    int count;
    int64_t pixels[1 << MOST_AXES];
    double weights[1 << MOST_AXES];
};

static void mix_along(struct mixture *mixture, double point, int64_t size, int64_t stride, bool clamps)
{
    const struct mixture before = *mixture;
    mixture->count = 0;
    if (!(point < (double)size && (clamps ? point >= 0 : point > -1)))
        return;
    const int64_t low = point < 0 ? -1 : (int64_t)point;
    for (int64_t side = low; side <= low + 1; side++) {
        const int64_t pixel = clamps ? min_i64(side, size - 1) : side;
        for (int i = 0; pixel >= 0 && pixel < size && i < before.count; i++) {
            mixture->pixels[mixture->count] = before.pixels[i] + pixel * stride;
            mixture->weights[mixture->count++] = before.weights[i] * (1 - fabs(point - (double)side));
        }
    }
}

/* `row` numbers the taps of all images and offset groups. */
static struct mixture mixture_at(const struct deformation *job, int64_t row, int64_t position)
{
    const struct tensor *mask = call_input(job->call, MASK);
    struct mixture mixture = {1, {0}, {mask ? real_at(mask, row * job->positions + position) : 1}};
    int64_t taps_left = row;
    int64_t positions_left = position;
    int64_t stride = 1;
    for (int axis = job->axes - 1; axis >= 0; axis--) {
        const struct window_axis *window = &job->windows[axis];
        const int64_t regular = positions_left % window->output * window->stride - window->pad_begin +
                                taps_left % window->kernel * window->dilation;
        const double offset = real_at(job->call->inputs[OFFSETS], (row * job->axes + axis) * job->positions + position);
        mix_along(&mixture, (double)regular + offset, window->input, stride, job->clamps);
        taps_left /= window->kernel;
        positions_left /= window->output;
        stride *= window->input;
    }
    return mixture;
}

static void sample_columns(const struct deformation *job, int64_t image, int64_t first, int64_t count)
{
    const struct tensor *images = job->call->inputs[IMAGES];
    const int64_t per_group = job->channels / job->offset_groups;
    for (int64_t group = 0; group < job->offset_groups; group++)
        for (int64_t tap = 0; tap < job->taps; tap++) {
            struct mixture mixtures[TILE];
            for (int64_t lane = 0; lane < count; lane++)
                mixtures[lane] = mixture_at(job, (image * job->offset_groups + group) * job->taps + tap, first + lane);
            for (int64_t channel = group * per_group; channel < (group + 1) * per_group; channel++)
                for (int64_t lane = 0; lane < count; lane++) {
                    const int64_t plane = (image * job->channels + channel) * job->pixels;
                    double sum = 0;
                    for (int i = 0; i < mixtures[lane].count; i++)
                        sum += mixtures[lane].weights[i] * real_at(images, plane + mixtures[lane].pixels[i]);
                    job->columns[channel * job->taps + tap][lane] = sum;
                }
        }
}

static void multiply_columns(const struct deformation *job, int64_t image, int64_t first, int64_t count)
{
    const struct tensor *bias = call_input(job->call, BIAS);
    const restride_shape *weights = &job->call->inputs[WEIGHTS]->shape;
    const int64_t filters = weights->dims[0];
    const int64_t depth = weights->dims[1] * job->taps;
    const int64_t per_group = filters / attr_int(job->call->attrs, "group");
    for (int64_t filter = 0; filter < filters; filter++) {
        double(*columns)[TILE] = job->columns + filter / per_group * depth;
        double sums[TILE] = {0};
        for (int64_t k = 0; k < depth; k++)
#pragma GCC unroll 16
            for (int lane = 0; lane < TILE; lane++)
                sums[lane] += job->weights[filter * depth + k] * columns[k][lane];
        for (int64_t lane = 0; lane < count; lane++)
            set_real(job->call->outputs[0], (image * filters + filter) * job->positions + first + lane,
                     sums[lane] + (bias ? real_at(bias, filter) : 0));
    }
}

static restride_status convolve(struct deformation *job)
{
    const struct tensor *weights = job->call->inputs[WEIGHTS];
    const int64_t weight_count = tensor_count(weights);
    TRY_ALLOC(job->weights = memory_zeroed((size_t)weight_count, sizeof *job->weights));
    TRY_ALLOC(job->columns = memory_zeroed((size_t)job->channels, (size_t)job->taps * sizeof *job->columns));
    accumulate_run(job->weights, 1, (struct run){weights, 0, 1}, weight_count, 1);
    for (int64_t image = 0; image < job->call->outputs[0]->shape.dims[0]; image++)
        for (int64_t first = 0; first < job->positions; first += TILE) {
            TRY(check_cancelled(job->call->is_cancelled));
            sample_columns(job, image, first, min_i64(TILE, job->positions - first));
            multiply_columns(job, image, first, min_i64(TILE, job->positions - first));
        }
    return RESTRIDE_OK;
}

static restride_status deform_conv_reference(const struct op_call *call)
{
    const restride_shape *images = &call->inputs[IMAGES]->shape;
    const restride_shape *weights = &call->inputs[WEIGHTS]->shape;
    const restride_shape *result = &call->outputs[0]->shape;
    struct deformation job = {.call = call,
                              .axes = images->rank - 2,
                              .channels = images->dims[1],
                              .pixels = shape_product(images, 2, images->rank),
                              .positions = shape_product(result, 2, images->rank),
                              .taps = shape_product(weights, 2, images->rank),
                              .offset_groups = attr_int(call->attrs, "offset_group"),
                              .clamps = attr_int(call->attrs, "clamps") != 0};
    for (int axis = 0; axis < job.axes; axis++)
        job.windows[axis] = window_axis_of(call->attrs, images, result, axis, weights->dims[2 + axis]);
    const restride_status status = convolve(&job);
    memory_free(job.weights);
    memory_free(job.columns);
    return status;
}

/* With "clamps", as in OpenVINO, points before the first pixel give 0, and those just past the last one repeat it. */
static const struct attr_schema deform_conv_attrs[] = {WINDOW_SCHEMAS, INTS_SCHEMA("kernel_shape"),
                                                       INT_SCHEMA("group", 1), INT_SCHEMA("offset_group", 1),
                                                       INT_SCHEMA("clamps", 0)};

const struct op_def deform_conv_op = {"DeformConv", ARITY(3, 5), ATTRS(deform_conv_attrs),
                                      RULES(types_all_floats, deform_conv_shapes, deform_conv_reference, conv_work)};
