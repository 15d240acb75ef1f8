#include "plugin_cpu/kernels/matmul/product.h"

#include "plugin_cpu/kernels/gemm/partition.h"
#include "plugin_cpu/kernels/gemm/row.h"
#include "plugin_cpu/kernels/gemm/weights.h"

/* An input that is read where it lies: among the operands, unless it is a constant. */
struct factor {
    const float *weights;
    int operand;
};

static const float *factor_in_run(const struct factor *factor, void *const *operands)
{
    return factor->weights ? factor->weights : operands[factor->operand];
}

struct matmul_step {
    struct product_shape shape;
    const struct gemm_kernels *gemm;
    const struct row_kernels *row; /* NULL unless a single row or column meets the other operand where it lies */
    const struct pointwise_kernels *pointwise;
    const float *panels; /* NULL unless input 1 is one constant matrix */
    struct factor factors[2];
    struct matrix_strides a, b, c, residual;
    struct epilogue epilogue;
    int output;
    struct partition partition;
    int64_t columns_per_unit;
};

static void multiply_unpacked(const struct matmul_step *step, const struct gemm *gemm, const struct pack_source *b,
                              float *sums)
{
    if (step->shape.rows > 1) {
        step->row->dots(&(struct dots){&(struct dot_term){gemm->a, b->data}, 1, gemm->depth, gemm->rows,
                                       gemm->a_row_stride, gemm->bias ? *gemm->bias : 0, gemm->c, step->c.row});
        return;
    }
    step->row->multiply(gemm->a, b, sums);
    step->row->finish(sums, gemm->bias, gemm->residual, gemm->c, gemm->columns);
    if (gemm->activation.kind != ACTIVATION_NONE)
        step->pointwise->activate_span(&gemm->activation, gemm->c, gemm->columns);
}

static restride_status run_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct matmul_step *step = state;
    const struct product_shape *shape = &step->shape;
    const struct block block = partition_block(&step->partition, item);
    const int64_t row = block.first_row * TILE_ROWS;
    const int64_t column = block.first_column * step->columns_per_unit;
    struct gemm gemm = {
        .rows = min_i64(block.end_row * TILE_ROWS, shape->rows) - row,
        .columns = min_i64(block.end_column * step->columns_per_unit, shape->columns) - column,
        .depth = shape->depth,
        .a = factor_in_run(&step->factors[0], operands) + batch_offset(&shape->batch, &step->a, block.batch) +
             row * step->a.row,
        .a_row_stride = step->a.row,
        .panels = scratch,
        .c = (float *)operands[step->output] + batch_offset(&shape->batch, &step->c, block.batch) + row * step->c.row +
             column,
        .c_map = row_major_map(step->c.row),
        .residual = operand_or_null(operands, step->epilogue.residual,
                                    batch_offset(&shape->batch, &step->residual, block.batch) +
                                        row * step->residual.row + column),
        .residual_map = row_major_map(step->residual.row),
        .bias = operand_or_null(operands, step->epilogue.bias, column),
        .activation = step->epilogue.activation,
    };
    if (step->panels) {
        gemm.panels = step->panels + column * shape->depth;
        gemm.next_panels = panels_after(&gemm, step->panels, packed_floats(shape->depth, shape->columns));
    } else {
        const float *b = factor_in_run(&step->factors[1], operands) +
                         batch_offset(&shape->batch, &step->b, block.batch) + column * step->b.column;
        const struct pack_source source = {b, shape->depth, gemm.columns, step->b.row, step->b.column, 1};
        if (step->row) {
            multiply_unpacked(step, &gemm, &source, scratch);
            return RESTRIDE_OK;
        }
        step->gemm->pack(&source, scratch, shape->depth * PANEL);
    }
    step->gemm->multiply(&gemm);
    return RESTRIDE_OK;
}

static restride_status bind_weights(restride_device *device, const restride_node *node, const restride_binder *binder,
                                    struct matmul_step *step)
{
    const bool is_transposed = node->inputs[1]->shape.rank == 1 || attr_int(node->attrs, "transpose_b");
    const struct weight_matrix weights = {node->inputs[1],   1, step->shape.columns,
                                          step->shape.depth, 1, !is_transposed};
    merge_batch_into_rows(&step->shape, &step->a, &step->c, &step->residual);
    return bind_packed_weights(device, binder, &weights, &step->panels);
}

static restride_status bind_matmul(restride_device *device, const restride_candidate *candidate,
                                   const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    struct matmul_step *step;
    TRY_BIND_NEW(step, binder, 1);
    struct product_shape *shape = &step->shape;
    if (!product_shape_of(node, shape))
        return UNSUPPORTED("the product does not suit these shapes");
    const bool has_rows = node->inputs[0]->shape.rank > 1;
    const bool has_columns = node->inputs[1]->shape.rank > 1;
    step->gemm = gemm_kernels_for(device->isa);
    restride_desc factors[2];
    for (size_t i = 0; i < (has_constant_matrix(node) ? 1 : 2); i++) {
        const restride_value *input = node->inputs[i];
        if (input->is_constant) {
            factors[i] = desc_dense(input->type, &input->shape, RESTRIDE_LAYOUT_PLANAR);
            TRY(bind_unpacked_weights(device, binder, input, &step->factors[i].weights));
        } else {
            factors[i] = operands[step->output];
            step->factors[i].operand = step->output++;
        }
    }
    step->epilogue = epilogue_bind(node, &step->output);
    step->a = matrix_strides_of(&factors[0], &shape->batch, has_rows, true);
    step->c = matrix_strides_of(&operands[step->output], &shape->batch, has_rows, has_columns);
    if (step->epilogue.residual != NO_OPERAND)
        step->residual = matrix_strides_of(&operands[step->epilogue.residual], &shape->batch, has_rows, has_columns);
    if (has_constant_matrix(node))
        TRY(bind_weights(device, node, binder, step));
    else
        step->b = b_strides_of(node, &factors[1], &shape->batch);

    step->columns_per_unit = unit_of_columns(device, shape->rows == 1 ? 4 * PANEL : step->gemm->tile_columns,
                                             shape_count(&shape->batch) * shape->rows, shape->columns);
    const int64_t units = ceil_div(shape->columns, step->columns_per_unit);
    step->partition =
        partition_product(device, &(struct product_size){shape_count(&shape->batch), ceil_div(shape->rows, TILE_ROWS),
                                                         min_i64(shape->rows, TILE_ROWS), units, step->columns_per_unit,
                                                         shape->depth, shape->depth, candidate->cost});
    size_t scratch_bytes = 0;
    if (!step->panels) {
        const bool is_plain_column = shape->columns == 1 && step->b.row == 1 && step->epilogue.residual == NO_OPERAND &&
                                     step->epilogue.activation.kind == ACTIVATION_NONE;
        step->row = is_plain_column || needs_no_packing(shape, &step->b) ? row_kernels_for(device->isa) : NULL;
        step->pointwise = pointwise_kernels_for(device->isa);
        const int64_t unit_bytes = (step->row ? 1 : shape->depth) * step->columns_per_unit * (int64_t)sizeof(float);
        step->partition.column_blocks = max_i64(
            step->partition.column_blocks, ceil_div(units, max_i64(1, (int64_t)device->l2_bytes / 2 / unit_bytes)));
        scratch_bytes = (size_t)(ceil_div(units, step->partition.column_blocks) * unit_bytes);
    }
    return binder->add_task(binder->host, &(restride_task){run_block, step, partition_items(&step->partition),
                                                           scratch_bytes, candidate->cost});
}

static const struct kernel matmul_kernel = {"matmul", bind_matmul};

restride_status offer_matmul(restride_device *device, const restride_node *node, const restride_offers *offers)
{
    struct product_shape shape;
    if (!product_shape_of(node, &shape))
        return RESTRIDE_OK;
    restride_candidate candidate = candidate_for(&matmul_kernel, node, RESTRIDE_LAYOUT_AUTO);
    if (!node->inputs[0]->is_constant)
        candidate_reads(&candidate, node->inputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    if (has_constant_matrix(node)) {
        candidate.cost =
            overlapped_cost(gemm_cost(device->isa, shape_count(&shape.batch) * shape.rows, shape.columns, shape.depth),
                            weight_cost((double)packed_floats(shape.depth, shape.columns) * sizeof(float)));
    } else {
        if (!node->inputs[1]->is_constant)
            candidate_reads(&candidate, node->inputs[1], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_ANY_STRIDES);
        candidate.cost = unpacked_product_cost(device->isa, &shape);
    }
    epilogue_offer(&candidate, node, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    candidate_writes(&candidate, node->outputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    const double activations = (double)(shape_count(&node->inputs[0]->shape) + shape_count(&node->outputs[0]->shape));
    candidate.cost += epilogue_cost(device, device->isa, node) + traffic_cost(device, activations * sizeof(float)) / 2;
    candidate.flops = product_flops(&shape);
    return offers->add(offers->host, &candidate);
}
