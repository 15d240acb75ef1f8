#include "ir/work.h"

#include "ir/base/cell.h"
#include "ir/base/resize_coordinates.h"
#include "ir/ops/tensor.h"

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

static double pool_taps(const struct op_call *call)
{
    const restride_attr *kernel = attr_named(call->attrs, "kernel_shape");
    double taps = 1;
    for (int axis = 2; axis < call->inputs[0]->shape.rank; axis++)
        taps *= fmin((double)attr_item_or(kernel, (size_t)axis - 2, INT64_MAX), size_of(call->inputs[0], axis));
    return taps;
}

/* Any axis may be interpolated, also one that keeps its size. */
static double resize_taps(const struct op_call *call)
{
    const int64_t mode = attr_int(call->attrs, "mode");
    double taps = 1;
    for (int axis = 0; mode != RESIZE_NEAREST && axis < call->inputs[0]->shape.rank; axis++) {
        const double shrinking = size_of(call->inputs[0], axis) / size_of(call->outputs[0], axis);
        taps *= (mode == RESIZE_CUBIC ? 4 : 2) * (attr_int(call->attrs, "antialias") ? fmax(1, shrinking) : 1);
    }
    return taps;
}

/* 0 for the many operators whose work follows from the sizes of their operands. */
static double inner_turns(const struct op_call *call)
{
    const struct tensor *input = call_input(call, 0), *weights = call_input(call, 1);
    const double results = count_of(call->outputs[0]);
    switch (call->op) {
    case OP_MATMUL:
    case OP_MATMUL_INTEGER:
    case OP_QUANTIZED_MATMUL:
    case OP_WEIGHT_ONLY_MATMUL:
        return results * size_of(input, -1);
    case OP_CONV:
    case OP_CONV_INTEGER:
    case OP_QUANTIZED_CONV:
    case OP_DEFORM_CONV:
        return results * count_of(weights) / size_of(weights, 0);
    case OP_CONV_TRANSPOSE:
        return count_of(input) * count_of(weights) / size_of(weights, 0);
    case OP_MAX_POOL:
    case OP_AVERAGE_POOL:
        return results * pool_taps(call);
    case OP_RESIZE:
        return results * resize_taps(call);
    case OP_LRN:
        return results * fmin((double)attr_int(call->attrs, "size"), size_of(input, 1));
    case OP_TF_IDF:
    case OP_DET:
    case OP_LINEAR_ATTENTION:
        return fmax(count_of(input), results) * size_of(input, -1);
    case OP_DFT:
    case OP_TOP_K:
        return fmax(count_of(input), results) * log2(2 + count_of(input) + results);
    case OP_ROI_ALIGN:
    case OP_MAX_ROI_POOL:
        return size_of(weights, 0) * count_of(input) / size_of(input, 0) +
               results * pow((double)attr_int(call->attrs, "sampling_ratio"), 2);
    case OP_RNN:
    case OP_GRU:
    case OP_LSTM:
        return size_of(input, 0) * size_of(input, 1) * (count_of(weights) + count_of(call->inputs[CELL_R]));
    default:
        return 0;
    }
}

double op_work(const struct op_call *call)
{
    double work = inner_turns(call);
    for (size_t i = 0; !op_has(call->op, TRAIT_READS_SHAPES_ONLY) && i < call->input_count; i++)
        work += count_of(call->inputs[i]);
    for (size_t i = 0; i < call->output_count; i++)
        work += count_of(call->outputs[i]);
    return work;
}
