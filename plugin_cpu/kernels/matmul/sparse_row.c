/* A single row times weights that come from memory, as in a classifier's dense layers. After a Relu half of the row or
 * more is zeros, and the weights that those would meet are never read. For that they lie in long rows, not in panels.
 */
#include "plugin_cpu/kernels/matmul/operands.h"

#include "plugin_cpu/kernels/gemm/row.h"
#include "plugin_cpu/kernels/gemm/weights.h"
#include "plugin_cpu/kernels/parts.h"

/* Fewer weights stay in a cache, or are not worth a form of their own. Shorter rows waste what the core fetches ahead.
 */
enum { FEWEST_WEIGHTS = 1 << 20, FEWEST_COLUMNS = 256 };

struct sparse_row_step {
    const struct microkernel *kernel;
    const struct row_kernels *row;
    const struct pointwise_kernels *pointwise;
    struct long_rows weights;
    int64_t depth, columns;
    struct parts parts; /* of each block of columns */
    struct epilogue epilogue;
    int output;
};

static restride_status run_columns(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct sparse_row_step *step = state;
    const int64_t width = step->weights.width;
    const struct part part = parts_take(&step->parts, &item);
    const int64_t column = (int64_t)item * width + part.first;
    const int64_t columns = min_i64(part.end - part.first, step->columns - column);
    if (columns <= 0)
        return RESTRIDE_OK;

    /* Zero times an infinite weight is a NaN. */
    const float *a = operands[0];
    const bool keeps_zeros = !step->weights.are_finite;
    float *sums = scratch;
    int32_t *indices = (int32_t *)(sums + width);
    int64_t count = 0;
    for (int32_t k = 0; k < step->depth; k++) {
        indices[count] = k;
        count += (a[k] != 0) | keeps_zeros;
    }
    const void *weights =
        address_of(step->weights.data, (int64_t)item * step->depth * width + part.first, step->kernel->weight_bits / 8);
    step->row->sum_chosen(&(struct chosen_rows){step->kernel->type, weights, columns, width, indices, count, a}, sums);
    float *to = (float *)operands[step->output] + column;
    step->row->finish(sums, operand_or_null(operands, step->epilogue.bias, column),
                      operand_or_null(operands, step->epilogue.residual, column), to, columns);
    step->pointwise->activate_span(&step->epilogue.activation, to, columns);
    return RESTRIDE_OK;
}

static bool comes_from_relu(const restride_value *value)
{
    const int most_nodes_between = 8;
    const restride_node *node = value->producer;
    for (int i = 0;
         i < most_nodes_between && (node_is(node, RESTRIDE_OP_RESHAPE) || node_is(node, RESTRIDE_OP_FLATTEN) ||
                                    node_is(node, RESTRIDE_OP_TRANSPOSE) || node_is(node, RESTRIDE_OP_MAX_POOL));
         i++)
        node = node->inputs[0]->producer;
    return node && (node_is(node, RESTRIDE_OP_RELU) || activation_from_attrs(node->attrs).kind == ACTIVATION_RELU);
}

static bool suits(const restride_node *node, struct matmul_shape *shape)
{
    return float_matmul_shape_of(node, shape) && has_constant_matrix(node) &&
           shape_count(&shape->batch) * shape->rows == 1 && shape->columns >= FEWEST_COLUMNS &&
           shape->columns * shape->depth >= FEWEST_WEIGHTS && shape->depth < INT32_MAX &&
           comes_from_relu(node->inputs[0]);
}

static restride_status bind_sparse_row(restride_device *device, const struct candidate *candidate,
                                       const restride_desc *operands, const restride_binder *binder)
{
    (void)operands;
    const restride_node *node = candidate->nodes[0];
    struct matmul_shape shape;
    if (!suits(node, &shape))
        return UNSUPPORTED("there is more than one row at these shapes");
    struct sparse_row_step *step;
    TRY_BIND_NEW(step, binder, 1);
    *step = (struct sparse_row_step){microkernel_for(device->isa, gemm_type_of(node, 1)),
                                     row_kernels_for(device->isa),
                                     pointwise_kernels_for(device->isa),
                                     .depth = shape.depth,
                                     .columns = shape.columns,
                                     .output = 1};
    step->epilogue = epilogue_bind(node, &step->output);
    struct weight_matrix weights = matmul_weights(node);
    weights.kernel = step->kernel;
    TRY(bind_long_rows(device, binder, &weights, &step->weights));
    const int64_t blocks = ceil_div(shape.columns, step->weights.width);
    int64_t cuts = ceil_div(device->threads, blocks);
    cuts += blocks * cuts % device->threads != 0;
    step->parts = parts_of(step->weights.width, PANEL, cuts);
    const size_t scratch_bytes = (size_t)step->weights.width * sizeof(float) + (size_t)shape.depth * sizeof(int32_t);
    return binder->add_task(binder->host, &(restride_task){run_columns, step, (size_t)(blocks * step->parts.count),
                                                           scratch_bytes, candidate->cost});
}

restride_status offer_sparse_row(restride_device *device, const restride_node *node, const struct offers *offers)
{
    static const struct kernel kernel = {"matmul_sparse_row", bind_sparse_row};
    const double usual_density = 0.6;
    struct matmul_shape shape;
    if (!suits(node, &shape))
        return RESTRIDE_OK;
    struct candidate candidate = candidate_for(&kernel, node, RESTRIDE_LAYOUT_AUTO);
    candidate_reads(&candidate, node->inputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    epilogue_offer(&candidate, node, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    candidate_writes(&candidate, node->outputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    const int64_t bytes = packed_bytes(microkernel_for(device->isa, gemm_type_of(node, 1)), shape.depth, shape.columns);
    candidate.cost = cost_of(device, STREAMED_BYTES, usual_density * (double)bytes) +
                     cost_of(device, SCALAR_OPERATIONS, 4 * (double)shape.depth);
    candidate.flops = matmul_flops(&shape);
    return offers->add(offers->host, &candidate);
}
