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
    int needed_rows;             /* the operand that says which rows a Where keeps, or NO_OPERAND */
    struct parts quantized_rows; /* of the task that quantises them ahead; none if each item does its own */
    struct partition partition;
    bool a_is_rounded, c_is_rounded;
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

static const float *row_of_a(const struct matmul_step *step, void *const *operands, int64_t index)
{
    const int64_t matrix = batch_offset(&step->shape.batch, &step->a, index / step->shape.rows);
    return (const float *)factor_in_run(&step->factors[0], operands) + matrix + index % step->shape.rows * step->a.row;
}

static void quantize_rows(const struct matmul_step *step, void *const *operands, struct part rows, float *to)
{
    for (int64_t row = rows.first; row < rows.end; row++, to += quantized_row_floats(step->shape.depth))
        step->kernel->quantize_row(row_of_a(step, operands, row), step->shape.depth, to);
}

static restride_status quantize_ahead(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct matmul_step *step = state;
    const struct part rows = part_at(&step->quantized_rows, (int64_t)item);
    quantize_rows(step, operands, rows,
                  (float *)operands[step->output + 1] + rows.first * quantized_row_floats(step->shape.depth));
    return RESTRIDE_OK;
}

static void take_quantized_rows(const struct matmul_step *step, void *const *operands, int64_t first, struct gemm *gemm)
{
    gemm->a_row_stride = quantized_row_floats(gemm->depth);
    if (step->quantized_rows.count) {
        gemm->a = (const float *)operands[step->output + 1] + first * gemm->a_row_stride;
        return;
    }
    quantize_rows(step, operands, (struct part){first, first + gemm->rows}, gemm->scratch);
    gemm->a = gemm->scratch;
}

/* Each run of needed rows is a GEMM, and the other rows are zeros. */
static void multiply_needed_rows(const struct microkernel *kernel, const struct gemm *whole, const bool *is_needed)
{
    const int64_t longest_run = 16 * (int64_t)kernel->tile_rows;
    struct gemm gemm = *whole;
    for (int64_t row = 0; row < whole->rows; row += gemm.rows) {
        gemm.c = (float *)whole->c + row * whole->c_map.pixel_stride;
        gemm.rows = 1;
        if (!is_needed[row]) {
            memset(gemm.c, 0, (size_t)gemm.columns * sizeof(float));
            continue;
        }
        while (row + gemm.rows < whole->rows && is_needed[row + gemm.rows] && gemm.rows < longest_run)
            gemm.rows++;
        gemm.a = address_of(whole->a, row * whole->a_row_stride, kernel->input_bytes);
        gemm.residual =
            whole->residual ? (const float *)whole->residual + row * whole->residual_map.pixel_stride : NULL;
        gemm_multiply(kernel, &gemm);
    }
}

static restride_status run_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct matmul_step *step = state;
    const struct microkernel *kernel = step->kernel;
    const struct matmul_shape *shape = &step->shape;
    const struct block block = partition_block(&step->partition, item);
    const int64_t row = block.first_row * kernel->tile_rows;
    const int64_t column = block.first_column * step->columns_per_unit, half = sizeof(uint16_t);
    struct gemm gemm = {
        .rows = min_i64(block.end_row * kernel->tile_rows, shape->rows) - row,
        .columns = min_i64(block.end_column * step->columns_per_unit, shape->columns) - column,
        .depth = shape->depth,
        .a = address_of(factor_in_run(&step->factors[0], operands),
                        batch_offset(&shape->batch, &step->a, block.batch) + row * step->a.row,
                        step->a_is_rounded ? half : kernel->input_bytes),
        .a_row_stride = step->a.row,
        .panels = scratch,
        .c = address_of(operands[step->output],
                        batch_offset(&shape->batch, &step->c, block.batch) + row * step->c.row + column,
                        step->c_is_rounded ? half : output_bytes(step->epilogue.requantization)),
        .c_map = row_major_map(step->c.row),
        .residual = residual_or_null(&step->epilogue, operands,
                                     batch_offset(&shape->batch, &step->residual, block.batch) +
                                         row * step->residual.row + column),
        .residual_map = row_major_map(step->residual.row),
        .activation = step->epilogue.activation,
        .is_thin = shape->rows <= MOST_THIN_ROWS,
        .scratch = step->weights.constant ? scratch : NULL,
        .blocks = &step->blocks,
        .a_is_rounded = step->a_is_rounded,
        .c_is_rounded = step->c_is_rounded,
    };
    gemm_start_at_column(&gemm, &step->epilogue, operands, column);
    if (step->staging)
        stage_rows(step, &gemm, (char *)scratch + step->staged_offset);
    if (kernel->quantize_row)
        take_quantized_rows(step, operands, block.batch * shape->rows + row, &gemm);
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
    if (step->needed_rows == NO_OPERAND)
        gemm_multiply(kernel, &gemm);
    else
        multiply_needed_rows(kernel, &gemm,
                             (const bool *)operands[step->needed_rows] + block.batch * shape->rows + row);
    return RESTRIDE_OK;
}

/* For a Where that keeps some rows of the node's result and makes zeros of the others, its condition. */
static const restride_value *rows_kept_after(const restride_node *node)
{
    const restride_node *where = next_in_chain(node);
    const restride_value *result = node->outputs[0];
    if (!node_is(where, RESTRIDE_OP_WHERE) || !has_constant_matrix(node) || result->type != RESTRIDE_FLOAT32 ||
        node->inputs[1]->shape.rank < 2 || where->inputs[1] != result)
        return NULL;
    const restride_value *filler = where->inputs[2];
    restride_shape rows = result->shape;
    rows.dims[rows.rank - 1] = 1;
    const bool is_zero =
        filler->is_constant && filler->data && filler->shape.rank == 0 && *(const int32_t *)filler->data == 0;
    return is_zero && shape_equal(&where->inputs[0]->shape, &rows) ? where->inputs[0] : NULL;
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
                                                const struct matmul_shape *shape, bool rounds)
{
    if (rounds)
        return microkernel_for(device->isa, GEMM_ROUNDED);
    const int64_t rows = has_constant_matrix(node) ? shape_count(&shape->batch) * shape->rows : 0;
    return microkernel_for(device->isa, gemm_type_of(node, rows));
}

static restride_status bind_weights(restride_device *device, const struct candidate *candidate,
                                    const restride_binder *binder, struct matmul_step *step)
{
    const restride_node *node = candidate->nodes[0];
    struct weight_matrix weights = matmul_weights(node);
    weights.kernel = step->kernel;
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
    step->needed_rows = node_is(candidate_last_node(candidate), RESTRIDE_OP_WHERE) ? step->output - 1 : NO_OPERAND;
    if (step->needed_rows != NO_OPERAND && !rows_kept_after(node))
        return UNSUPPORTED("the Where keeps no whole rows at these shapes");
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

/* Which rows have work is not known yet, so all items get them all, and weights that stay in the cache meanwhile. */
static void cut_columns_only(const restride_device *device, double cost, struct matmul_step *step)
{
    const int64_t most_rows = 1024, bytes = packed_bytes(step->kernel, step->shape.depth, step->shape.columns);
    struct partition *partition = &step->partition;
    const int64_t parts =
        max_i64(items_for_threads(device, cost), ceil_div(bytes, (int64_t)device->machine.l2_bytes / 2));
    partition->columns.count = min_i64(partition->columns.total, round_up(parts, device->threads));
    partition->rows.count = min_i64(partition->rows.total,
                                    max_i64(ceil_div(step->shape.rows, most_rows), parts / partition->columns.count));
}

static restride_status bind_quantizing(const restride_device *device, const restride_binder *binder,
                                       struct matmul_step *step, int64_t *scratch_bytes)
{
    const int64_t rows = shape_count(&step->shape.batch) * step->shape.rows;
    const int64_t bytes = rows * quantized_row_floats(step->shape.depth) * (int64_t)sizeof(float);
    if (rows <= MOST_THIN_ROWS) {
        *scratch_bytes = bytes;
        return RESTRIDE_OK;
    }
    const double cost =
        cost_of(device, VECTOR_OPERATIONS, 20 * (double)(rows * step->shape.depth) / isa_lanes(device->isa));
    step->quantized_rows = parts_of(rows, 1, items_wanted(device, cost));
    binder->reserve_shared_scratch(binder->host, (size_t)bytes);
    return binder->add_task(binder->host,
                            &(restride_task){quantize_ahead, step, (size_t)step->quantized_rows.count, 0, cost});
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
    const struct microkernel *kernel = step->kernel = microkernel_of(device, node, shape, candidate->variant);
    step->a_is_rounded = candidate->operands[0].is_rounded;
    step->c_is_rounded = candidate->operands[candidate->input_count].is_rounded;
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
    if (step->needed_rows != NO_OPERAND && shape->rows > MOST_THIN_ROWS)
        cut_columns_only(device, candidate->cost, step);
    int64_t scratch_bytes = step->staged_offset =
        step->weights.constant ? gemm_scratch_bytes(kernel, shape->depth) : plan_packing_in_runs(device, step);
    if (kernel->quantize_row)
        TRY(bind_quantizing(device, binder, step, &scratch_bytes));
    if (bytes_need_staging(kernel, node->inputs[0]->type, shape->depth)) {
        step->staging = staging_kernels_for(device->isa);
        scratch_bytes += largest_part(&step->partition.rows) * kernel->tile_rows * scratch_pitch(shape->depth);
    }
    return binder->add_task(binder->host, &(restride_task){run_block, step, partition_items(&step->partition),
                                                           (size_t)scratch_bytes, candidate->cost});
}

static const struct kernel *kernel_for(const restride_node *node, bool rounds)
{
    static const struct kernel rounding = {"matmul_bf16", bind_matmul};
    if (rounds)
        return &rounding;
    static const struct kernel kernels[] = {
        {"matmul", bind_matmul}, {"integer_matmul", bind_matmul}, {"weight_only_matmul", bind_matmul}};
    return &kernels[node_is(node, RESTRIDE_OP_MATMUL) ? 0 : node_is(node, RESTRIDE_OP_WEIGHT_ONLY_MATMUL) ? 2 : 1];
}

static restride_status offer_with_needed_rows(struct candidate candidate, const struct offers *offers)
{
    const restride_value *condition = rows_kept_after(candidate.nodes[0]);
    if (!condition)
        return RESTRIDE_OK;
    candidate.nodes[candidate.node_count++] = next_in_chain(candidate.nodes[0]);
    candidate.output_count = 0;
    candidate_reads(&candidate, condition, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    candidate_writes(&candidate, candidate.nodes[1]->outputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    return offers->add(offers->host, &candidate);
}

/* The variant says whether it rounds. */
static struct candidate matmul_candidate(const restride_device *device, const restride_node *node,
                                         struct matmul_shape shape, bool rounds)
{
    const struct microkernel *kernel = microkernel_of(device, node, &shape, rounds);
    struct candidate candidate = candidate_for(kernel_for(node, rounds), node, RESTRIDE_LAYOUT_AUTO);
    candidate.variant = rounds;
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
    candidate.peak_cost = peak_cost(device, kernel, candidate.flops);
    return candidate;
}

static void take_rounded(restride_operand *operand)
{
    operand->is_rounded = true;
    operand->spacing = RESTRIDE_DENSE;
}

/* Rows must be whole steps of the micro-kernel, which reads nothing else. */
static bool can_lie_rounded(const struct microkernel *kernel, const restride_value *value)
{
    return !value->is_constant && value->shape.dims[value->shape.rank - 1] % kernel->depth_step == 0;
}

/* The input may come rounded or be rounded here, and the result may leave rounded for another such MatMul. */
static restride_status offer_rounded(const restride_device *device, const restride_node *node,
                                     const struct matmul_shape *shape, const struct offers *offers)
{
    const int64_t columns_of_an_item = 192;
    const struct microkernel *kernel = microkernel_of(device, node, shape, true);
    const restride_value *input = node->inputs[0], *output = node->outputs[0];
    const restride_node *next = output->sole_consumer;
    const bool may_leave_rounded = node_is(next, RESTRIDE_OP_MATMUL) && may_round(device->isa, next) &&
                                   next->inputs[0] == output && can_lie_rounded(kernel, output);
    for (int comes_rounded = 0; comes_rounded <= can_lie_rounded(kernel, input); comes_rounded++) {
        struct candidate candidate = matmul_candidate(device, node, *shape, true);
        if (comes_rounded) {
            take_rounded(&candidate.operands[0]);
            candidate.cost -= traffic_cost(device, value_bytes(input)) / 4;
        } else {
            candidate.cost += rounding_cost(device, (double)shape_count(&input->shape)) *
                              (double)ceil_div(shape->columns, columns_of_an_item);
            TRY(offer_with_needed_rows(candidate, offers));
        }
        TRY(offers->add(offers->host, &candidate));
        take_rounded(&candidate.operands[candidate.input_count]);
        candidate.cost += rounding_cost(device, (double)shape_count(&output->shape));
        if (may_leave_rounded)
            TRY(offers->add(offers->host, &candidate));
    }
    return RESTRIDE_OK;
}

restride_status offer_matmul(restride_device *device, const restride_node *node, const struct offers *offers)
{
    struct matmul_shape shape;
    if (!matmul_shape_of(node, &shape))
        return RESTRIDE_OK;
    if (may_round(device->isa, node) && has_constant_matrix(node))
        TRY(offer_rounded(device, node, &shape, offers));
    const struct candidate candidate = matmul_candidate(device, node, shape, false);
    TRY(offer_with_needed_rows(candidate, offers));
    return offer_with_quantize(device, &candidate, offers);
}
