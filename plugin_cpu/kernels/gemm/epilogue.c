#include "plugin_cpu/kernels/gemm/epilogue.h"

#include "plugin_cpu/kernels/quantized/quantized.h"

/* These have no epilogue, and their zero points are inputs 2 and 3. */
static bool gives_sums(const restride_node *node)
{
    return node->outputs[0]->type == RESTRIDE_INT32;
}

static bool sums_bytes(const restride_node *node)
{
    return type_is_byte(node->inputs[0]->type);
}

static const restride_value *epilogue_input(const restride_node *node, size_t index)
{
    return gives_sums(node) ? NULL : input_of(node, index);
}

static const restride_value *zero_of(const restride_node *node, size_t factor)
{
    return input_of(node, gives_sums(node) ? 2 + factor : factor ? B_ZERO_INPUT : A_ZERO_INPUT);
}

const restride_value *weight_zero_of(const restride_node *node)
{
    return zero_of(node, 1);
}

static bool varies(const restride_value *parameter)
{
    return parameter && shape_count(&parameter->shape) > 1;
}

static struct activation activation_of(const restride_node *node)
{
    return gives_sums(node) ? (struct activation){ACTIVATION_NONE} : activation_from_attrs(node->attrs);
}

void epilogue_offer(struct candidate *candidate, const restride_node *node, restride_layout layout,
                    restride_spacing spacing)
{
    if (epilogue_input(node, BIAS_INPUT))
        candidate_reads(candidate, node->inputs[BIAS_INPUT], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    if (epilogue_input(node, RESIDUAL_INPUT)) {
        candidate->overwritable_inputs |= 1U << candidate->input_count;
        candidate_reads(candidate, node->inputs[RESIDUAL_INPUT], layout, spacing);
    }
    if (sums_bytes(node))
        candidate_reads_parameters(candidate, node, gives_sums(node) ? 2 : A_SCALE_INPUT, B_ZERO_INPUT);
}

/* Its result takes no factors by channel, and no addend beside a residual. */
static void match_continuation(const restride_node *node, const restride_node *quantize, size_t most,
                               struct byte_chain *chain)
{
    while (byte_chain_match(next_in_chain(quantize), quantize->outputs[0], most, chain) && chain->quantize &&
           (!chain->addend || input_of(node, RESIDUAL_INPUT)))
        most = chain->length - 1;
}

int candidate_requantizes(const restride_device *device, struct candidate *candidate, size_t most,
                          const restride_operand *output)
{
    const restride_node *node = candidate_last_node(candidate), *quantize = data_consumer(node);
    if (!sums_bytes(node) || !is_plain_quantize(quantize) || candidate->node_count == MAX_CANDIDATE_NODES)
        return -1;
    candidate->nodes[candidate->node_count++] = quantize;
    candidate->overwritable_inputs = 0;
    candidate_reads_parameters(candidate, quantize, 1, 2);
    struct byte_chain chain;
    match_continuation(node, quantize,
                       (size_t)min_i64((int64_t)most, MAX_CANDIDATE_NODES - (int64_t)candidate->node_count), &chain);
    for (size_t i = 0; i < chain.length; i++)
        candidate->nodes[candidate->node_count++] = chain.nodes[i];
    candidate->cost += byte_chain_cost(device, &chain, value_bytes(quantize->outputs[0]));
    if (chain.addend) {
        candidate_reads(candidate, chain.addend, output->layout, output->spacing);
        candidate->cost += traffic_cost(device, value_bytes(chain.addend));
    }
    return (int)chain.length;
}

restride_status offer_with_quantize(const restride_device *device, const struct candidate *candidate,
                                    const struct offers *offers)
{
    const restride_operand output = candidate->operands[candidate->input_count];
    for (int most = LONGEST_BYTE_CHAIN; most >= 0; most--) {
        struct candidate fused = *candidate;
        fused.output_count = 0;
        most = candidate_requantizes(device, &fused, (size_t)most, &output);
        if (most < 0)
            break;
        candidate_writes(&fused, candidate_last_node(&fused)->outputs[0], output.layout, output.spacing);
        TRY(offers->add(offers->host, &fused));
    }
    if (!sums_bytes(candidate_last_node(candidate)))
        return offers->add(offers->host, candidate);
    /* An integer kernel prices its result as bytes. */
    struct candidate wide = *candidate;
    wide.cost += traffic_cost(device, value_bytes(output.value)) / 2;
    return offers->add(offers->host, &wide);
}

/* The other operand of an Add of the value and a tensor of its shape; or NULL. */
static const restride_value *addend_beside(const restride_node *add, const restride_value *value)
{
    if (!node_is(add, RESTRIDE_OP_ADD) || add->inputs[0] == add->inputs[1])
        return NULL;
    const restride_value *addend = add->inputs[add->inputs[0] == value];
    return shape_equal(&addend->shape, &value->shape) ? addend : NULL;
}

restride_status offer_with_late_residual(const restride_device *device, const struct candidate *candidate,
                                         const struct offers *offers)
{
    const restride_node *conv = candidate_last_node(candidate), *add = next_in_chain(conv);
    const restride_value *addend = addend_beside(add, conv->outputs[0]);
    if (addend && !sums_bytes(conv) && !input_of(conv, RESIDUAL_INPUT)) {
        const restride_operand output = candidate->operands[candidate->input_count];
        struct candidate fused = *candidate;
        fused.nodes[fused.node_count++] = add;
        fused.output_count = 0;
        candidate_reads(&fused, addend, output.layout, output.spacing);
        candidate_writes(&fused, add->outputs[0], output.layout, output.spacing);
        fused.cost += traffic_cost(device, value_bytes(addend));
        TRY(offers->add(offers->host, &fused));
    }
    return offer_with_quantize(device, candidate, offers);
}

restride_status late_residual_bind(const struct candidate *candidate, struct epilogue *epilogue)
{
    const restride_node *add = candidate_last_node(candidate);
    if (!node_is(add, RESTRIDE_OP_ADD))
        return RESTRIDE_OK;
    if (!addend_beside(add, candidate->nodes[candidate->node_count - 2]->outputs[0]))
        return UNSUPPORTED("the Add broadcasts at these shapes");
    epilogue->residual = (int)candidate->input_count - 1;
    epilogue->residual_is_late = true;
    return RESTRIDE_OK;
}

bool requantization_suits(const restride_node *node)
{
    const restride_value *zeros = zero_of(node, 1);
    return shape_count(&node->inputs[1]->shape) <= INT32_MAX && !varies(zero_of(node, 0)) &&
           (!varies(zeros) || !gives_sums(node) || shape_product(&zeros->shape, 0, zeros->shape.rank - 1) == 1);
}

/* The candidate's nodes from the QuantizeLinear on, which are `left`, may go on into another convolution. */
static restride_status bind_continuation(const restride_device *device, const restride_binder *binder,
                                         const struct candidate *candidate, size_t left,
                                         struct requantization *requantization, struct epilogue *epilogue)
{
    const restride_node *const *nodes = candidate->nodes + candidate->node_count - left;
    if (!is_plain_quantize(nodes[0]))
        return UNSUPPORTED("the QuantizeLinear has more than one scale");
    requantization->output = quant_source_after(candidate, nodes[0]);
    struct byte_chain chain;
    match_continuation(nodes[-1], nodes[0], left - 1, &chain);
    requantization->output_type = nodes[0]->outputs[0]->type;
    if (chain.addend) {
        epilogue->residual = (int)candidate->input_count - 1;
        epilogue->residual_is_late = requantization->adds = true;
    }
    return chain.length ? byte_program_bind(device, binder, &chain, &requantization->after) : RESTRIDE_OK;
}

restride_status requantization_bind(const restride_device *device, const restride_binder *binder,
                                    const struct candidate *candidate, const restride_node *node, int64_t channels,
                                    struct epilogue *epilogue)
{
    if (!sums_bytes(node))
        return RESTRIDE_OK;
    struct requantization *requantization;
    TRY_BIND_NEW(requantization, binder, 1);
    *requantization = (struct requantization){
        quant_source_of(candidate, node->inputs[0]->type, input_of(node, A_SCALE_INPUT), zero_of(node, 0)),
        quant_source_of(candidate, node->inputs[1]->type, input_of(node, B_SCALE_INPUT), zero_of(node, 1)),
        {NO_OPERAND, NO_OPERAND},
        varies(input_of(node, B_SCALE_INPUT)),
        varies(zero_of(node, 1)),
        node->outputs[0]->type,
        channels,
    };
    epilogue->requantization = requantization;
    epilogue->bias = parameter_operand(candidate, epilogue_input(node, BIAS_INPUT));
    size_t left = 0;
    while (candidate->nodes[candidate->node_count - 1 - left] != node)
        left++;
    const bool continues = left && node_is(candidate->nodes[candidate->node_count - left], RESTRIDE_OP_QUANTIZE);
    return continues ? bind_continuation(device, binder, candidate, left, requantization, epilogue) : RESTRIDE_OK;
}

struct epilogue epilogue_bind(const restride_node *node, int *next)
{
    struct epilogue epilogue = {NO_OPERAND, NO_OPERAND, activation_of(node)};
    if (epilogue_input(node, BIAS_INPUT))
        epilogue.bias = (*next)++;
    if (epilogue_input(node, RESIDUAL_INPUT))
        epilogue.residual = (*next)++;
    return epilogue;
}

double epilogue_cost(const restride_device *device, enum isa isa, const restride_node *node)
{
    const double elements = (double)shape_count(&node->outputs[0]->shape);
    const enum activation_kind kind = activation_of(node).kind;
    return (kind > ACTIVATION_CLIP ? activation_cost(device, isa, kind, elements) : 0) +
           (epilogue_input(node, RESIDUAL_INPUT) ? traffic_cost(device, elements * sizeof(float)) / 2 : 0);
}

bool is_all_float32(const restride_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->type != RESTRIDE_FLOAT32)
            return false;
    return node->outputs[0]->type == RESTRIDE_FLOAT32;
}
