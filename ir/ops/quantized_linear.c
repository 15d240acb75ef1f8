/* MatMul and Conv on quantised factors. The references run the plain operator in float64, where the sums are exact. */
#include "base/memory.h"
#include "base/sizes.h"
#include "ir/ops/epilogue.h"
#include "ir/ops/walk.h"
#include "ir/ops/window_rule.h"
#include "ir/semantics/quantization.h"

enum { A, B, BIAS, RESIDUAL, RESULT = 2 };

static bool is_conv(const struct op_call *call)
{
    return call->op == OP_CONV_INTEGER || call->op == OP_QUANTIZED_CONV;
}

static bool gives_integers(const struct op_call *call)
{
    return call->op == OP_CONV_INTEGER || call->op == OP_MATMUL_INTEGER;
}

static size_t zero_input(const struct op_call *call, size_t factor)
{
    if (gives_integers(call))
        return 2 + factor;
    return factor == A ? A_ZERO_INPUT : B_ZERO_INPUT;
}

static struct op_call plain_call(const struct op_call *call, size_t most_inputs)
{
    struct op_call plain = *call;
    plain.op = is_conv(call) ? OP_CONV : OP_MATMUL;
    plain.input_count = call->input_count < most_inputs ? call->input_count : most_inputs;
    return plain;
}

static restride_status require_float32(const struct op_call *call, unsigned inputs)
{
    for (size_t i = 0; i < call->input_count; i++)
        if (inputs & INPUT_BIT(i) && call->inputs[i] && call->inputs[i]->type != RESTRIDE_FLOAT32)
            return INVALID_MODEL("input %zu is %s, but must be float32", i, type_name(call->inputs[i]->type));
    call->outputs[0]->type = RESTRIDE_FLOAT32;
    return RESTRIDE_OK;
}

static restride_status linear_types(const struct op_call *call)
{
    for (size_t factor = A; factor <= B; factor++) {
        if (!type_is_byte(call->inputs[factor]->type))
            return INVALID_MODEL("input %zu is %s, but must be uint8 or int8", factor,
                                 type_name(call->inputs[factor]->type));
        TRY(require_same_type(call, zero_input(call, factor), factor));
    }
    call->outputs[0]->type = RESTRIDE_INT32;
    if (gives_integers(call))
        return RESTRIDE_OK;
    return require_float32(call,
                           INPUT_BIT(BIAS) | INPUT_BIT(RESIDUAL) | INPUT_BIT(A_SCALE_INPUT) | INPUT_BIT(B_SCALE_INPUT));
}

/* The axis of the weights along which the columns, or the output channels, lie; -1 for a vector. */
static int column_axis(const struct op_call *call)
{
    const int rank = call->inputs[B]->shape.rank;
    if (is_conv(call))
        return 0;
    return rank < 2 ? -1 : rank - 1 - (attr_int_or(call->attrs, "transpose_b", 0) != 0);
}

static int64_t column_count(const struct op_call *call)
{
    return column_axis(call) < 0 ? 1 : call->inputs[B]->shape.dims[column_axis(call)];
}

static restride_status require_one_or(const struct op_call *call, size_t index, int64_t wanted)
{
    const struct tensor *input = call_input(call, index);
    const int64_t count = input ? dims_product(call->dims, &input->shape, 0, input->shape.rank) : 1;
    if (dims_conflict(count, 1) && dims_conflict(count, wanted))
        return INVALID_MODEL("input %zu has %" PRId64 " elements, but must have 1 or %" PRId64, index, count, wanted);
    return RESTRIDE_OK;
}

/* The shape under which a zero point broadcasts over its factor. Only MatMulInteger's may vary from matrix to matrix.
 */
static restride_shape zero_shape(const struct op_call *call, size_t factor)
{
    const restride_shape *given = &call->inputs[zero_input(call, factor)]->shape;
    if (call->op == OP_MATMUL_INTEGER && given->rank > 1)
        return *given;
    restride_shape shape = call->inputs[factor]->shape;
    const int varying = factor == A ? shape.rank - 2 : column_axis(call);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == varying ? dims_product(call->dims, given, 0, given->rank) : 1;
    return shape;
}

static restride_status check_matmul_zero(const struct op_call *call, size_t factor)
{
    const size_t index = zero_input(call, factor);
    if (!call_input(call, index))
        return RESTRIDE_OK;
    if (call->inputs[factor]->shape.rank < 2)
        TRY(require_one_element(call, index, "the zero point of a vector"));
    const restride_shape shape = zero_shape(call, factor);
    return require_broadcasts_to(&shape, &call->inputs[factor]->shape, "the zero point");
}

static restride_status linear_shapes(const struct op_call *call)
{
    const struct op_call plain = plain_call(call, gives_integers(call) ? 2 : 4);
    TRY(op_def(plain.op)->infer_shapes(&plain));
    if (call->op == OP_MATMUL_INTEGER) {
        TRY(check_matmul_zero(call, A));
        return check_matmul_zero(call, B);
    }
    TRY(require_one_element(call, zero_input(call, A), "the input's zero point"));
    TRY(require_one_element(call, A_SCALE_INPUT, "the input's scale"));
    TRY(require_one_or(call, zero_input(call, B), column_count(call)));
    return require_one_or(call, B_SCALE_INPUT, column_count(call));
}

static void widen_quantized(const struct op_call *call, size_t factor, double *to)
{
    const struct tensor *quantized = call->inputs[factor];
    const struct tensor *zero = call_input(call, zero_input(call, factor));
    const struct tensor spread = {.shape = zero ? zero_shape(call, factor) : (restride_shape){0}};
    struct walk_axis axes[RESTRIDE_MAX_RANK];
    struct walk walk;
    broadcast_axes(&quantized->shape, (const struct tensor *const[]){&spread}, 1, axes);
    for (walk_start(&walk, axes, quantized->shape.rank); walk.has_row; walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++)
            *to++ = real_at(quantized, walk.position + i) - (zero ? real_at(zero, walk_offset(&walk, 0, i)) : 0);
}

static double one_or_each(const struct tensor *tensor, int64_t index, double fallback)
{
    return tensor ? real_at(tensor, tensor_count(tensor) == 1 ? 0 : index) : fallback;
}

static void widen_blocks(const struct op_call *call, double *to)
{
    const struct tensor *quantized = call->inputs[B];
    const int64_t block = attr_int(call->attrs, "block_size");
    const int64_t rows = quantized->shape.dims[0], width = quantized->shape.dims[1];
    const bool is_transposed = column_axis(call) == 0;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < width; i++) {
            const int64_t index = is_transposed ? row * ceil_div(width, block) + i / block : row / block * width + i;
            const double zero = one_or_each(call_input(call, BLOCK_ZEROS_INPUT), index, 0);
            *to++ = (real_at(quantized, row * width + i) - zero) *
                    one_or_each(call_input(call, BLOCK_SCALES_INPUT), index, 1);
        }
}

static void finish_sums(const struct op_call *call, const double *sums)
{
    const struct tensor *output = call->outputs[0];
    const int64_t count = tensor_count(output), columns = column_count(call);
    const int64_t run = is_conv(call) ? shape_product(&output->shape, 2, output->shape.rank) : 1;
    const struct epilogue epilogue = epilogue_of(call);
    for (int64_t i = 0; i < count; i++) {
        const int64_t column = i / run % columns;
        double sum = sums[i];
        if (gives_integers(call)) {
            set_integer(output, i, (int64_t)sum);
            continue;
        }
        if (call->op != OP_WEIGHT_ONLY_MATMUL)
            sum =
                (double)(float)(int32_t)(int64_t)sum * (float)(one_or_each(call_input(call, A_SCALE_INPUT), 0, 1) *
                                                               one_or_each(call_input(call, B_SCALE_INPUT), column, 1));
        epilogue_store(&epilogue, &sum, 1, i, column, 0);
    }
}

static restride_status multiply_widened(const struct op_call *call, struct tensor *wide)
{
    for (size_t i = A; i <= RESULT; i++) {
        wide[i].type = RESTRIDE_FLOAT64;
        wide[i].shape = i == RESULT ? call->outputs[0]->shape : call->inputs[i]->shape;
        TRY_ALLOC(wide[i].data = memory_aligned(((size_t)tensor_count(&wide[i]) + 1) * sizeof(double)));
    }
    struct op_call plain = plain_call(call, 2);
    plain.inputs = (const struct tensor *const[]){&wide[A], &wide[B]};
    plain.outputs = (struct tensor *const[]){&wide[RESULT]};
    if (!gives_integers(call))
        plain.attrs.count -= COUNT_OF(((const struct attr_schema[]){EPILOGUE_SCHEMAS}));
    if (call->op == OP_WEIGHT_ONLY_MATMUL) {
        for (int64_t i = tensor_count(&wide[A]); i-- > 0;)
            set_real(&wide[A], i, real_at(call->inputs[A], i));
        widen_blocks(call, wide[B].data);
    } else {
        widen_quantized(call, A, wide[A].data);
        widen_quantized(call, B, wide[B].data);
    }
    TRY(op_evaluate(&plain));
    finish_sums(call, wide[RESULT].data);
    return RESTRIDE_OK;
}

static restride_status linear_reference(const struct op_call *call)
{
    struct tensor wide[RESULT + 1] = {0};
    const restride_status status = multiply_widened(call, wide);
    for (size_t i = 0; i < COUNT_OF(wide); i++)
        memory_free(wide[i].data);
    return status;
}

static restride_status weight_only_types(const struct op_call *call)
{
    const restride_type type = call->inputs[B]->type;
    if (!type_is_integer(type) || type_bits(type) > 8)
        return INVALID_MODEL("the weights are %s, but must be integers of up to 8 bits", type_name(type));
    return require_float32(call, ~INPUT_BIT(B));
}

static restride_status weight_only_shapes(const struct op_call *call)
{
    const restride_shape *weights = &call->inputs[B]->shape;
    const int64_t block = attr_int(call->attrs, "block_size");
    if (weights->rank != 2)
        return INVALID_MODEL("the weights have rank %d, but must be a matrix", weights->rank);
    if (block < 1 || block > INT32_MAX)
        return INVALID_MODEL("block_size cannot be %" PRId64, block);
    const struct op_call plain = plain_call(call, 4);
    TRY(matmul_op.infer_shapes(&plain));
    const int64_t blocks = dim_ceil_div(call->dims, weights->dims[1 - column_axis(call)], block);
    const int64_t count = dim_mul(call->dims, blocks, column_count(call));
    TRY(require_one_or(call, BLOCK_SCALES_INPUT, count));
    return require_one_or(call, BLOCK_ZEROS_INPUT, count);
}

/* The epilogue's attributes come last, so that the plain operator can be shown the others alone. */
static const struct attr_schema conv_integer_attrs[] = {WINDOW_SCHEMAS, INT_SCHEMA("group", 1)};
static const struct attr_schema conv_attrs[] = {WINDOW_SCHEMAS, INT_SCHEMA("group", 1), EPILOGUE_SCHEMAS};
static const struct attr_schema matmul_attrs[] = {INT_SCHEMA("transpose_b", 0), INT_SCHEMA("accuracy_level", 0),
                                                  EPILOGUE_SCHEMAS};
static const struct attr_schema weight_only_attrs[] = {REQUIRED_SCHEMA("block_size", RESTRIDE_ATTR_INT),
                                                       INT_SCHEMA("transpose_b", 0), INT_SCHEMA("accuracy_level", 0),
                                                       EPILOGUE_SCHEMAS};

#define LINEAR_RULES(work) RULES(linear_types, linear_shapes, linear_reference, work)
enum { FUSED_TRAITS = TRAIT_INTERNAL | TRAIT_HAS_EPILOGUE };

const struct op_def matmul_integer_op = {"MatMulInteger", 0, ARITY(2, 4), LINEAR_RULES(matmul_work)};
const struct op_def conv_integer_op = {"ConvInteger", 0, ARITY(2, 4), ATTRS(conv_integer_attrs),
                                       LINEAR_RULES(conv_work)};
const struct op_def quantized_matmul_op = {"QuantizedMatMul", FUSED_TRAITS, ARITY(2, B_ZERO_INPUT + 1),
                                           ATTRS(matmul_attrs), LINEAR_RULES(matmul_work)};
const struct op_def quantized_conv_op = {"QuantizedConv", FUSED_TRAITS, ARITY(2, B_ZERO_INPUT + 1), ATTRS(conv_attrs),
                                         LINEAR_RULES(conv_work)};
const struct op_def weight_only_matmul_op = {
    "WeightOnlyMatMul", FUSED_TRAITS, ARITY(2, BLOCK_ZEROS_INPUT + 1), ATTRS(weight_only_attrs),
    RULES(weight_only_types, weight_only_shapes, linear_reference, matmul_work)};
