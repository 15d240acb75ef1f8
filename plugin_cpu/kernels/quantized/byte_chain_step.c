/* A chain from bytes to bytes as a step of its own. */
#include "plugin_cpu/kernels/quantized/byte_chain.h"

#include "plugin_cpu/kernels/nest.h"
#include "plugin_cpu/kernels/quantized/quantized.h"

enum { FROM, ADDEND, SCALE, SHIFT, TO, ROLES };

struct chain_step {
    const struct byte_program *program;
    struct nest_set nests;
    int operands[ROLES]; /* or NO_OPERAND */
};

static restride_status run_tile(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct chain_step *step = state;
    const struct nest *nest = nest_set_find(&step->nests, &item);
    int64_t sizes[TILE_RANK], firsts[ROLES];
    nest_find_tile(nest, (int64_t)item, sizes, firsts);
    for (int64_t plane = 0; plane < sizes[2]; plane++) {
        void *starts[ROLES] = {0};
        int64_t strides[ROLES] = {0};
        for (int role = 0; role < ROLES; role++) {
            const int i = step->operands[role];
            if (i == NO_OPERAND)
                continue;
            starts[role] = address_of(operands[i], firsts[i] + plane * nest->operands[i].strides[2],
                                      role == SCALE || role == SHIFT ? sizeof(float) : 1);
            strides[role] = nest->operands[i].strides[1];
        }
        byte_program_run(step->program,
                         (struct byte_rows){starts[FROM], starts[ADDEND], starts[TO], strides[FROM], strides[ADDEND],
                                            strides[TO], starts[SCALE], starts[SHIFT], sizes[1], sizes[0]});
    }
    return RESTRIDE_OK;
}

static void insert_single_axis(struct nest *nest, int place)
{
    nest->counts[nest->rank++] = 1;
    nest_move_axis(nest, nest->rank - 1, place);
}

/* A row must be contiguous, and the factors of the channels the same in all rows. Axes of one element are missing from
 * a nest, and so may have to come back. */
static bool shape_rows(const struct chain_step *step, struct nest *nest)
{
    for (int axis = 0; axis < 2; axis++) {
        bool suits = true;
        for (int role = 0; role < ROLES; role++)
            if (step->operands[role] != NO_OPERAND && (axis == 0 || role == SCALE || role == SHIFT))
                suits = suits && nest->operands[step->operands[role]].strides[axis] == !axis;
        if (!suits && nest->rank == NEST_MAX_RANK)
            return false;
        if (!suits)
            insert_single_axis(nest, axis);
    }
    return true;
}

static double step_cost(const restride_device *device, const struct candidate *candidate,
                        const struct byte_chain *chain)
{
    return traffic_cost(device, candidate_bytes(candidate)) + byte_chain_cost(device, chain, value_bytes(chain->input));
}

static restride_status bind_chain(restride_device *device, const struct candidate *candidate,
                                  const restride_desc *operands, const restride_binder *binder)
{
    struct byte_chain chain;
    byte_chain_match(candidate->nodes[0], NULL, candidate->node_count, &chain);
    if (chain.length != candidate->node_count)
        return UNSUPPORTED("the chain does not suit these shapes");
    struct chain_step *step;
    TRY_BIND_NEW(step, binder, 1);
    TRY(byte_program_bind(device, binder, &chain, &step->program));
    const bool is_there[ROLES] = {true, chain.addend, chain.scale, chain.shift, true};
    for (int role = 0, next = 0; role < ROLES; role++)
        step->operands[role] = is_there[role] ? next++ : NO_OPERAND;
    TRY(nest_set_build(&step->nests, operands, step->operands[TO] + 1, step->operands[TO], binder));
    if (!shape_rows(step, step->nests.nests))
        return UNSUPPORTED("the chain has too many axes");
    const double cost = step_cost(device, candidate, &chain);
    nest_set_cut_tiles(&step->nests, elements_per_item(device, shape_count(&chain.input->shape), cost));
    return binder->add_task(binder->host, &(restride_task){run_tile, step, step->nests.tile_count, 0, cost});
}

static restride_status offer_in(restride_device *device, const struct byte_chain *chain, restride_layout layout,
                                const struct offers *offers)
{
    static const struct kernel kernel = {"byte_chain", bind_chain};
    struct candidate candidate =
        candidate_for(&kernel, chain->nodes[0], chain->input->shape.rank >= 3 ? layout : RESTRIDE_LAYOUT_AUTO);
    candidate.node_count = chain->length;
    memcpy(candidate.nodes, chain->nodes, chain->length * sizeof *chain->nodes);
    const restride_value *result = candidate_last_node(&candidate)->outputs[0];
    candidate.overwritable_inputs = chain->input->type == result->type;
    candidate_reads(&candidate, chain->input, layout, RESTRIDE_INNER_CONTIGUOUS);
    if (chain->addend)
        candidate_reads(&candidate, chain->addend, layout, RESTRIDE_INNER_CONTIGUOUS);
    if (chain->scale)
        candidate_reads(&candidate, chain->scale, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    if (chain->shift)
        candidate_reads(&candidate, chain->shift, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    candidate_writes(&candidate, result, layout, RESTRIDE_INNER_CONTIGUOUS);
    candidate.cost = step_cost(device, &candidate, chain);
    return offers->add(offers->host, &candidate);
}

restride_status offer_byte_chain(restride_device *device, const restride_node *node, const struct offers *offers)
{
    struct byte_chain chain;
    if (!node->input_count || !node->inputs[0] || !type_is_byte(node->inputs[0]->type))
        return RESTRIDE_OK;
    for (size_t most = LONGEST_BYTE_CHAIN; byte_chain_match(node, NULL, most, &chain); most = chain.length - 1) {
        if (!chain.scale && !chain.shift)
            TRY(offer_in(device, &chain, RESTRIDE_LAYOUT_PLANAR, offers));
        if (chain.input->shape.rank >= 3)
            TRY(offer_in(device, &chain, RESTRIDE_LAYOUT_CHANNELS_LAST, offers));
    }
    return RESTRIDE_OK;
}
