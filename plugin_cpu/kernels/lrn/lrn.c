#include "plugin_cpu/kernels/lrn/lrn.h"

#include <math.h>

#define BUFFER_FLOATS 1024
/* An item's channels share most of what they read. */
#define PLANAR_CHANNEL_GRAIN 4

static struct lrn lrn_of(const restride_node *node, enum isa isa)
{
    const int64_t size = attr_int(node->attrs, "size"), channels = node->inputs[0]->shape.dims[1];
    struct lrn lrn = {.power = LRN_ANY_POWER,
                      .bias = attr_float(node->attrs, "bias"),
                      .scale = attr_float(node->attrs, "alpha") / (float)size,
                      .beta = attr_float(node->attrs, "beta"),
                      .before = min_i64((size - 1) / 2, channels - 1),
                      .after = min_i64(size / 2, channels - 1)};
    if (lrn.beta == 0.75F)
        lrn.power = LRN_THREE_QUARTERS;
    else if (lrn.beta == 0.5F)
        lrn.power = LRN_HALF;
    else if (lrn.beta == 1)
        lrn.power = LRN_ONE;
    lrn.huge_sum = 1e37F / fmaxf(1, fabsf(lrn.scale));
    lrn.buffer_pitch = round_up(channels + lrn.after, isa_lanes(isa));
    lrn.buffer_pixels = max_i64(1, BUFFER_FLOATS / lrn.buffer_pitch);
    return lrn;
}

static double lrn_cost(const restride_device *device, const restride_node *node, restride_layout layout)
{
    static const double power_operations[] = {
        [LRN_THREE_QUARTERS] = 12, [LRN_HALF] = 12, [LRN_ONE] = 6, [LRN_ANY_POWER] = 50};
    const enum isa isa = isa_for_block(device->isa, layout_block(layout));
    const struct lrn lrn = lrn_of(node, isa);
    const restride_shape *shape = &node->inputs[0]->shape;
    const int64_t pixels = shape_product(shape, 2, shape->rank), lanes = isa_lanes(isa);
    const double per_vector = (double)(lrn.before + lrn.after + 1) + power_operations[lrn.power];
    const int64_t buffered_vectors = lrn.buffer_pitch / lanes;
    const double per_image = layout == RESTRIDE_LAYOUT_PLANAR
                                 ? (double)shape->dims[1] * ((double)ceil_div(pixels, lanes) * per_vector + 60)
                                 : (double)pixels * ((double)buffered_vectors * (per_vector + 9) + 10);
    return cost_of(device, VECTOR_OPERATIONS, (double)shape->dims[0] * per_image) +
           traffic_cost(device, 2.0 * sizeof(float) * (double)shape_count(shape)) / 2;
}

static restride_status bind_lrn(restride_device *device, const struct candidate *candidate,
                                const restride_desc *operands, const restride_binder *binder)
{
    const restride_shape *shape = &operands[0].shape;
    const enum isa isa = isa_for_block(device->isa, operands[0].block);
    const bool is_planar = candidate->layout == RESTRIDE_LAYOUT_PLANAR;
    struct lrn *lrn;
    TRY_BIND_NEW(lrn, binder, 1);
    *lrn = lrn_of(candidate->nodes[0], isa);
    restride_task task = {.state = lrn, .cost = lrn_cost(device, candidate->nodes[0], candidate->layout)};
    int64_t wanted = items_wanted(device, task.cost);
    lrn->images = parts_cut(shape->dims[0], 1, &wanted);
    lrn->channels = parts_cut(shape->dims[1], is_planar ? PLANAR_CHANNEL_GRAIN : shape->dims[1], &wanted);
    lrn->pixels = parts_cut(shape_product(shape, 2, shape->rank), is_planar ? 1024 : 1, &wanted);
    task.items = (size_t)(lrn->images.count * lrn->channels.count * lrn->pixels.count);
    lrn->input = map_in_layout(&operands[0], candidate->layout);
    lrn->output = map_in_layout(&operands[1], candidate->layout);
    if (is_planar) {
        task.run = lrn_kernels_for(isa)->run_planar;
        task.scratch_bytes = LRN_PLANAR_TILE * sizeof(float);
    } else {
        task.run = lrn_kernels_for(isa)->run_channels;
        task.scratch_bytes =
            2 * (size_t)(lrn->buffer_pixels * lrn->buffer_pitch + lrn_buffer_margin(lrn)) * sizeof(float);
    }
    return binder->add_task(binder->host, &task);
}

restride_status offer_lrn(restride_device *device, const restride_node *node, const struct offers *offers)
{
    static const struct kernel planar = {"lrn_planar", bind_lrn};
    static const struct kernel channels = {"lrn_channels", bind_lrn};
    if (!node_is(node, RESTRIDE_OP_LRN) || node->inputs[0]->type != RESTRIDE_FLOAT32 || node->inputs[0]->shape.rank < 3)
        return RESTRIDE_OK;
    /* A power through the logarithm needs a positive base. */
    const struct lrn lrn = lrn_of(node, device->isa);
    if (lrn.power == LRN_ANY_POWER && !(lrn.bias > 0 && lrn.scale >= 0))
        return RESTRIDE_OK;
    for (restride_layout layout = FIRST_LAYOUT; layout <= LAST_LAYOUT; layout++) {
        struct candidate candidate =
            candidate_for(layout == RESTRIDE_LAYOUT_PLANAR ? &planar : &channels, node, layout);
        candidate.cost = lrn_cost(device, node, layout);
        candidate.flops = (double)shape_count(&node->inputs[0]->shape) * (double)(2 * (lrn.before + lrn.after) + 6);
        candidate_reads(&candidate, node->inputs[0], layout, RESTRIDE_CHANNEL_GAPS);
        candidate_writes(&candidate, node->outputs[0], layout, RESTRIDE_CHANNEL_GAPS);
        TRY(offers->add(offers->host, &candidate));
    }
    return RESTRIDE_OK;
}
