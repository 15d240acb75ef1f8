#include "ir/work.h"

#include "ir/ops/tensor.h"
#include "ir/semantics/cell.h"
#include "ir/semantics/resize_coordinates.h"

static double count_of(const struct tensor *tensor)
{
    return tensor ? (double)tensor_count(tensor) : 0;
}

/* Axes count from the end when negative. One that is empty or missing counts as 1, so that it can divide. */
static double size_of(const struct tensor *tensor, int axis)
{
    const int rank = tensor->shape.rank;
    return axis >= -rank && axis < rank ? fmax(1, (double)tensor->shape.dims[axis < 0 ? axis + rank : axis]) : 1;
}

static double result_count(const struct op_call *call)
{
    return count_of(call->outputs[0]);
}

double linear_work(const struct op_call *call)
{
    (void)call;
    return 0;
}

double matmul_work(const struct op_call *call)
{
    return result_count(call) * size_of(call->inputs[0], -1);
}

double conv_work(const struct op_call *call)
{
    return result_count(call) * count_of(call->inputs[1]) / size_of(call->inputs[1], 0);
}

double conv_transpose_work(const struct op_call *call)
{
    return count_of(call->inputs[0]) * count_of(call->inputs[1]) / size_of(call->inputs[1], 0);
}

double pool_work(const struct op_call *call)
{
    const restride_attr *kernel = attr_named(call->attrs, "kernel_shape");
    double taps = 1;
    for (int axis = 2; axis < call->inputs[0]->shape.rank; axis++)
        taps *= fmin((double)attr_item_or(kernel, (size_t)axis - 2, INT64_MAX), size_of(call->inputs[0], axis));
    return result_count(call) * taps;
}

/* Any axis may be interpolated, also one that keeps its size. */
double resize_work(const struct op_call *call)
{
    const int64_t mode = attr_int(call->attrs, "mode");
    double taps = 1;
    for (int axis = 0; mode != RESIZE_NEAREST && axis < call->inputs[0]->shape.rank; axis++) {
        const double shrinking = size_of(call->inputs[0], axis) / size_of(call->outputs[0], axis);
        taps *= (mode == RESIZE_CUBIC ? 4 : 2) * (attr_int(call->attrs, "antialias") ? fmax(1, shrinking) : 1);
    }
    return result_count(call) * taps;
}

double lrn_work(const struct op_call *call)
{
    return result_count(call) * fmin((double)attr_int(call->attrs, "size"), size_of(call->inputs[0], 1));
}

double row_squared_work(const struct op_call *call)
{
    return fmax(count_of(call->inputs[0]), result_count(call)) * size_of(call->inputs[0], -1);
}

double n_log_n_work(const struct op_call *call)
{
    const double inputs = count_of(call->inputs[0]), results = result_count(call);
    return fmax(inputs, results) * log2(2 + inputs + results);
}

double pairwise_work(const struct op_call *call)
{
    return count_of(call->inputs[0]) * count_of(call->inputs[1]);
}

double region_work(const struct op_call *call)
{
    const struct tensor *images = call->inputs[0], *regions = call->inputs[1];
    return size_of(regions, 0) * count_of(images) / size_of(images, 0) +
           result_count(call) * pow((double)attr_int_or(call->attrs, "sampling_ratio", 0), 2);
}

double recurrent_work(const struct op_call *call)
{
    const struct tensor *x = call->inputs[0];
    return size_of(x, 0) * size_of(x, 1) * (count_of(call->inputs[1]) + count_of(call->inputs[CELL_R]));
}

double op_work(const struct op_call *call)
{
    double work = op_def(call->op)->work(call);
    for (size_t i = 0; !op_has(call->op, TRAIT_READS_SHAPES_ONLY) && i < call->input_count; i++)
        work += count_of(call->inputs[i]);
    for (size_t i = 0; i < call->output_count; i++)
        work += count_of(call->outputs[i]);
    return work;
}
