#include "plugin_cpu/kernels/gemm/usual_forms.h"

#include "ir/semantics/quantization.h"
#include "plugin_cpu/kernels/conv/conv.h"
#include "plugin_cpu/kernels/conv/winograd_guard.h"
#include "plugin_cpu/kernels/gemm/unpack.h"
#include "plugin_cpu/kernels/matmul/operands.h"
#include "plugin_cpu/kernels/recurrent/gates.h"

static bool is_large_constant(const restride_value *value)
{
    return value && value->is_constant && value_bytes(value) > RESTRIDE_SMALL_CONSTANT_BYTES;
}

static restride_status pack_floats(restride_device *device, const restride_binder *binder, struct weight_matrix matrix)
{
    if (!is_large_constant(matrix.value) || matrix.value->type != RESTRIDE_FLOAT32)
        return RESTRIDE_OK;
    matrix.kernel = microkernel_for(device->isa, GEMM_FLOAT32);
    return replace_with_panels(device, binder, &matrix);
}

static restride_status pack_with_blocks(restride_device *device, const restride_node *node,
                                        const restride_binder *binder, struct weight_matrix matrix)
{
    /* The type of the micro-kernel depends on the input's last dim. */
    const restride_shape *input = &node->inputs[0]->shape;
    if (input->rank < 1 || input->dims[input->rank - 1] != matrix.depth)
        return RESTRIDE_OK;
    matrix.kernel = microkernel_for(device->isa, gemm_type_of(node, 0));
    TRY(pack_floats(device, binder, block_parameter_matrix(node, &matrix, BLOCK_SCALES_INPUT)));
    TRY(pack_floats(device, binder, block_parameter_matrix(node, &matrix, BLOCK_ZEROS_INPUT)));
    return replace_with_panels(device, binder, &matrix);
}

static bool usually_rounds(const restride_device *device, const restride_node *node)
{
    const int64_t side = 192;
    return may_round(device->isa, node) && tiles_cost(device, microkernel_for(device->isa, GEMM_ROUNDED), side, side,
                                                      side) < gemm_cost(device, side, side, side);
}

static restride_status pack_matmul(restride_device *device, const restride_node *node, const restride_binder *binder)
{
    if (!has_constant_matrix(node))
        return RESTRIDE_OK;
    struct weight_matrix matrix = matmul_weights(node);
    if (node_is(node, RESTRIDE_OP_WEIGHT_ONLY_MATMUL))
        return has_blocks_in_words(node, matrix.depth) ? pack_with_blocks(device, node, binder, matrix) : RESTRIDE_OK;
    if (node_is(node, RESTRIDE_OP_MATMUL) ? !is_all_float32(node) : !requantization_suits(node))
        return RESTRIDE_OK;
    /* Weights that fit 16 bits stay narrow. */
    matrix.kernel = microkernel_for(device->isa, usually_rounds(device, node) ? GEMM_ROUNDED : gemm_type_of(node, 1));
    return replace_with_panels(device, binder, &matrix);
}

static restride_status pack_experts(restride_device *device, const restride_node *node, const restride_binder *binder)
{
    if (!has_packable_experts(node))
        return RESTRIDE_OK;
    const struct weight_matrix matrix = expert_weights(node);
    return input_of(node, BLOCK_SCALES_INPUT) ? pack_with_blocks(device, node, binder, matrix)
                                              : pack_floats(device, binder, matrix);
}

static bool usually_takes_winograd(const restride_node *node, const struct weight_matrix *matrix)
{
    const restride_shape *shape = &matrix->value->shape;
    const restride_attr *strides = attr_named(node->attrs, "strides");
    for (size_t axis = 0; axis < strides->count; axis++)
        if (strides->ints[axis] != 1)
            return false;
    const bool is_square = shape->rank == 4 && shape->dims[2] == shape->dims[3] && shape->dims[2] <= 5;
    return node_is(node, RESTRIDE_OP_CONV) && (shape->rank == 3 || is_square) && matrix->taps >= 3 &&
           matrix->groups == 1 && !matrix->value->has_exact_filter &&
           min_i64(shape->dims[1], matrix->columns) >= FEWEST_WINOGRAD_CHANNELS;
}

static restride_status pack_conv(restride_device *device, const restride_node *node, const restride_binder *binder)
{
    if (is_integer_conv(node) ? !requantization_suits(node) : !is_all_float32(node))
        return RESTRIDE_OK;
    const restride_shape *dims = &node->inputs[1]->shape;
    const int64_t groups = attr_int(node->attrs, "group");
    const struct conv_shape shape = {.groups = groups,
                                     .inputs = dims->dims[1],
                                     .outputs = dims->dims[0] / groups,
                                     .taps = shape_product(dims, 2, dims->rank)};
    /* Panels would be mostly padding. */
    if (shape.outputs < PANEL / 2)
        return RESTRIDE_OK;
    struct weight_matrix matrix = conv_weights(node, &shape);
    const bool is_for_guard = usually_takes_winograd(node, &matrix);
    if (is_for_guard)
        matrix.taps = 1;
    const bool rounds = !is_for_guard && usually_rounds(device, node);
    matrix.kernel = microkernel_for(
        device->isa, rounds ? GEMM_ROUNDED : gemm_type_of(node, is_for_guard ? MOST_TILE_OUTPUTS : INT64_MAX));
    return replace_with_panels(device, binder, &matrix);
}

static restride_status pack_recurrent(restride_device *device, const restride_node *node, const restride_binder *binder)
{
    const int64_t hidden = node->inputs[CELL_R]->shape.dims[2];
    for (int input = CELL_W; hidden > 0 && input <= CELL_R; input++) {
        const restride_value *value = node->inputs[input];
        const int64_t *dims = value->shape.dims;
        if (value->is_constant)
            TRY(pack_floats(device, binder,
                            (struct weight_matrix){value, dims[0] * dims[1] / hidden, hidden, dims[2], 1}));
    }
    return RESTRIDE_OK;
}

restride_status pack_usual_forms(restride_device *device, const restride_node *node, const restride_binder *binder)
{
    if (!is_large_constant(input_of(node, 1)))
        return RESTRIDE_OK;
    const restride_shape *shape = &node->inputs[1]->shape;
    switch (node->op_id) {
    case RESTRIDE_OP_MATMUL:
    case RESTRIDE_OP_MATMUL_INTEGER:
    case RESTRIDE_OP_QUANTIZED_MATMUL:
    case RESTRIDE_OP_WEIGHT_ONLY_MATMUL:
        return shape->rank > 1 && matmul_weights(node).columns >= PANEL / 2 ? pack_matmul(device, node, binder)
                                                                            : RESTRIDE_OK;
    case RESTRIDE_OP_EXPERT_MATMUL:
        return pack_experts(device, node, binder);
    case RESTRIDE_OP_CONV_TRANSPOSE:
        return shape->dims[1] < PANEL / 2
                   ? RESTRIDE_OK
                   : pack_floats(device, binder,
                                 (struct weight_matrix){node->inputs[1], 1, shape->dims[1], shape->dims[0],
                                                        shape_product(shape, 2, shape->rank), true});
    case RESTRIDE_OP_LSTM:
    case RESTRIDE_OP_GRU:
    case RESTRIDE_OP_RNN:
        return pack_recurrent(device, node, binder);
    default:
        return node_is(node, RESTRIDE_OP_CONV) || is_integer_conv(node) ? pack_conv(device, node, binder) : RESTRIDE_OK;
    }
}
