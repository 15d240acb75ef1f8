/* A chain of elementwise nodes as one pass over a nest of its operands. */
#include "plugin_cpu/kernels/pointwise/pointwise.h"

#include "plugin_cpu/kernels/pointwise/planes.h"

struct pointwise {
    struct pointwise_program program;
    const struct pointwise_kernels *kernels;
    struct nest_set nests;
};

static restride_status run_tile(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct pointwise *pointwise = state;
    const struct nest *nest = nest_set_find(&pointwise->nests, &item);
    int64_t sizes[TILE_RANK], offsets[MAX_CANDIDATE_OPERANDS];
    nest_find_tile(nest, (int64_t)item, sizes, offsets);
    for (int64_t plane = 0; plane < sizes[2]; plane++) {
        struct pointwise_source sources[MAX_CANDIDATE_OPERANDS];
        const struct pointwise_target target = find_plane(nest, operands, offsets, plane, sources);
        pointwise->kernels->run_rows(&pointwise->program, sources, &target, sizes[1], sizes[0]);
    }
    return RESTRIDE_OK;
}

/* Whether a broadcast operand, which stays planar, has to be read across its rows in another layout. */
static bool crosses_layout(const restride_shape *operand, int rank)
{
    const int channel_axis = operand->rank - rank + 1;
    return channel_axis >= 0 && operand->dims[channel_axis] > 1 &&
           shape_product(operand, channel_axis + 1, operand->rank) > 1;
}

/* How many elements the innermost loop covers, once broadcast operands have cut it. */
static int64_t row_length(const struct candidate *candidate, const restride_shape *shape, restride_layout layout)
{
    const int block = layout_block(layout);
    int64_t length = shape_count(shape);
    if (block && shape->dims[1] % block)
        length = min_i64(block, shape->dims[1]);
    for (size_t i = 0; i < candidate->input_count; i++) {
        const restride_shape *operand = &candidate->operands[i].value->shape;
        if (shape_equal(operand, shape) || shape_count(operand) == 1)
            continue;
        if (layout != RESTRIDE_LAYOUT_PLANAR)
            return block ? min_i64(block, shape->dims[1]) : shape->dims[1];
        int same = 1;
        const bool is_broadcast = operand->dims[operand->rank - 1] == 1;
        while (same < operand->rank && (operand->dims[operand->rank - 1 - same] == 1) == is_broadcast)
            same++;
        length = min_i64(length, shape_product(shape, shape->rank - same, shape->rank));
    }
    return length;
}

static double chain_cost(const restride_device *device, const struct candidate *candidate)
{
    const restride_operand *output = &candidate->operands[candidate->input_count];
    const restride_shape *shape = &output->value->shape;
    const double elements = (double)shape_count(shape);
    const enum isa isa = isa_for_block(device->isa, layout_block(output->layout));
    const int64_t length = max_i64(1, row_length(candidate, shape, output->layout));
    const double rows = elements / (double)length;
    double cost =
        pointwise_cost(device, isa, candidate, 0, candidate->node_count,
                       rows * (double)round_up(length, isa_lanes(isa))) +
        cost_of(device, SCALAR_OPERATIONS, rows * (length < isa_lanes(isa) ? 16 : 2) * (double)candidate->node_count);
    double moved = elements;
    for (size_t i = 0; i < candidate->input_count; i++) {
        const restride_operand *input = &candidate->operands[i];
        moved += (double)shape_count(&input->value->shape);
        if (input->layout != output->layout && crosses_layout(&input->value->shape, shape->rank))
            cost += cost_of(device, STRIDED_ACCESSES, elements) + cost_of(device, SCALAR_OPERATIONS, elements);
    }
    return cost + traffic_cost(device, moved * sizeof(float));
}

static restride_status bind_pointwise(restride_device *device, const struct candidate *candidate,
                                      const restride_desc *operands, const restride_binder *binder)
{
    const int output = (int)candidate->input_count;
    struct pointwise *pointwise;
    TRY_BIND_NEW(pointwise, binder, 1);
    pointwise_build(&pointwise->program, candidate, 0, candidate->node_count);
    TRY(nest_set_build(&pointwise->nests, operands, output + 1, output, binder));
    const enum isa isa = isa_for_block(device->isa, pointwise->nests.nests[0].counts[0] < 16 ? 8 : 0);
    pointwise->kernels = pointwise_kernels_for(isa);

    const int64_t elements = shape_count(&operands[output].shape);
    const double cost = pointwise_program_cost(device, isa, &pointwise->program, (double)elements) +
                        traffic_cost(device, (double)elements * sizeof(float) * (output + 1));
    nest_set_cut_tiles(&pointwise->nests, elements_per_item(device, elements, cost));
    return binder->add_task(binder->host, &(restride_task){run_tile, pointwise, pointwise->nests.tile_count, 0, cost});
}

static const struct kernel pointwise_kernel = {"pointwise", bind_pointwise};

bool candidate_reads_broadcast(struct candidate *candidate, const restride_value *value, const restride_value *result,
                               restride_layout layout)
{
    const bool is_whole = shape_equal(&value->shape, &result->shape);
    candidate_reads(candidate, value, is_whole ? layout : RESTRIDE_LAYOUT_PLANAR,
                    is_whole ? RESTRIDE_INNER_CONTIGUOUS : RESTRIDE_ANY_STRIDES);
    return is_whole;
}

static void add_input(struct candidate *candidate, const restride_value *value, restride_layout layout)
{
    if (value && candidate_reads_broadcast(candidate, value, candidate_last_node(candidate)->outputs[0], layout))
        candidate->overwritable_inputs |= 1U << (candidate->input_count - 1);
}

static restride_status offer_prefixes(restride_device *device, const restride_node *node, restride_layout layout,
                                      const struct offers *offers)
{
    const restride_shape *shape = &node->outputs[0]->shape;
    struct candidate candidate =
        candidate_for(&pointwise_kernel, node, shape->rank < 3 ? RESTRIDE_LAYOUT_AUTO : layout);
    const restride_value *entry = pointwise_entry(node);
    add_input(&candidate, entry, layout);
    for (;;) {
        add_input(&candidate, pointwise_side(node, entry), layout);
        candidate.output_count = 0;
        candidate_writes(&candidate, node->outputs[0], layout, RESTRIDE_INNER_CONTIGUOUS);
        candidate.cost = chain_cost(device, &candidate);
        candidate.flops = (double)shape_count(shape) * (double)candidate.node_count;
        TRY(offers->add(offers->host, &candidate));
        entry = node->outputs[0];
        node = pointwise_next(&candidate);
        if (!node)
            return RESTRIDE_OK;
        candidate.nodes[candidate.node_count++] = node;
    }
}

restride_status offer_pointwise(restride_device *device, const restride_node *node, const struct offers *offers)
{
    if (!pointwise_entry(node))
        return RESTRIDE_OK;
    const restride_layout last = node->outputs[0]->shape.rank < 3 ? RESTRIDE_LAYOUT_PLANAR : LAST_LAYOUT;
    for (restride_layout layout = FIRST_LAYOUT; layout <= last; layout++)
        TRY(offer_prefixes(device, node, layout, offers));
    return RESTRIDE_OK;
}
