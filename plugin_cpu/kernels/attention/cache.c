/* AppendToCache. Where the present is the past itself, only the fresh rows are written. */
#include "plugin_cpu/kernels/attention/attention.h"

enum { PRESENT = STARTS_INPUT + 1 };

struct append_step {
    restride_shape heads;
    struct matrix_strides strides[PRESENT + 1];
    int64_t old, added, length, element_bytes, row_bytes;
};

static restride_status run_head(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct append_step *step = state;
    const int64_t head = (int64_t)item, sample = head / step->heads.dims[1];
    const int64_t start = ((const int64_t *)operands[STARTS_INPUT])[sample * step->strides[STARTS_INPUT].column];
    TRY(check_cache_room(start, step->added, step->length));
    const char *past = address_of(operands[PAST_INPUT], head * step->old, step->row_bytes);
    const char *fresh = address_of(operands[FRESH_INPUT], batch_offset(&step->heads, &step->strides[FRESH_INPUT], head),
                                   step->element_bytes);
    char *present = address_of(operands[PRESENT], head * step->length, step->row_bytes);
    if (present != past)
        memcpy(present, past, (size_t)(step->old * step->row_bytes));
    memset(present + step->old * step->row_bytes, 0, (size_t)((step->length - step->old) * step->row_bytes));
    for (int64_t row = 0; row < step->added; row++)
        memcpy(present + (start + row) * step->row_bytes,
               address_of(fresh, row * step->strides[FRESH_INPUT].row, step->element_bytes), (size_t)step->row_bytes);
    return RESTRIDE_OK;
}

static restride_status bind_append(restride_device *device, const struct candidate *candidate,
                                   const restride_desc *operands, const restride_binder *binder)
{
    (void)device;
    const restride_shape *shape = &operands[PRESENT].shape;
    const int64_t element_bytes = (int64_t)type_bytes(operands[PRESENT].type);
    struct append_step *step;
    TRY_BIND_NEW(step, binder, 1);
    *step = (struct append_step){{2, {shape->dims[0], shape->dims[1]}},
                                 .old = operands[PAST_INPUT].shape.dims[CACHE_LENGTH_AXIS],
                                 .added = operands[FRESH_INPUT].shape.dims[CACHE_LENGTH_AXIS],
                                 .length = shape->dims[CACHE_LENGTH_AXIS],
                                 .element_bytes = element_bytes,
                                 .row_bytes = shape->dims[3] * element_bytes};
    for (int i = FRESH_INPUT; i <= STARTS_INPUT; i++)
        step->strides[i] = matrix_strides_of(&operands[i], &step->heads, true, true);
    return binder->add_task(binder->host,
                            &(restride_task){run_head, step, (size_t)shape_count(&step->heads), 0, candidate->cost});
}

static const struct kernel append_kernel = {"append_to_cache", bind_append};

restride_status offer_append_to_cache(restride_device *device, const restride_node *node, const struct offers *offers)
{
    if (!node_is(node, RESTRIDE_OP_APPEND_TO_CACHE) || type_is_packed(node->outputs[0]->type))
        return RESTRIDE_OK;
    struct candidate candidate = candidate_for(&append_kernel, node, RESTRIDE_LAYOUT_AUTO);
    for (int i = PAST_INPUT; i <= STARTS_INPUT; i++)
        candidate_reads(&candidate, node->inputs[i], RESTRIDE_LAYOUT_PLANAR,
                        i == PAST_INPUT ? RESTRIDE_DENSE : RESTRIDE_INNER_CONTIGUOUS);
    candidate_writes(&candidate, node->outputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    candidate.cost = attr_int(node->attrs, "in_place")
                         ? traffic_cost(device, 2 * value_bytes(node->inputs[FRESH_INPUT]))
                         : cost_of(device, MEMORY_BYTES, 2 * value_bytes(node->outputs[0]));
    return offers->add(offers->host, &candidate);
}
