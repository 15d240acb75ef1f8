#include "plugin_cpu/kernels/quantized/byte_chain.h"

#include "plugin_cpu/kernels/pointwise/by_channel.h"
#include "plugin_cpu/kernels/quantized/quantized.h"

/* Matching */

static const restride_value *chain_value(const struct byte_chain *chain)
{
    return chain->length ? chain->nodes[chain->length - 1]->outputs[0] : chain->input;
}

/* Returns the node after it. */
static const restride_node *append(struct byte_chain *chain, const restride_node *node)
{
    chain->nodes[chain->length++] = node;
    return next_in_chain(node);
}

static const restride_node *take_table(struct byte_chain *chain, const restride_node *node, size_t most, int which)
{
    if (chain->length >= most || !node_is(node, RESTRIDE_OP_LOOKUP) || node->inputs[0] != chain_value(chain) ||
        !node->inputs[1]->is_constant)
        return node;
    chain->tables[which] = node;
    return append(chain, node);
}

static bool take_term(const restride_node *node, size_t first, struct quant_params *params)
{
    return constant_quant_params(node->inputs[first]->type, node->inputs[first + 1], input_of(node, first + 2), params);
}

/* Returns the node after it, or NULL. */
static const restride_node *take_head(struct byte_chain *chain, const restride_node *node)
{
    const restride_value *value = chain_value(chain);
    if (node_is(node, RESTRIDE_OP_QUANTIZED_ADD)) {
        const size_t own = node->inputs[0] == value ? 0 : ADDEND_INPUTS, other = ADDEND_INPUTS - own;
        chain->addend = node->inputs[other];
        const bool suits = node->inputs[own] == value && chain->addend != value &&
                           take_term(node, own, &chain->terms[0]) && take_term(node, other, &chain->terms[1]);
        return suits ? append(chain, node) : NULL;
    }
    if (!is_plain_dequantize(node) || node->inputs[0] != value || !take_term(node, 0, &chain->terms[0]))
        return NULL;
    node = append(chain, node);
    if ((chain->scale = side_by_channel(node, RESTRIDE_OP_MUL, chain_value(chain))))
        node = append(chain, node);
    if ((chain->shift = side_by_channel(node, RESTRIDE_OP_ADD, chain_value(chain))))
        node = append(chain, node);
    return node;
}

static bool take_arithmetic(struct byte_chain *chain, const restride_node *node)
{
    node = take_head(chain, node);
    if (match_clamp(node, &chain->low, &chain->high) && node->inputs[0] == chain_value(chain))
        node = append(chain, node);
    if (!is_plain_quantize(node) || node->inputs[0] != chain_value(chain) || chain->low > chain->high ||
        !constant_quant_params(node->outputs[0]->type, node->inputs[1], input_of(node, 2), &chain->result))
        return false;
    chain->result.ties_to_odd = attr_int(node->attrs, "ties_to_odd");
    chain->quantize = node;
    append(chain, node);
    return true;
}

bool byte_chain_match(const restride_node *first, const restride_value *input, size_t most, struct byte_chain *chain)
{
    *chain = (struct byte_chain){.input = input, .low = -INFINITY, .high = INFINITY};
    if (!first || !first->input_count)
        return false;
    if (!input)
        chain->input = first->inputs[0];
    const restride_node *node = take_table(chain, first, most, 0);
    struct byte_chain longer = *chain;
    if (take_arithmetic(&longer, node) && longer.length <= most) {
        *chain = longer;
        take_table(chain, next_in_chain(chain->quantize), most, 1);
    }
    return chain->length > 0;
}

double byte_chain_cost(const restride_device *device, const struct byte_chain *chain, double elements)
{
    const double lookup = isa_features(device->isa) & CPU_AVX512_VNNI ? 1 : 5;
    const double operations = lookup * ((chain->tables[0] != NULL) + (chain->tables[1] != NULL)) +
                              (chain->quantize ? 7 : 0) + (chain->addend ? 2 : 0);
    return cost_of(device, VECTOR_OPERATIONS, operations * elements / isa_lanes(device->isa));
}

/* Running */

restride_status byte_program_bind(const restride_device *device, const restride_binder *binder,
                                  const struct byte_chain *chain, const struct byte_program **program)
{
    struct byte_program *made;
    TRY_BIND_NEW(made, binder, 1);
    *made = (struct byte_program){.computes = chain->quantize,
                                  .terms = {chain->terms[0], chain->terms[1]},
                                  .result = chain->result,
                                  .low = chain->low,
                                  .high = chain->high,
                                  .lookup = lookup_kernels_for(device->isa),
                                  .kernels = quantize_kernels_for(device->isa)};
    for (int i = 0; i < 2; i++) {
        made->has_table[i] = chain->tables[i];
        if (chain->tables[i])
            memcpy(made->tables[i], chain->tables[i]->inputs[1]->data, TABLE_BYTES);
    }
    *program = made;
    return RESTRIDE_OK;
}

void byte_program_run(const struct byte_program *program, struct byte_rows rows)
{
    if (rows.from_stride == rows.width && rows.to_stride == rows.width && !rows.scale && !rows.shift &&
        (!rows.addend || rows.addend_stride == rows.width)) {
        rows.width *= rows.rows;
        rows.rows = 1;
    }
    if (program->has_table[0]) {
        program->lookup->look_up(program->tables[0], &rows);
        rows.from = rows.to;
        rows.from_stride = rows.to_stride;
    }
    if (program->computes)
        program->kernels->compute(program, &rows);
    rows.from = rows.to;
    rows.from_stride = rows.to_stride;
    if (program->has_table[1])
        program->lookup->look_up(program->tables[1], &rows);
}
