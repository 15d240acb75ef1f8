/* DynamicQuantizeLinear: one task finds the range of each piece, and a second one quantises the pieces. */
#include "plugin_cpu/kernels/quantized/quantized.h"

#include "plugin_cpu/kernels/quantized/quant_params.h"

enum { FLOATS, QUANTIZED, SCALE, ZERO, RANGES };

/* So that no two threads write one cache line of quantised values. */
enum { PIECE_MULTIPLE = 64 };

struct dynamic_step {
    const struct quantize_kernels *kernels;
    struct parts pieces;
};

static restride_status find_range(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct dynamic_step *step = state;
    const struct part piece = part_at(&step->pieces, (int64_t)item);
    ((struct float_range *)operands[RANGES])[item] =
        step->kernels->range((const float *)operands[FLOATS] + piece.first, piece.end - piece.first);
    return RESTRIDE_OK;
}

static restride_status quantize_piece(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct dynamic_step *step = state;
    const struct float_range whole = step->kernels->range(operands[RANGES], 2 * step->pieces.count);
    const struct quantization found = quantization_of_range(whole.low, whole.high);
    const struct part piece = part_at(&step->pieces, (int64_t)item);
    step->kernels->quantize((const float *)operands[FLOATS] + piece.first, (uint8_t *)operands[QUANTIZED] + piece.first,
                            piece.end - piece.first, (struct quant_params){found.scale, found.zero});
    if (item == 0) {
        *(float *)operands[SCALE] = found.scale;
        *(uint8_t *)operands[ZERO] = (uint8_t)found.zero;
    }
    return RESTRIDE_OK;
}

static restride_status bind_dynamic(restride_device *device, const struct candidate *candidate,
                                    const restride_desc *operands, const restride_binder *binder)
{
    (void)candidate;
    struct dynamic_step *step;
    TRY_BIND_NEW(step, binder, 1);
    step->kernels = quantize_kernels_for(device->isa);
    const int64_t count = shape_count(&operands[FLOATS].shape);
    const double cost = traffic_cost(device, (double)count * 2 * sizeof(float));
    step->pieces = parts_of(count, PIECE_MULTIPLE, items_for_threads(device, cost));
    binder->reserve_shared_scratch(binder->host, (size_t)step->pieces.count * sizeof(struct float_range));
    TRY(binder->add_task(binder->host, &(restride_task){find_range, step, (size_t)step->pieces.count, 0, cost / 2}));
    return binder->add_task(binder->host,
                            &(restride_task){quantize_piece, step, (size_t)step->pieces.count, 0, cost / 2});
}

static const struct kernel dynamic_kernel = {"dynamic_quantize", bind_dynamic};

restride_status offer_dynamic_quantize(restride_device *device, const restride_node *node, const struct offers *offers)
{
    if (!node_is(node, RESTRIDE_OP_DYNAMIC_QUANTIZE))
        return RESTRIDE_OK;
    const restride_shape *shape = &node->inputs[0]->shape;
    const restride_layout last = shape->rank < 3 ? RESTRIDE_LAYOUT_PLANAR : RESTRIDE_LAYOUT_CHANNELS_LAST;
    for (restride_layout layout = RESTRIDE_LAYOUT_PLANAR; layout <= last; layout++) {
        struct candidate candidate = candidate_for(&dynamic_kernel, node, RESTRIDE_LAYOUT_AUTO);
        candidate_reads(&candidate, node->inputs[0], layout, RESTRIDE_DENSE);
        for (size_t i = 0; i < node->output_count; i++)
            candidate_writes(&candidate, node->outputs[i], i ? RESTRIDE_LAYOUT_PLANAR : layout, RESTRIDE_DENSE);
        candidate.cost = traffic_cost(device, (double)shape_count(shape) * 2 * sizeof(float));
        TRY(offers->add(offers->host, &candidate));
    }
    return RESTRIDE_OK;
}
