#include "plugin_cpu/kernels/attention/attention.h"

enum { X, COSINES, SINES, RESULT, OPERATIONS_PER_VECTOR = 7 };

struct rotary_step {
    restride_shape batch;
    struct matrix_strides strides[RESULT + 1];
    struct rotary_rows rows; /* of one whole matrix, without its addresses */
    struct parts parts;      /* of the rows of all matrices */
    const struct attention_kernels *kernels;
};

static restride_status run_part(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct rotary_step *step = state;
    const struct part part = part_at(&step->parts, (int64_t)item);
    struct rotary_rows rows = step->rows;
    for (int64_t first = part.first; first < part.end; first += rows.count) {
        const int64_t matrix = first / step->rows.count, row = first % step->rows.count;
        float *at[RESULT + 1];
        for (int i = X; i <= RESULT; i++)
            at[i] = (float *)operands[i] + batch_offset(&step->batch, &step->strides[i], matrix) +
                    row * step->strides[i].row;
        rows.from = at[X];
        rows.cosines = at[COSINES];
        rows.sines = at[SINES];
        rows.to = at[RESULT];
        rows.count = min_i64(step->rows.count - row, part.end - first);
        step->kernels->rotate(&rows);
    }
    return RESTRIDE_OK;
}

static restride_status bind_rotary(restride_device *device, const struct candidate *candidate,
                                   const restride_desc *operands, const restride_binder *binder)
{
    const restride_attrs attrs = candidate->nodes[0]->attrs;
    const restride_shape *shape = &operands[RESULT].shape;
    const int64_t size = shape->dims[shape->rank - 1], width = attr_int(attrs, "rotary_embedding_dim");
    struct rotary_step *step;
    TRY_BIND_NEW(step, binder, 1);
    step->batch = *shape;
    step->batch.rank -= 2;
    for (int i = X; i <= RESULT; i++)
        step->strides[i] = matrix_strides_of(&operands[i], &step->batch, true, true);
    step->rows = (struct rotary_rows){.count = shape->dims[shape->rank - 2],
                                      .from_stride = step->strides[X].row,
                                      .cosine_stride = step->strides[COSINES].row,
                                      .sine_stride = step->strides[SINES].row,
                                      .to_stride = step->strides[RESULT].row,
                                      .size = size,
                                      .width = width ? width : size,
                                      .interleaves = attr_int(attrs, "interleaved"),
                                      .by_element = attr_int(attrs, "by_element")};
    step->parts = parts_of(shape_count(shape) / size, 1, items_wanted(device, candidate->cost));
    step->kernels = attention_kernels_for(device->isa);
    return binder->add_task(binder->host,
                            &(restride_task){run_part, step, (size_t)step->parts.count, 0, candidate->cost});
}

static const struct kernel rotary_kernel = {"rotary", bind_rotary};

restride_status offer_rotary(restride_device *device, const restride_node *node, const struct offers *offers)
{
    if (!node_is(node, RESTRIDE_OP_ROTARY) || !is_all_float32(node) || node->outputs[0]->shape.rank < 2)
        return RESTRIDE_OK;
    struct candidate candidate = candidate_for(&rotary_kernel, node, RESTRIDE_LAYOUT_AUTO);
    for (int i = X; i <= SINES; i++)
        candidate_reads(&candidate, node->inputs[i], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    candidate_writes(&candidate, node->outputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    const double elements = (double)shape_count(&node->outputs[0]->shape);
    candidate.overwritable_inputs = 1;
    candidate.flops = 3 * elements;
    candidate.cost = traffic_cost(device, 2 * value_bytes(node->outputs[0])) +
                     cost_of(device, VECTOR_OPERATIONS, OPERATIONS_PER_VECTOR * elements / isa_lanes(device->isa));
    return offers->add(offers->host, &candidate);
}
