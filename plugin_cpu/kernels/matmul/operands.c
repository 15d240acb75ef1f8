#include "plugin_cpu/kernels/matmul/operands.h"

#include "ir/semantics/quantization.h"

struct matmul_shape any_matmul_shape(const restride_node *node)
{
    const restride_shape *a = &node->inputs[0]->shape, *output = &node->outputs[0]->shape;
    const bool has_rows = a->rank > 1, has_columns = node->inputs[1]->shape.rank > 1;
    struct matmul_shape shape = {*output, has_rows ? a->dims[a->rank - 2] : 1,
                                 has_columns ? output->dims[output->rank - 1] : 1, a->dims[a->rank - 1]};
    shape.batch.rank -= has_rows + has_columns;
    return shape;
}

bool float_matmul_shape_of(const restride_node *node, struct matmul_shape *shape)
{
    if (!node_is(node, RESTRIDE_OP_MATMUL) || !is_all_float32(node))
        return false;
    *shape = any_matmul_shape(node);
    return node->inputs[1]->shape.rank > 1 || !input_of(node, BIAS_INPUT);
}

bool has_constant_matrix(const restride_node *node)
{
    const restride_shape *b = &node->inputs[1]->shape;
    return node->inputs[1]->is_constant && shape_product(b, 0, b->rank - 2) == 1;
}

struct weight_matrix matmul_weights(const restride_node *node)
{
    const restride_shape *b = &node->inputs[1]->shape;
    const int64_t outer = b->rank > 1 ? b->dims[b->rank - 2] : 1, inner = b->dims[b->rank - 1];
    if (b->rank == 1 || (!node_is(node, RESTRIDE_OP_MATMUL_INTEGER) && attr_int(node->attrs, "transpose_b")))
        return (struct weight_matrix){node->inputs[1], 1, outer, inner, 1, false};
    return (struct weight_matrix){node->inputs[1], 1, inner, outer, 1, true};
}

static bool is_absent_or_constant(const restride_value *value)
{
    return !value || value->is_constant;
}

bool has_blocks_in_words(const restride_node *node, int64_t depth)
{
    const int64_t size = attr_int(node->attrs, "block_size");
    return node->inputs[1]->is_constant && is_absent_or_constant(input_of(node, BLOCK_SCALES_INPUT)) &&
           is_absent_or_constant(input_of(node, BLOCK_ZEROS_INPUT)) &&
           (size >= depth || size * (int64_t)type_bits(node->inputs[1]->type) % 32 == 0);
}

struct matrix_strides matrix_strides_of(const restride_desc *desc, const restride_shape *batch, bool has_rows,
                                        bool has_columns)
{
    struct matrix_strides strides = {0};
    int64_t *targets[RESTRIDE_MAX_RANK + 2];
    int count = 0;
    for (; count < batch->rank; count++)
        targets[count] = &strides.batch[count];
    if (has_rows)
        targets[count++] = &strides.row;
    if (has_columns)
        targets[count++] = &strides.column;
    for (int axis = desc->shape.rank - 1; axis >= 0 && count > 0; axis--)
        *targets[--count] = desc->shape.dims[axis] > 1 ? desc->strides[axis] : 0;
    return strides;
}

struct matrix_strides b_strides_of(const restride_node *node, const restride_desc *desc, const restride_shape *batch)
{
    struct matrix_strides strides = matrix_strides_of(desc, batch, true, desc->shape.rank > 1);
    if (desc->shape.rank > 1 && !node_is(node, RESTRIDE_OP_MATMUL_INTEGER) && attr_int(node->attrs, "transpose_b")) {
        const int64_t row = strides.row;
        strides.row = strides.column;
        strides.column = row;
    }
    return strides;
}

void merge_batch_into_rows(struct matmul_shape *shape, struct matrix_strides *a, struct matrix_strides *c,
                           struct matrix_strides *residual)
{
    struct matrix_strides *operands[] = {a, c, residual};
    for (; shape->batch.rank > 0; shape->batch.rank--) {
        const int axis = shape->batch.rank - 1;
        for (size_t i = 0; i < COUNT_OF(operands) && shape->batch.dims[axis] > 1; i++) {
            if (shape->rows == 1)
                operands[i]->row = operands[i]->batch[axis];
            if (operands[i]->batch[axis] != shape->rows * operands[i]->row)
                return;
        }
        shape->rows *= shape->batch.dims[axis];
    }
}

int64_t batch_offset(const restride_shape *batch, const struct matrix_strides *strides, int64_t index)
{
    int64_t offset = 0;
    for (int axis = batch->rank - 1; index > 0; index /= batch->dims[axis--])
        offset += index % batch->dims[axis] * strides->batch[axis];
    return offset;
}

double unpacked_matmul_cost(const restride_device *device, const struct matmul_shape *shape)
{
    if (shape->rows == 1)
        return cost_of(device, VECTOR_OPERATIONS, matmul_flops(shape) / isa_lanes(device->isa));
    const double packing = cost_of(device, VECTOR_OPERATIONS,
                                   6 * (double)packed_floats(shape->depth, shape->columns) / isa_lanes(device->isa));
    return (double)shape_count(&shape->batch) *
           (gemm_cost(device, shape->rows, shape->columns, shape->depth) + packing);
}
