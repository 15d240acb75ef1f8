/* DFT. The last axis holds a real number, or a real and an imaginary part. */
#include "base/sizes.h"
#include "ir/ops/fft.h"
#include "ir/ops/rules.h"

enum { SIGNAL, LENGTH, AXIS };

static restride_status dft_types(const struct op_call *call)
{
    TRY(require_class(call, SIGNAL, FLOATS));
    return types_data_and_integers(call);
}

static bool gives_reals(const struct op_call *call)
{
    return attr_int(call->attrs, "inverse") && attr_int(call->attrs, "onesided");
}

static int64_t given_axis(const struct op_call *call)
{
    return call_input(call, AXIS) ? dim_at(call->inputs[AXIS], 0) : -2;
}

static int64_t transform_length(const struct op_call *call, int axis)
{
    const int64_t size = call->inputs[SIGNAL]->shape.dims[axis];
    if (call_input(call, LENGTH))
        return dim_at(call->inputs[LENGTH], 0);
    return gives_reals(call) ? dim_mul(call->dims, dim_sub(call->dims, size, 1), 2) : size;
}

static restride_status dft_shapes(const struct op_call *call)
{
    const restride_shape *signal = &call->inputs[SIGNAL]->shape;
    restride_shape *result = &call->outputs[0]->shape;
    TRY(require_rank(call->inputs[SIGNAL], 2, "the signal"));
    TRY(require_one_element(call, LENGTH, "dft_length"));
    TRY(require_one_element(call, AXIS, "the axis"));
    const int last = signal->rank - 1;
    if (dims_conflict(signal->dims[last], 1) && dims_conflict(signal->dims[last], 2))
        return INVALID_MODEL("the last axis of the signal %s must have 1 or 2", shape_text(signal).chars);
    TRY(set_unknown_dims(result, signal->rank));
    if (dim_is_integer(given_axis(call))) {
        int axis;
        TRY(resolve_axis(given_axis(call), signal->rank, &axis));
        if (axis == last)
            return INVALID_MODEL("the last axis holds the parts of a number, and cannot be transformed");
        const int64_t length = transform_length(call, axis);
        if (dim_is_integer(length) && length < 1)
            return INVALID_MODEL("the transform's length is %" PRId64 ", but must be at least 1", length);
        const bool halves = attr_int(call->attrs, "onesided") && !gives_reals(call);
        *result = *signal;
        result->dims[axis] = halves ? dim_add(call->dims, dim_floor_div(call->dims, length, 2), 1) : length;
    }
    result->dims[last] = gives_reals(call) ? 1 : 2;
    return RESTRIDE_OK;
}

/* The inverse is the conjugate of the transform of the conjugates, so `sign` is -1 for it. */
static void load_lane(const struct op_call *call, struct fft *fft, struct run lane, int64_t size, double sign)
{
    const restride_shape *shape = &lane.tensor->shape;
    const bool is_complex = shape->dims[shape->rank - 1] == 2;
    const bool mirrors = gives_reals(call);
    const int64_t count = min_i64(size, mirrors ? fft->length / 2 + 1 : fft->length);
    for (int64_t i = 0; i < count; i++) {
        const int64_t place = lane.first + i * lane.step;
        fft->signal[i].re = real_at(lane.tensor, place);
        fft->signal[i].im = is_complex ? sign * real_at(lane.tensor, place + 1) : 0;
    }
    for (int64_t i = count; i < fft->length; i++)
        fft->signal[i] = (struct complex_number){0};
    for (int64_t i = 1; mirrors && i < count; i++)
        fft->signal[fft->length - i] = (struct complex_number){fft->signal[i].re, -fft->signal[i].im};
}

static void transform_lanes(const struct op_call *call, struct fft *fft, int axis)
{
    const struct tensor *x = call->inputs[SIGNAL];
    const struct tensor *y = call->outputs[0];
    const struct lanes from = lanes_along(&x->shape, axis);
    const struct lanes to = lanes_along(&y->shape, axis);
    const int64_t from_parts = x->shape.dims[x->shape.rank - 1];
    const int64_t to_parts = y->shape.dims[y->shape.rank - 1];
    const double sign = attr_int(call->attrs, "inverse") ? -1 : 1;
    const double scale = sign < 0 ? 1 / (double)fft->length : 1;
    for (int64_t outer = 0; outer < to.outer; outer++)
        for (int64_t inner = 0; inner < to.inner / to_parts; inner++) {
            const struct run lane = {x, outer * from.size * from.inner + inner * from_parts, from.inner};
            load_lane(call, fft, lane, from.size, sign);
            fft_run(fft);
            for (int64_t i = 0; i < to.size; i++) {
                const int64_t place = (outer * to.size + i) * to.inner + inner * to_parts;
                set_real(y, place, scale * fft->signal[i].re);
                if (to_parts == 2)
                    set_real(y, place + 1, sign * scale * fft->signal[i].im);
            }
        }
}

static restride_status dft_reference(const struct op_call *call)
{
    int axis;
    TRY(resolve_axis(given_axis(call), call->inputs[SIGNAL]->shape.rank, &axis));
    struct fft fft;
    const restride_status status = fft_create(transform_length(call, axis), &fft);
    if (status == RESTRIDE_OK)
        transform_lanes(call, &fft, axis);
    fft_free(&fft);
    return status;
}

static const struct attr_schema dft_attrs[] = {INT_SCHEMA("inverse", 0), INT_SCHEMA("onesided", 0)};

const struct op_def dft_op = {"DFT", ARITY(1, 3), .shape_inputs = INPUT_BIT(LENGTH) | INPUT_BIT(AXIS), ATTRS(dft_attrs),
                              RULES(dft_types, dft_shapes, dft_reference, n_log_n_work)};
