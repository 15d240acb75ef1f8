#include "plugin_cpu/kernels/conv/prologue.h"

#include "ir/tensor/element.h"
#include "plugin_cpu/kernels/pointwise/by_channel.h"

#include <inttypes.h>
#include <math.h>

static const restride_value *chain_value(const struct prologue *prologue)
{
    return prologue->length ? prologue->nodes[prologue->length - 1]->outputs[0] : NULL;
}

static bool append(struct prologue *prologue, const restride_node **node, const restride_value *data)
{
    if (prologue->length && data != chain_value(prologue))
        return false;
    if (prologue->length == 0)
        prologue->input = data;
    prologue->nodes[prologue->length++] = *node;
    *node = next_in_chain(*node);
    return true;
}

static const restride_value *take_side(struct prologue *prologue, const restride_node **node, restride_op_id op)
{
    for (int i = 0; node_is(*node, op) && i < 2; i++) {
        const restride_value *side = side_by_channel(*node, op, (*node)->inputs[i]);
        if (side && append(prologue, node, (*node)->inputs[i]))
            return side;
    }
    return NULL;
}

static void take_clamp(struct prologue *prologue, const restride_node **node)
{
    float low, high;
    if (match_clamp(*node, &low, &high) && append(prologue, node, (*node)->inputs[0])) {
        prologue->low = low;
        prologue->high = high;
    }
}

static bool take_byte_chain(struct prologue *prologue, const restride_node **node)
{
    const struct byte_chain *chain = &prologue->bytes;
    if (!byte_chain_match(*node, NULL, LONGEST_BYTE_CHAIN, &prologue->bytes) || (!chain->scale && !chain->shift))
        return false;
    prologue->input = chain->input;
    prologue->scale = chain->scale;
    prologue->shift = chain->shift;
    for (; prologue->length < chain->length; prologue->length++)
        prologue->nodes[prologue->length] = chain->nodes[prologue->length];
    *node = next_in_chain(chain->nodes[chain->length - 1]);
    return is_integer_conv(*node) && chain_value(prologue)->type == RESTRIDE_UINT8;
}

/* The channels become 32-bit offsets into an image of the Gather's input. */
static bool is_channel_gather(const restride_node *node)
{
    if (!node_is(node, RESTRIDE_OP_GATHER) || attr_int(node->attrs, "zero_outside"))
        return false;
    const restride_shape *data = &node->inputs[0]->shape;
    return node->inputs[1]->is_constant && node->inputs[1]->shape.rank == 1 &&
           attr_axis(node->attrs, "axis", data->rank) == 1 && shape_product(data, 1, data->rank) <= INT32_MAX;
}

bool prologue_match(const restride_node *first, struct prologue *prologue)
{
    *prologue = (struct prologue){.low = -INFINITY, .high = INFINITY};
    const restride_node *node = first;
    if (node_is(node, RESTRIDE_OP_DEQUANTIZE)) {
        if (!take_byte_chain(prologue, &node))
            return false;
    } else if (is_channel_gather(node)) {
        prologue->channels = node->inputs[1];
        append(prologue, &node, node->inputs[0]);
    } else {
        prologue->scale = take_side(prologue, &node, RESTRIDE_OP_MUL);
        prologue->shift = take_side(prologue, &node, RESTRIDE_OP_ADD);
        take_clamp(prologue, &node);
    }
    if ((!node_is(node, RESTRIDE_OP_CONV) && (prologue->length > prologue->bytes.length || !is_integer_conv(node))) ||
        (prologue->length && !data_consumer(prologue->nodes[prologue->length - 1])))
        return false;
    const bool feeds_data = append(prologue, &node, node->inputs[0]);
    prologue->length--;
    return feeds_data;
}

struct candidate prologue_candidate(const struct kernel *kernel, const struct prologue *prologue,
                                    restride_layout input_layout, restride_layout layout)
{
    struct candidate candidate = candidate_for(kernel, prologue->nodes[0], layout);
    candidate.node_count = prologue->length + 1;
    memcpy(candidate.nodes, prologue->nodes, candidate.node_count * sizeof *candidate.nodes);
    candidate_reads(&candidate, prologue->input, input_layout, RESTRIDE_CHANNEL_GAPS);
    if (prologue->scale)
        candidate_reads(&candidate, prologue->scale, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    if (prologue->shift)
        candidate_reads(&candidate, prologue->shift, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    return candidate;
}

restride_status prologue_read_channels(const struct prologue *prologue, const restride_binder *binder,
                                       int32_t *channels)
{
    enum { AT_A_TIME = 256 };
    const restride_value *indices = prologue->channels;
    const int64_t available = prologue->input->shape.dims[1];
    const int64_t size = (int64_t)type_bytes(indices->type);
    for (int64_t first = 0; first < indices->shape.dims[0]; first += AT_A_TIME) {
        int64_t buffer[AT_A_TIME];
        const int64_t count = min_i64(AT_A_TIME, indices->shape.dims[0] - first);
        TRY(read_constant_bytes(binder, indices, first * size, count * size, buffer));
        for (int64_t i = 0; i < count; i++) {
            const int64_t index = element_get_int(indices->type, buffer, i);
            if (index < -available || index >= available)
                return INVALID_MODEL("the index %" PRId64 " is outside the %" PRId64 " channels of \"%s\"", index,
                                     available, prologue->input->name);
            channels[first + i] = (int32_t)(index < 0 ? index + available : index);
        }
    }
    return RESTRIDE_OK;
}
