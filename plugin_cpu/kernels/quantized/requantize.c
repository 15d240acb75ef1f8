/* One pass for a chain of these, of which any may be missing: a DequantizeLinear or a QuantizedAdd; elementwise nodes;
 * a QuantizeLinear; and the DequantizeLinear that undoes it. */
#include "plugin_cpu/kernels/quantized/quantized.h"

#include "plugin_cpu/kernels/nest.h"
#include "plugin_cpu/kernels/pointwise/program.h"
#include "plugin_cpu/kernels/quantized/quant_params.h"

enum { MOST_SOURCES = 2, SPAN = 1024 };

/* The candidate's operands are the sources, the scales and zero points, and the output. */
struct requantize_step {
    const struct quantize_kernels *kernels;
    const struct pointwise_kernels *pointwise;
    struct nest_set nests;
    int byte_sources; /* 0: one of floats */
    int output;
    bool quantizes, dequantizes;
    struct quant_source sources[MOST_SOURCES], quantized, dequantized;
    struct pointwise_program program;
};

static void run_span(const struct requantize_step *step, void *const *operands, const int64_t *offsets, int64_t count)
{
    _Alignas(64) float buffer[SPAN];
    _Alignas(64) uint8_t bytes[SPAN];
    const int64_t target = offsets[max_i64(1, step->byte_sources)];
    float *work = step->quantizes ? buffer : (float *)operands[step->output] + target;
    const float *floats = step->byte_sources ? work : (const float *)operands[0] + offsets[0];
    for (int i = 0; i < step->byte_sources; i++)
        (i ? step->kernels->add_dequantized : step->kernels->dequantize)(
            (const uint8_t *)operands[i] + offsets[i], work, count, quant_params_from(&step->sources[i], operands));
    if (step->program.step_count) {
        step->pointwise->run_span(&step->program, floats, work, count);
        floats = work;
    }
    if (step->quantizes)
        step->kernels->quantize(floats, step->dequantizes ? bytes : (uint8_t *)operands[step->output] + target, count,
                                quant_params_from(&step->quantized, operands));
    if (step->dequantizes)
        step->kernels->dequantize(bytes, (float *)operands[step->output] + target, count,
                                  quant_params_from(&step->dequantized, operands));
}

static bool has_contiguous_rows(const struct nest *nest)
{
    for (int i = 0; i < nest->operand_count; i++)
        if (nest->operands[i].strides[0] != 1)
            return false;
    return true;
}

static restride_status run_tile(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct requantize_step *step = state;
    const struct nest *nest = nest_set_find(&step->nests, &item);
    int64_t sizes[TILE_RANK], firsts[MOST_SOURCES + 1], offsets[MOST_SOURCES + 1] = {0};
    nest_find_tile(nest, (int64_t)item, sizes, firsts);
    /* An innermost axis of one element is dropped from the nest, which leaves a strided one in its place. */
    const int64_t span = has_contiguous_rows(nest) ? SPAN : 1;
    for (int64_t row = 0; row < sizes[2] * sizes[1]; row++)
        for (int64_t column = 0; column < sizes[0]; column += span) {
            for (int i = 0; i < nest->operand_count; i++) {
                const int64_t *strides = nest->operands[i].strides;
                offsets[i] =
                    firsts[i] + row / sizes[1] * strides[2] + row % sizes[1] * strides[1] + column * strides[0];
            }
            run_span(step, operands, offsets, min_i64(span, sizes[0] - column));
        }
    return RESTRIDE_OK;
}

static int byte_sources_of(const restride_node *node)
{
    return node_is(node, RESTRIDE_OP_QUANTIZED_ADD) ? MOST_SOURCES : is_plain_dequantize(node);
}

static struct quant_source source_of(const struct candidate *candidate, const restride_node *node, size_t first,
                                     const restride_value *quantized)
{
    return quant_source_of(candidate, quantized->type, node->inputs[first + 1], input_of(node, first + 2));
}

static double chain_cost(const restride_device *device, const struct candidate *candidate)
{
    const double elements = (double)shape_count(&candidate->nodes[0]->outputs[0]->shape);
    double cost = traffic_cost(device, candidate_bytes(candidate));
    for (size_t i = 0; i < candidate->node_count; i++)
        cost += pointwise_entry(candidate->nodes[i])
                    ? pointwise_cost(device, device->isa, candidate, i, i + 1, elements)
                    : cost_of(device, VECTOR_OPERATIONS, 5 * elements / isa_lanes(device->isa));
    return cost;
}

static restride_status bind_requantize(restride_device *device, const struct candidate *candidate,
                                       const restride_desc *operands, const restride_binder *binder)
{
    struct requantize_step *step;
    TRY_BIND_NEW(step, binder, 1);
    const restride_node *head = candidate->nodes[0];
    step->kernels = quantize_kernels_for(device->isa);
    step->pointwise = pointwise_kernels_for(device->isa);
    step->output = (int)candidate->input_count;
    step->byte_sources = byte_sources_of(head);
    for (size_t i = 0; i < (size_t)step->byte_sources; i++)
        step->sources[i] = source_of(candidate, head, i * ADDEND_INPUTS, head->inputs[i * ADDEND_INPUTS]);
    const size_t first = step->byte_sources != 0;
    size_t end = first;
    while (end < candidate->node_count && !node_is(candidate->nodes[end], RESTRIDE_OP_QUANTIZE))
        end++;
    pointwise_build(&step->program, candidate, first, end);
    step->quantizes = end < candidate->node_count;
    step->dequantizes = end + 1 < candidate->node_count;
    if (step->quantizes)
        step->quantized = quant_source_after(candidate, candidate->nodes[end]);
    if (step->dequantizes)
        step->dequantized = source_of(candidate, candidate->nodes[end + 1], 0, candidate->nodes[end]->outputs[0]);
    if ((node_is(head, RESTRIDE_OP_DEQUANTIZE) && !step->byte_sources) ||
        (step->quantizes && !is_plain_quantize(candidate->nodes[end])) ||
        (step->dequantizes && !is_plain_dequantize(candidate->nodes[end + 1])) ||
        !shape_equal(&operands[0].shape, &operands[step->output].shape))
        return UNSUPPORTED("the chain does not suit these shapes");

    const int target = (int)max_i64(1, step->byte_sources);
    restride_desc descs[MOST_SOURCES + 1] = {operands[0], operands[1]};
    descs[target] = operands[step->output];
    TRY(nest_set_build(&step->nests, descs, target + 1, target, binder));
    const double cost = chain_cost(device, candidate);
    nest_set_cut_tiles(&step->nests, elements_per_item(device, shape_count(&descs[target].shape), cost));
    return binder->add_task(binder->host, &(restride_task){run_tile, step, step->nests.tile_count, 0, cost});
}

static const struct kernel requantize_kernel = {"requantize", bind_requantize};

static restride_status offer_chain(restride_device *device, const struct candidate *chain, const struct offers *offers)
{
    const restride_node *head = chain->nodes[0];
    const restride_value *result = candidate_last_node(chain)->outputs[0];
    const bool has_layout = result->shape.rank >= 3;
    for (restride_layout layout = FIRST_LAYOUT; layout <= (has_layout ? LAST_LAYOUT : FIRST_LAYOUT); layout++) {
        /* Otherwise channels-last data would pass for blocked, and be taken one block at a time. */
        const restride_spacing spacing = layout_block(layout) ? RESTRIDE_CHANNEL_GAPS : RESTRIDE_INNER_CONTIGUOUS;
        struct candidate candidate = *chain;
        candidate.layout = has_layout ? layout : RESTRIDE_LAYOUT_AUTO;
        candidate_reads(&candidate, pointwise_entry(head) ? pointwise_entry(head) : head->inputs[0], layout, spacing);
        if (byte_sources_of(head) == MOST_SOURCES) {
            candidate_reads(&candidate, head->inputs[ADDEND_INPUTS], layout, spacing);
            candidate_reads_parameters(&candidate, head, ADDEND_INPUTS + 1, ADDEND_INPUTS + 2);
        }
        for (size_t i = 0; i < chain->node_count; i++)
            if (!pointwise_entry(chain->nodes[i]))
                candidate_reads_parameters(&candidate, chain->nodes[i], 1, 2);
        candidate.overwritable_inputs = candidate.operands[0].value->type == result->type;
        candidate_writes(&candidate, result, layout, spacing);
        candidate.cost = chain_cost(device, &candidate);
        TRY(offers->add(offers->host, &candidate));
    }
    return RESTRIDE_OK;
}

static bool extend_if(struct candidate *chain, bool (*is_wanted)(const restride_node *node))
{
    const restride_node *next = data_consumer(candidate_last_node(chain));
    if (chain->node_count == MAX_CANDIDATE_NODES || !is_wanted(next))
        return false;
    chain->nodes[chain->node_count++] = next;
    return true;
}

restride_status offer_requantize(restride_device *device, const restride_node *node, const struct offers *offers)
{
    struct candidate chain = candidate_for(&requantize_kernel, node, RESTRIDE_LAYOUT_AUTO);
    if (!is_plain_quantize(node)) {
        const restride_value *entry = pointwise_entry(node);
        if (entry ? pointwise_side(node, entry) || !shape_equal(&entry->shape, &node->outputs[0]->shape)
                  : !byte_sources_of(node))
            return RESTRIDE_OK;
        do {
            if (!entry)
                TRY(offer_chain(device, &chain, offers));
        } while (pointwise_extend(&chain));
        if (!extend_if(&chain, is_plain_quantize))
            return RESTRIDE_OK;
    }
    TRY(offer_chain(device, &chain, offers));
    return extend_if(&chain, is_plain_dequantize) ? offer_chain(device, &chain, offers) : RESTRIDE_OK;
}
