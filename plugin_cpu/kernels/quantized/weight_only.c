/* WeightOnlyMatMul. A row or two read the packed steps themselves; more rows share a few dequantised panels. */
#include "plugin_cpu/kernels/quantized/weight_only.h"

#include "ir/base/quantization.h"
#include "plugin_cpu/kernels/gemm/partition.h"
#include "plugin_cpu/kernels/matmul/product.h"
#include "plugin_cpu/kernels/quantized/quantized.h"

enum { MOST_SINGLE_ROWS = 2, ROW_COLUMNS = 4 * PANEL };

struct weight_only_step {
    struct product_shape shape;
    const struct weight_only_kernels *kernels;
    const struct gemm_kernels *gemm;
    const struct pointwise_kernels *pointwise;
    struct block_weights weights;
    struct matrix_strides a, c, residual;
    struct epilogue epilogue;
    int output;
    struct partition partition;
    int64_t columns_per_unit;
};

/* All but the panels. */
static struct gemm part_of(const struct weight_only_step *step, void *const *operands, const struct block *block,
                           int64_t unit)
{
    const struct product_shape *shape = &step->shape;
    const int64_t row = block->first_row * TILE_ROWS, column = unit * step->columns_per_unit;
    const int64_t a = batch_offset(&shape->batch, &step->a, block->batch) + row * step->a.row;
    const int64_t c = batch_offset(&shape->batch, &step->c, block->batch) + row * step->c.row;
    const int64_t residual = batch_offset(&shape->batch, &step->residual, block->batch) + row * step->residual.row;
    return (struct gemm){
        .rows = min_i64(block->end_row * TILE_ROWS, shape->rows) - row,
        .columns = min_i64(step->columns_per_unit, shape->columns - column),
        .depth = shape->depth,
        .a = (const float *)operands[0] + a,
        .a_row_stride = step->a.row,
        .c = (float *)operands[step->output] + c + column,
        .c_map = row_major_map(step->c.row),
        .residual = operand_or_null(operands, step->epilogue.residual, residual + column),
        .residual_map = row_major_map(step->residual.row),
        .bias = operand_or_null(operands, step->epilogue.bias, column),
        .activation = step->epilogue.activation,
    };
}

static restride_status run_on_panels(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct weight_only_step *step = state;
    const struct block block = partition_block(&step->partition, item);
    for (int64_t unit = block.first_column; unit < block.end_column; unit++) {
        struct gemm gemm = part_of(step, operands, &block, unit);
        step->kernels->dequantize(&step->weights, unit * step->columns_per_unit, gemm.columns, scratch);
        gemm.panels = scratch;
        step->gemm->multiply(&gemm);
    }
    return RESTRIDE_OK;
}

static restride_status run_single_rows(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct weight_only_step *step = state;
    const struct block block = partition_block(&step->partition, item);
    bool is_prepared[MOST_SINGLE_ROWS] = {false};
    for (int64_t unit = block.first_column; unit < block.end_column; unit++) {
        const int64_t column = unit * step->columns_per_unit;
        const struct gemm part = part_of(step, operands, &block, unit);
        for (int64_t row = 0; row < part.rows; row++) {
            float *prepared = (float *)scratch + row * row_floats(&step->weights), *c = part.c + row * step->c.row;
            float sums[ROW_COLUMNS];
            const float *a = part.a + row * step->a.row;
            if (unit == block.first_column)
                is_prepared[row] = step->kernels->prepare_row(&step->weights, a, prepared);
            if (is_prepared[row])
                step->kernels->multiply_row(&step->weights, prepared, column, part.columns, sums);
            else
                step->kernels->multiply_plain_row(&step->weights, a, column, part.columns, sums);
            for (int64_t i = 0; i < part.columns; i++)
                c[i] = sums[i] + (part.bias ? part.bias[i] : 0) +
                       (part.residual ? part.residual[row * step->residual.row + i] : 0);
            step->pointwise->activate_span(&part.activation, c, part.columns);
        }
    }
    return RESTRIDE_OK;
}

static double product_cost(const restride_device *device, const struct product_shape *shape)
{
    return gemm_cost(device->isa, shape_count(&shape->batch) * shape->rows + 1, shape->columns, shape->depth);
}

static struct block_weights sizes_of(const restride_node *node, int64_t depth)
{
    const int bits = (int)type_bits(node->inputs[1]->type);
    const int64_t block = min_i64(depth, attr_int(node->attrs, "block_size"));
    return (struct block_weights){bits, depth, ceil_div(depth * bits, WORD_BITS), ceil_div(block * bits, WORD_BITS),
                                  ceil_div(depth, block)};
}

static restride_status bind_weight_only(restride_device *device, const restride_candidate *candidate,
                                        const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    struct weight_only_step *step;
    TRY_BIND_NEW(step, binder, 1);
    struct product_shape *shape = &step->shape;
    *shape = matrix_product_shape(node);
    step->kernels = weight_only_kernels_for(device->isa);
    step->gemm = gemm_kernels_for(device->isa);
    step->pointwise = pointwise_kernels_for(device->isa);
    step->weights = sizes_of(node, shape->depth);
    TRY(bind_block_weights(device, binder, node, &step->weights));
    step->output = 1;
    step->epilogue = epilogue_bind(node, &step->output);
    struct matrix_strides *strides[] = {&step->a, &step->c, &step->residual};
    const int indices[] = {0, step->output, step->epilogue.residual};
    for (size_t i = 0; i < COUNT_OF(indices) && indices[i] != NO_OPERAND; i++)
        *strides[i] = matrix_strides_of(&operands[indices[i]], &shape->batch, operands[0].shape.rank > 1, true);
    merge_batch_into_rows(shape, &step->a, &step->c, &step->residual);

    const bool has_few_rows = shape->rows <= MOST_SINGLE_ROWS;
    const double cost = product_cost(device, shape);
    step->columns_per_unit = has_few_rows ? ROW_COLUMNS : round_up(step->gemm->tile_columns, PANEL);
    step->partition =
        partition_product(device, &(struct product_size){shape_count(&shape->batch), ceil_div(shape->rows, TILE_ROWS),
                                                         min_i64(shape->rows, TILE_ROWS),
                                                         ceil_div(shape->columns, step->columns_per_unit),
                                                         step->columns_per_unit, shape->depth, shape->depth, cost});
    const int64_t floats =
        has_few_rows ? shape->rows * row_floats(&step->weights) : packed_floats(shape->depth, step->columns_per_unit);
    return binder->add_task(binder->host,
                            &(restride_task){has_few_rows ? run_single_rows : run_on_panels, step,
                                             partition_items(&step->partition), (size_t)floats * sizeof(float), cost});
}

static const struct kernel weight_only_kernel = {"weight_only_matmul", bind_weight_only};

static bool is_absent_or_constant(const restride_value *value)
{
    return !value || value->is_constant;
}

restride_status offer_weight_only_matmul(restride_device *device, const restride_node *node,
                                         const restride_offers *offers)
{
    if (!node_is(node, "WeightOnlyMatMul") || !node->inputs[1]->is_constant ||
        !is_absent_or_constant(input_of(node, BLOCK_SCALES_INPUT)) ||
        !is_absent_or_constant(input_of(node, BLOCK_ZEROS_INPUT)))
        return RESTRIDE_OK;
    const struct product_shape shape = matrix_product_shape(node);
    const struct block_weights sizes = sizes_of(node, shape.depth);
    if (sizes.blocks > 1 && attr_int(node->attrs, "block_size") * sizes.bits % WORD_BITS)
        return RESTRIDE_OK;
    restride_candidate candidate = candidate_for(&weight_only_kernel, node, RESTRIDE_LAYOUT_AUTO);
    candidate_reads(&candidate, node->inputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    epilogue_offer(&candidate, node, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    candidate_writes(&candidate, node->outputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    candidate.cost = product_cost(device, &shape) + epilogue_cost(device, device->isa, node);
    candidate.flops = product_flops(&shape);
    return offers->add(offers->host, &candidate);
}
