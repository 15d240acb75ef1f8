/* Gather as a copy of slices: the data is [outer, size, slice] and the result [outer, count, slice]. */
#include "plugin_cpu/kernels/gather/gather.h"

#include "ir/tensor/element.h"
#include "plugin_cpu/kernels/nest.h"

#include <inttypes.h>

struct gather {
    int axis;
    bool has_wide_indices, zero_outside;
    int64_t size, count;
    struct parts slices;
    int64_t slice_bytes;
    int64_t from_outer_stride, from_stride, to_outer_stride, to_stride; /* in bytes */
};

restride_status resolve_index(int64_t *index, int axis, int64_t size)
{
    if (*index < -size || *index >= size)
        return INVALID_ARGUMENT("the index %" PRId64 " is out of range for axis %d, which has %" PRId64, *index, axis,
                                size);
    if (*index < 0)
        *index += size;
    return RESTRIDE_OK;
}

static inline __attribute__((always_inline)) restride_status
copy_slices(const struct gather *given, void *const *operands, size_t item, size_t bytes)
{
    const struct gather g = *given;
    const void *indices = operands[1];
    const struct part slices = part_at(&g.slices, (int64_t)item);
    const int64_t first = slices.first;
    int64_t left = slices.end - first;
    for (int64_t outer = first / g.count, i = first % g.count; left; outer++, i = 0) {
        const char *from = (const char *)operands[0] + outer * g.from_outer_stride;
        char *to = (char *)operands[2] + outer * g.to_outer_stride;
        for (; i < g.count && left; i++, left--) {
            int64_t index = g.has_wide_indices ? ((const int64_t *)indices)[i] : ((const int32_t *)indices)[i];
            if (g.zero_outside && (index < -g.size || index >= g.size)) {
                memset(to + i * g.to_stride, 0, bytes);
                continue;
            }
            TRY(resolve_index(&index, g.axis, g.size));
            memcpy(to + i * g.to_stride, from + index * g.from_stride, bytes);
        }
    }
    return RESTRIDE_OK;
}

static restride_status run_slices(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct gather *gather = state;
    switch (gather->slice_bytes) {
    case 1:
        return copy_slices(gather, operands, item, 1);
    case 2:
        return copy_slices(gather, operands, item, 2);
    case 4:
        return copy_slices(gather, operands, item, 4);
    case 8:
        return copy_slices(gather, operands, item, 8);
    case 16:
        return copy_slices(gather, operands, item, 16);
    default:
        return copy_slices(gather, operands, item, (size_t)gather->slice_bytes);
    }
}

static double gather_cost(const restride_device *device, const restride_node *node)
{
    const restride_value *data = node->inputs[0];
    const int axis = attr_axis(node->attrs, "axis", data->shape.rank);
    const double elements = (double)shape_count(&node->outputs[0]->shape);
    const double slice = (double)shape_product(&data->shape, axis + 1, data->shape.rank);
    const double bytes = elements * (double)type_bytes(data->type);
    return traffic_cost(device, bytes) +
           (data->is_constant ? cost_of(device, STREAMED_BYTES, bytes) : traffic_cost(device, bytes)) +
           cost_of(device, SCALAR_OPERATIONS, elements / slice * (slice > 1 ? 24 : 6));
}

/* Picking channels from planar data leaves the strides of the batch and the channels free. */
static bool picks_planes(const restride_node *node)
{
    const int rank = node->inputs[0]->shape.rank;
    return rank >= 3 && attr_axis(node->attrs, "axis", rank) == 1 && node->inputs[1]->shape.rank == 1;
}

static restride_status bind_gather(restride_device *device, const struct candidate *candidate,
                                   const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    const restride_shape *shape = &operands[0].shape;
    const int64_t bytes = (int64_t)type_bytes(operands[0].type);
    struct gather *g;
    TRY_BIND_NEW(g, binder, 1);
    g->axis = attr_axis(node->attrs, "axis", shape->rank);
    g->has_wide_indices = operands[1].type == RESTRIDE_INT64;
    g->zero_outside = attr_int(node->attrs, "zero_outside");
    g->size = shape->dims[g->axis];
    g->count = shape_count(&operands[1].shape);
    g->slice_bytes = shape_product(shape, g->axis + 1, shape->rank) * bytes;
    const bool has_gaps = picks_planes(node);
    g->from_stride = has_gaps ? operands[0].strides[1] * bytes : g->slice_bytes;
    g->to_stride = has_gaps ? operands[2].strides[1] * bytes : g->slice_bytes;
    g->from_outer_stride = has_gaps ? operands[0].strides[0] * bytes : g->size * g->slice_bytes;
    g->to_outer_stride = has_gaps ? operands[2].strides[0] * bytes : g->count * g->slice_bytes;
    const double cost = gather_cost(device, node);
    g->slices = parts_of(shape_product(shape, 0, g->axis) * g->count, 1, items_wanted(device, cost));
    return binder->add_task(binder->host, &(restride_task){run_slices, g, (size_t)g->slices.count, 0, cost});
}

static const struct kernel gather_kernel = {"gather", bind_gather};

restride_status offer_gather(restride_device *device, const restride_node *node, const struct offers *offers)
{
    if (!node_is(node, RESTRIDE_OP_GATHER) || type_bits(node->inputs[0]->type) < 8 ||
        (node->inputs[1]->type != RESTRIDE_INT64 && node->inputs[1]->type != RESTRIDE_INT32))
        return RESTRIDE_OK;
    const bool has_gaps = picks_planes(node);
    const restride_spacing spacing = has_gaps ? RESTRIDE_CHANNEL_GAPS : RESTRIDE_DENSE;
    struct candidate candidate =
        candidate_for(&gather_kernel, node, has_gaps ? RESTRIDE_LAYOUT_PLANAR : RESTRIDE_LAYOUT_AUTO);
    candidate_reads(&candidate, node->inputs[0], RESTRIDE_LAYOUT_PLANAR, spacing);
    candidate_reads(&candidate, node->inputs[1], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    candidate_writes(&candidate, node->outputs[0], RESTRIDE_LAYOUT_PLANAR, spacing);
    candidate.cost = gather_cost(device, node);
    return offers->add(offers->host, &candidate);
}
