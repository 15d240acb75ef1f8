/* The driver of MatMul and its quantised kin: MatMulInteger, QuantizedMatMul and WeightOnlyMatMul. */
#include "plugin_cpu/kernels/matmul/operands.h"

#include "plugin_cpu/kernels/conv/staging.h"
#include "plugin_cpu/kernels/gemm/partition.h"
#include "plugin_cpu/kernels/gemm/row.h"

/* An input that is read where it lies: among the operands, unless it is a constant. */
struct factor {
    const void *weights;
    int operand;
};

static const void *factor_in_run(const struct factor *factor, void *const *operands)
{
    return factor->weights ? factor->weights : operands[factor->operand];
}

struct matmul_step {
    struct matmul_shape shape;
    const struct microkernel *kernel;
    const struct row_kernels *row; /* NULL unless a single row or column meets the other operand where it lies */
    const struct pointwise_kernels *pointwise;
    const struct staging_kernels *staging; /* NULL unless rows of bytes must be made unsigned, or padded */
    struct packed_weights weights;         /* all zeros unless input 1 is one constant matrix */
    struct weight_blocks blocks;
    struct factor factors[2];
    restride_type b_type;
    struct matrix_strides a, b, c, residual;
    struct epilogue epilogue;
    int output;
    struct partition partition;
    int64_t columns_per_unit;
    int64_t staged_offset; /* in the scratch, after the weights that are packed or widened there */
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

static void stage_rows(const struct matmul_step *step, struct gemm *gemm, void *to)
{
    const struct channel_map from_map = row_major_map(gemm->a_row_stride);
    const struct channel_map to_map = row_major_map(scratch_pitch(gemm->depth));
    step->staging->stage_bytes(&(struct staged_row){gemm->a, &from_map, to, &to_map, 0, gemm->rows, 0, gemm->depth},
                               quant_params_from(&gemm->requantization->input, gemm->operands), NULL);
    gemm->a = to;
    gemm->a_row_stride = to_map.pixel_stride;
}

static restride_status run_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct matmul_step *step = state;
    const struct microkernel *kernel = step->kernel;
    const struct matmul_shape *shape = &step->shape;
    const struct block block = partition_block(&step->partition, item);
    const int64_t row = block.first_row * kernel->tile_rows;
    const int64_t column = block.first_column * step->columns_per_unit;
    struct gemm gemm = {
        .rows = min_i64(block.end_row * kernel->tile_rows, shape->rows) - row,
        .columns = min_i64(block.end_column * step->columns_per_unit, shape->columns) - column,
        .depth = shape->depth,
        .a = address_of(factor_in_run(&step->factors[0], operands),
                        batch_offset(&shape->batch, &step->a, block.batch) + row * step->a.row, kernel->input_bytes),
        .a_row_stride = step->a.row,
        .panels = scratch,
        .c = address_of(operands[step->output],
                        batch_offset(&shape->batch, &step->c, block.batch) + row * step->c.row + column,
                        output_bytes(step->epilogue.requantization)),
        .c_map = row_major_map(step->c.row),
        .residual = residual_or_null(&step->epilogue, operands,
                                     batch_offset(&shape->batch, &step->residual, block.batch) +
                                         row * step->residual.row + column),
        .residual_map = row_major_map(step->residual.row),
        .activation = step->epilogue.activation,
        .is_thin = shape->rows <= MOST_THIN_ROWS,
        .scratch = step->weights.constant ? scratch : NULL,
        .blocks = &step->blocks,
    };
    gemm_start_at_column(&gemm, &step->epilogue, operands, column);
    if (step->staging)
        stage_rows(step, &gemm, (char *)scratch + step->staged_offset);
    const int64_t panel_bytes = packed_bytes(kernel, shape->depth, PANEL);
    if (step->weights.constant) {
        gemm.panels = address_of(step->weights.constant, column / PANEL, panel_bytes);
        gemm.next_panels =
            panels_after(kernel, &gemm, step->weights.constant, ceil_div(shape->columns, PANEL) * panel_bytes);
    } else {
        const void *b = address_of(factor_in_run(&step->factors[1], operands),
                                   batch_offset(&shape->batch, &step->b, block.batch) + column * step->b.column,
                                   kernel->input_bytes);
        const struct pack_source source = {b, shape->depth, gemm.columns, step->b.row, step->b.column, 1, step->b_type};
        if (step->row) {
            multiply_unpacked(step, &gemm, &source, scratch);
            return RESTRIDE_OK;
        }
        kernel->pack(&source, scratch, panel_bytes);
        for (int64_t panel = 0; kernel->annotate && panel < ceil_div(gemm.columns, PANEL); panel++)
            kernel->annotate(address_of(scratch, panel, panel_bytes), shape->depth);
    }
    gemm_multiply(kernel, &gemm);
    return RESTRIDE_OK;
}

static bool is_absent_or_constant(const restride_value *value)
{
    return !value || value->is_constant;
}

static bool has_blocks_in_words(const restride_node *node, int64_t depth)
{
    const int64_t size = attr_int(node->attrs, "block_size");
    return node->inputs[1]->is_constant && is_absent_or_constant(input_of(node, BLOCK_SCALES_INPUT)) &&
           is_absent_or_constant(input_of(node, BLOCK_ZEROS_INPUT)) &&
           (size >= depth || size * (int64_t)type_bits(node->inputs[1]->type) % 32 == 0);
}

static bool matmul_shape_of(const restride_node *node, struct matmul_shape *shape)
{
    const bool is_weight_only = node_is(node, RESTRIDE_OP_WEIGHT_ONLY_MATMUL);
    if (!is_weight_only && !node_is(node, RESTRIDE_OP_MATMUL_INTEGER) && !node_is(node, RESTRIDE_OP_QUANTIZED_MATMUL))
        return float_matmul_shape_of(node, shape);
    *shape = any_matmul_shape(node);
    return is_weight_only ? has_blocks_in_words(node, shape->depth) : requantization_suits(node);
}

static const struct microkernel *microkernel_of(const restride_device *device, const restride_node *node,
                                                const struct matmul_shape *shape)
{
    const int64_t rows = has_constant_matrix(node) ? shape_count(&shape->batch) * shape->rows : 0;
    return microkernel_for(device->isa, gemm_type_of(node, rows));
}

static restride_status bind_weights(restride_device *device, const struct candidate *candidate,
                                    const restride_binder *binder, struct matmul_step *step)
{
    const restride_node *node = candidate->nodes[0];
    const bool is_transposed = node->inputs[1]->shape.rank == 1 ||
                               (!node_is(node, RESTRIDE_OP_MATMUL_INTEGER) && attr_int(node->attrs, "transpose_b"));
    const struct weight_matrix weights = {node->inputs[1], 1,           step->shape.columns, step->shape.depth, 1,
                                          !is_transposed,  step->kernel};
    merge_batch_into_rows(&step->shape, &step->a, &step->c, &step->residual);
    if (node_is(node, RESTRIDE_OP_WEIGHT_ONLY_MATMUL))
        TRY(bind_weight_blocks(device, binder, node, &weights, &step->blocks));
    return bind_any_weights(device, binder, candidate, &weights, NULL, 0, &step->weights);
}

static restride_status bind_operands(restride_device *device, const struct candidate *candidate,
                                     const restride_desc *operands, const restride_binder *binder,
                                     struct matmul_step *step)
{
    const restride_node *node = candidate->nodes[0];
    const struct matmul_shape *shape = &step->shape;
    const bool has_rows = node->inputs[0]->shape.rank > 1, has_columns = node->inputs[1]->shape.rank > 1;
    restride_desc factors[2];
    int next = 0;
    for (size_t i = 0; i < (has_constant_matrix(node) ? 1 : 2); i++) {
        const restride_value *input = node->inputs[i];
        if (input->is_constant) {
            factors[i] = desc_dense(input->type, &input->shape, RESTRIDE_LAYOUT_PLANAR);
            TRY(bind_unpacked_weights(device, binder, input, &step->factors[i].weights));
        } else {
            factors[i] = operands[next];
            step->factors[i].operand = next++;
        }
    }
    step->epilogue = epilogue_bind(node, &next);
    TRY(requantization_bind(device, binder, candidate, node, shape->depth, &step->epilogue));
    step->output = (int)candidate->input_count;
    step->a = matrix_strides_of(&factors[0], &shape->batch, has_rows, true);
    step->c = matrix_strides_of(&operands[step->output], &shape->batch, has_rows, has_columns);
    if (step->epilogue.residual != NO_OPERAND)
        step->residual = matrix_strides_of(&operands[step->epilogue.residual], &shape->batch, has_rows, has_columns);
    if (has_constant_matrix(node))
        return bind_weights(device, candidate, binder, step);
    step->b = b_strides_of(node, &factors[1], &shape->batch);
    step->b_type = factors[1].type;
    return RESTRIDE_OK;
}

/* Returns the bytes of scratch for a block of input 1. */
static int64_t plan_packing_in_runs(const restride_device *device, struct matmul_step *step)
{
    const struct matmul_shape *shape = &step->shape;
    const bool is_plain_column = shape->columns == 1 && step->b.row == 1 && step->epilogue.residual == NO_OPERAND &&
                                 step->epilogue.activation.kind == ACTIVATION_NONE;
    if (step->kernel->type == GEMM_FLOAT32 && (is_plain_column || needs_no_packing(shape, &step->b)))
        step->row = row_kernels_for(device->isa);
    const int64_t units = step->partition.columns.total;
    const int64_t unit_bytes = packed_bytes(step->kernel, step->row ? 1 : shape->depth, step->columns_per_unit);
    step->partition.columns.count = max_i64(
        step->partition.columns.count, ceil_div(units, max_i64(1, (int64_t)device->machine.l2_bytes / 2 / unit_bytes)));
    return largest_part(&step->partition.columns) * unit_bytes;
}

static restride_status bind_matmul(restride_device *device, const struct candidate *candidate,
                                   const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    struct matmul_step *step;
    TRY_BIND_NEW(step, binder, 1);
    struct matmul_shape *shape = &step->shape;
    if (!matmul_shape_of(node, shape))
        return UNSUPPORTED("the GEMM does not suit these shapes");
    const struct microkernel *kernel = step->kernel = microkernel_of(device, node, shape);
    step->pointwise = pointwise_kernels_for(device->isa);
    TRY(bind_operands(device, candidate, operands, binder, step));

    const int64_t batches = shape_count(&shape->batch), row_floats = ceil_div(shape->depth * kernel->input_bytes, 4);
    step->columns_per_unit = unit_of_columns(device, shape->rows <= MOST_THIN_ROWS ? 4 * PANEL : kernel->tile_columns,
                                             batches * shape->rows, shape->columns);
    step->partition =
        partition_gemm(device, &(struct gemm_size){batches, ceil_div(shape->rows, kernel->tile_rows),
                                                   min_i64(shape->rows, kernel->tile_rows),
                                                   ceil_div(shape->columns, step->columns_per_unit),
                                                   step->columns_per_unit, row_floats, row_floats, candidate->cost});
    int64_t scratch_bytes = step->staged_offset =
        step->weights.constant ? gemm_scratch_bytes(kernel, shape->depth) : plan_packing_in_runs(device, step);
    if (bytes_need_staging(kernel, node->inputs[0]->type, shape->depth)) {
        step->staging = staging_kernels_for(device->isa);
        scratch_bytes += largest_part(&step->partition.rows) * kernel->tile_rows * scratch_pitch(shape->depth);
    }
    return binder->add_task(binder->host, &(restride_task){run_block, step, partition_items(&step->partition),
                                                           (size_t)scratch_bytes, candidate->cost});
}

static const struct kernel *kernel_for(const restride_node *node)
{
    static const struct kernel kernels[] = {
        {"matmul", bind_matmul}, {"integer_matmul", bind_matmul}, {"weight_only_matmul", bind_matmul}};
    return &kernels[node_is(node, RESTRIDE_OP_MATMUL) ? 0 : node_is(node, RESTRIDE_OP_WEIGHT_ONLY_MATMUL) ? 2 : 1];
}

restride_status offer_matmul(restride_device *device, const restride_node *node, const struct offers *offers)
{
    struct matmul_shape shape;
    if (!matmul_shape_of(node, &shape))
        return RESTRIDE_OK;
    const struct microkernel *kernel = microkernel_of(device, node, &shape);
    struct candidate candidate = candidate_for(kernel_for(node), node, RESTRIDE_LAYOUT_AUTO);
    if (!node->inputs[0]->is_constant)
        candidate_reads(&candidate, node->inputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    if (has_constant_matrix(node)) {
        candidate.cost = overlapped_cost(
            tiles_cost(device, kernel, shape_count(&shape.batch) * shape.rows, shape.columns, shape.depth),
            cost_of(device, STREAMED_BYTES, (double)packed_bytes(kernel, shape.depth, shape.columns)));
    } else {
        if (!node->inputs[1]->is_constant)
            candidate_reads(&candidate, node->inputs[1], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_ANY_STRIDES);
        candidate.cost = unpacked_matmul_cost(device, &shape);
    }
    epilogue_offer(&candidate, node, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    candidate_writes(&candidate, node->outputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    candidate.cost += epilogue_cost(device, device->isa, node) +
                      traffic_cost(device, value_bytes(node->inputs[0]) + value_bytes(node->outputs[0])) / 2;
    candidate.flops = matmul_flops(&shape);
    return offer_with_quantize(device, &candidate, offers);
}
