/* Ranks the lanes of [outer, size, inner], each on one thread. */
#include "plugin_cpu/kernels/top_k/top_k.h"

#include "ir/tensor/element.h"
#include "plugin_cpu/kernels/dense_candidate.h"

struct top_k {
    const struct ranking_kernels *kernels;
    restride_type type;
    bool largest, has_values, is_backward;
    int64_t size, inner, k;
    struct parts lanes;
};

struct lane {
    const void *first;
    int64_t step;
};

static int64_t wide_element(struct lane lane, int64_t place)
{
    return ((const int64_t *)lane.first)[place * lane.step];
}

/* False if an int64 does not fit. */
static bool copy_lane(const struct top_k *top, struct lane lane, int32_t *to)
{
    bool fits = true;
    if (top->type == RESTRIDE_INT64)
        for (int64_t i = 0; i < top->size; i++) {
            to[i] = (int32_t)wide_element(lane, i);
            fits &= to[i] == wide_element(lane, i);
        }
    else
        for (int64_t i = 0; i < top->size; i++)
            memcpy(to + i, (const int32_t *)lane.first + i * lane.step, sizeof *to);
    return fits;
}

/* By the low halves, which have no sign, and then by the high ones. */
static void sort_wide_lane(const struct top_k *top, struct lane lane, struct ranking *ranking)
{
    const int32_t flip = top->largest ? 0 : -1;
    for (int32_t i = 0; i < top->size; i++) {
        ranking->keys[i] = (int32_t)wide_element(lane, i) ^ INT32_MIN ^ flip;
        ranking->places[i] = i;
    }
    top->kernels->sort(ranking, top->size);
    for (int64_t i = 0; i < top->size; i++)
        ranking->keys[i] = (int32_t)(wide_element(lane, ranking->places[i]) >> 32) ^ flip;
    top->kernels->sort(ranking, top->size);
}

static void rank_lane(const struct top_k *top, struct lane lane, struct ranking *ranking)
{
    const bool is_ready = lane.step == 1 && top->type != RESTRIDE_INT64;
    if (!is_ready && !copy_lane(top, lane, ranking->keys)) {
        sort_wide_lane(top, lane, ranking);
        return;
    }
    top->kernels->make_keys(is_ready ? lane.first : ranking->keys, top->size, top->type == RESTRIDE_FLOAT32,
                            top->largest, ranking->keys);
    top->kernels->select(ranking, top->size, top->k);
}

static void write_best(const struct top_k *top, struct lane lane, const int32_t *places, void *const *operands,
                       int64_t first)
{
    int64_t *indices = operands[1 + top->has_values];
    for (int64_t i = 0, to = first; i < top->k; i++, to += top->inner) {
        indices[to] = top->is_backward ? top->size - 1 - places[i] : places[i];
        if (top->has_values && top->type == RESTRIDE_INT64)
            ((int64_t *)operands[1])[to] = wide_element(lane, places[i]);
        else if (top->has_values)
            memcpy((int32_t *)operands[1] + to, (const int32_t *)lane.first + places[i] * lane.step, sizeof(int32_t));
    }
}

static restride_status run_lanes(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct top_k *top = state;
    const struct part lanes = parts_take(&top->lanes, &item);
    const int64_t room = round_up(top->size, RANKING_GRAIN), bytes = (int64_t)type_bytes(top->type);
    int32_t *arrays = scratch;
    for (int64_t index = lanes.first; index < lanes.end; index++) {
        const int64_t outer = index / top->inner, column = index % top->inner;
        const int64_t first = (outer * top->size + (top->is_backward ? top->size - 1 : 0)) * top->inner + column;
        const struct lane lane = {(const char *)operands[0] + first * bytes,
                                  top->is_backward ? -top->inner : top->inner};
        struct ranking ranking = {arrays, arrays + room, arrays + 2 * room, arrays + 3 * room};
        rank_lane(top, lane, &ranking);
        write_best(top, lane, ranking.places, operands, outer * top->k * top->inner + column);
    }
    return RESTRIDE_OK;
}

static double ranking_cost(const restride_device *device, const restride_node *node)
{
    const double count = (double)shape_count(&node->inputs[0]->shape);
    return traffic_cost(device, count * sizeof(float)) +
           cost_of(device, VECTOR_OPERATIONS, 12 * count / isa_lanes(device->isa)) +
           cost_of(device, SCALAR_OPERATIONS, 100 * (double)shape_count(&node->outputs[0]->shape));
}

static bool places_fit(const restride_node *node)
{
    const restride_shape *shape = &node->inputs[0]->shape;
    return shape->dims[attr_axis(node->attrs, "axis", shape->rank)] <= INT32_MAX - RANKING_GRAIN;
}

static restride_status bind_top_k(restride_device *device, const struct candidate *candidate,
                                  const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    const restride_shape *shape = &operands[0].shape;
    const int axis = attr_axis(node->attrs, "axis", shape->rank);
    if (!places_fit(node))
        return UNSUPPORTED("the axis is too long for the kernel");
    struct top_k *top;
    TRY_BIND_NEW(top, binder, 1);
    top->kernels = ranking_kernels_for(device->isa);
    top->type = operands[0].type;
    top->has_values = node_is(node, RESTRIDE_OP_TOP_K);
    top->largest = node_is(node, RESTRIDE_OP_ARG_MAX) || attr_int_or(node->attrs, "largest", 0);
    top->is_backward = attr_int_or(node->attrs, "select_last_index", 0);
    top->size = shape->dims[axis];
    top->inner = shape_product(shape, axis + 1, shape->rank);
    top->k = top->has_values ? operands[1].shape.dims[axis] : 1;
    const double cost = ranking_cost(device, node);
    top->lanes = parts_of(shape_count(shape) / top->size, 1, items_wanted(device, cost));
    const size_t scratch_bytes = 4 * (size_t)round_up(top->size, RANKING_GRAIN) * sizeof(int32_t);
    return binder->add_task(binder->host,
                            &(restride_task){run_lanes, top, (size_t)top->lanes.count, scratch_bytes, cost});
}

static const struct kernel top_k_kernel = {"top_k", bind_top_k};

restride_status offer_top_k(restride_device *device, const restride_node *node, const struct offers *offers)
{
    const bool is_top_k = node_is(node, RESTRIDE_OP_TOP_K);
    if (!is_top_k && !node_is(node, RESTRIDE_OP_ARG_MAX) && !node_is(node, RESTRIDE_OP_ARG_MIN))
        return RESTRIDE_OK;
    const restride_type type = node->inputs[0]->type;
    if ((type != RESTRIDE_INT32 && type != RESTRIDE_INT64 && !(is_top_k && type == RESTRIDE_FLOAT32)) ||
        !places_fit(node))
        return RESTRIDE_OK;
    const struct candidate candidate = dense_candidate(&top_k_kernel, node, 1, ranking_cost(device, node));
    return offers->add(offers->host, &candidate);
}
