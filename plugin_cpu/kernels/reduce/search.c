#include "plugin_cpu/kernels/reduce/search.h"

#include "plugin_cpu/kernels/reduce/reduce.h"

#include <math.h>

/* A shorter axis is searched across even if that means gathering its rows. */
enum { SHORTEST_AXIS_ALONG = 32, NARROWEST_TILE = 64 };

static double search_cost(const restride_device *device, const struct pointwise_program *program, double elements,
                          double count, bool is_contiguous)
{
    double operations = elements * 4 / isa_lanes(device->isa) + elements / count;
    if (is_contiguous)
        operations += elements / count * (count < SHORTEST_AXIS_ALONG ? 2 * count : 60);
    return traffic_cost(device, elements * sizeof(float) + elements / count * sizeof(int64_t)) +
           cost_of(device, VECTOR_OPERATIONS, operations) +
           pointwise_program_cost(device, device->isa, program, elements);
}

static void absorb_last_clip(struct search *search)
{
    float low = -INFINITY, high = INFINITY;
    if (search->program.step_count) {
        const struct pointwise_step *last = &search->program.steps[search->program.step_count - 1];
        const bool is_clip = last->op == ACTIVATION_CLIP;
        if (is_clip || last->op == ACTIVATION_RELU) {
            low = is_clip ? last->alpha : 0;
            high = is_clip ? last->beta : INFINITY;
            search->program.step_count--;
        }
    }
    search->low = search->sign > 0 ? low : -high;
    search->high = search->sign > 0 ? high : -low;
}

static restride_status bind_search(restride_device *device, const struct candidate *candidate,
                                   const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate_last_node(candidate);
    const int rank = operands[0].shape.rank, axis = attr_axis(node->attrs, "axis", rank);
    struct search *search;
    TRY_BIND_NEW(search, binder, 1);
    search->count = operands[0].shape.dims[axis];
    search->stride = operands[0].strides[axis];
    search->is_backward = attr_int(node->attrs, "select_last_index");
    search->sign = node_is(node, RESTRIDE_OP_ARG_MAX) ? 1 : -1;
    if (search->count > INT32_MAX)
        return UNSUPPORTED("the axis is too long for the kernel");
    pointwise_build(&search->program, candidate, 0, candidate->node_count - 1);
    const restride_desc kept[] = {desc_collapsed(&operands[0], 1U << axis),
                                  desc_of_result(&operands[1], rank, 1U << axis, attr_int(node->attrs, "keepdims"))};
    TRY(nest_set_build(&search->kept, kept, 2, 0, binder));

    struct nest *nest = search->kept.nests;
    const bool is_along = search->stride == 1 && (search->count >= SHORTEST_AXIS_ALONG || nest->counts[0] < 4);
    if (!is_along)
        absorb_last_clip(search);
    const int64_t elements = shape_count(&operands[0].shape);
    const double cost =
        search_cost(device, &search->program, (double)elements, (double)search->count, search->stride == 1);
    const int64_t per_item = elements_per_item(device, elements, cost) / search->count;
    nest_cut_tiles(nest, max_i64(per_item, is_along ? 1 : NARROWEST_TILE), SEARCH_WIDTH);
    const struct search_kernels *kernels = search_kernels_for(device->isa);
    return binder->add_task(binder->host,
                            &(restride_task){is_along ? kernels->along : kernels->across, search,
                                             (size_t)nest->tile_count, sizeof(struct search_scratch), cost});
}

static const struct kernel search_kernel = {"search", bind_search};

static bool is_search(const restride_node *node)
{
    return (node_is(node, RESTRIDE_OP_ARG_MAX) || node_is(node, RESTRIDE_OP_ARG_MIN)) &&
           node->inputs[0]->type == RESTRIDE_FLOAT32;
}

/* Extends the candidate up to a search. Returns what the chain reads, or NULL if it leads to none. */
static const restride_value *reach_search(struct candidate *candidate)
{
    const restride_node *node = candidate->nodes[0];
    if (is_search(node))
        return node->inputs[0];
    const restride_value *entry = pointwise_entry(node);
    if (!entry || pointwise_side(node, entry) || entry->shape.rank != node->outputs[0]->shape.rank)
        return NULL;
    while (pointwise_extend(candidate))
        continue;
    node = next_in_chain(candidate_last_node(candidate));
    if (!is_search(node) || candidate->node_count == MAX_CANDIDATE_NODES)
        return NULL;
    candidate->nodes[candidate->node_count++] = node;
    return entry;
}

restride_status offer_search(restride_device *device, const restride_node *node, const struct offers *offers)
{
    if (!is_search(node) && !pointwise_entry(node))
        return RESTRIDE_OK;
    struct candidate chain = candidate_for(&search_kernel, node, RESTRIDE_LAYOUT_AUTO);
    const restride_value *input = reach_search(&chain);
    if (!input)
        return RESTRIDE_OK;
    node = candidate_last_node(&chain);
    const int rank = input->shape.rank, axis = attr_axis(node->attrs, "axis", rank);
    if (input->shape.dims[axis] > INT32_MAX)
        return RESTRIDE_OK;
    struct pointwise_program program;
    pointwise_build(&program, &chain, 0, chain.node_count - 1);
    chain.flops = (double)shape_count(&input->shape);

    for (restride_layout layout = FIRST_LAYOUT; layout <= (rank < 3 ? FIRST_LAYOUT : RESTRIDE_LAYOUT_CHANNELS_LAST);
         layout++) {
        struct candidate candidate = chain;
        candidate.layout = rank < 3 ? RESTRIDE_LAYOUT_AUTO : layout;
        candidate_reads(&candidate, input, layout, RESTRIDE_INNER_CONTIGUOUS);
        candidate_writes(&candidate, node->outputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_ANY_STRIDES);
        candidate.cost = search_cost(device, &program, chain.flops, (double)input->shape.dims[axis],
                                     axis == (layout == RESTRIDE_LAYOUT_PLANAR ? rank - 1 : 1));
        TRY(offers->add(offers->host, &candidate));
    }
    return RESTRIDE_OK;
}
