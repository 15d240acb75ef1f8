#include "passes/plan/offers.h"

#include "ir/tensor/desc.h"
#include "ir/tensor/shape.h"
#include "ir/work.h"

#include <string.h>

struct collector {
    const struct planning *planning;
    const struct provider *provider;
    const restride_node *node;
    struct arena *arena;
    struct offer_list *list;
    restride_status status;
};

static bool has_empty_operand(const struct op_call *call)
{
    for (size_t i = 0; i < call->input_count; i++)
        if (call->inputs[i] && shape_count(&call->inputs[i]->shape) == 0 && !op_shape_depends_on(call->op, i))
            return true;
    for (size_t i = 0; i < call->output_count; i++)
        if (call->outputs[i] && shape_count(&call->outputs[i]->shape) == 0)
            return true;
    return false;
}

bool is_withheld_from_plugins(const struct op_call *call)
{
    for (size_t i = 0; i < call->input_count; i++)
        if (call->inputs[i] && call->inputs[i]->type == RESTRIDE_STRING)
            return true;
    return has_empty_operand(call);
}

/* NULL if it has none. */
static const char *fault_of(const restride_offer *offer, const restride_node *first)
{
    if (offer->struct_size < offsetof(restride_offer, peak_cost) || !offer->kernel || !offer->nodes || !offer->operands)
        return "it needs its struct_size, a kernel's name, nodes and operands";
    if (!(offer->cost >= 0) || (unsigned)offer->layout > LAST_LAYOUT)
        return "its cost is negative or NaN, or its layout is unknown";
    if (offer->node_count < 1 || offer->nodes[0] != first)
        return "it must start at the node that the plugin was asked about";
    for (size_t i = 1; i < offer->node_count; i++) {
        const restride_node *previous = offer->nodes[i - 1];
        if (!offer->nodes[i] || previous->output_count != 1 || previous->outputs[0]->sole_consumer != offer->nodes[i])
            return "each node must be the sole consumer of the one before it";
    }
    for (size_t i = 0; i < offer->input_count + offer->output_count; i++)
        if (!offer->operands[i].value || (unsigned)offer->operands[i].layout > LAST_LAYOUT ||
            (unsigned)offer->operands[i].spacing > RESTRIDE_ANY_STRIDES)
            return "an operand has no value, or an unknown layout or spacing";
    for (size_t i = 0; i < offer->input_count + offer->output_count; i++)
        if (offer->operands[i].is_rounded && offer->operands[i].value->type != RESTRIDE_FLOAT32)
            return "only a float32 operand can be rounded";
    const restride_node *last = offer->nodes[offer->node_count - 1];
    size_t wanted = 0, listed = 0;
    for (size_t i = 0; i < last->output_count; i++) {
        wanted += last->outputs[i] != NULL;
        listed +=
            listed < offer->output_count && offer->operands[offer->input_count + listed].value == last->outputs[i];
    }
    return listed == wanted && listed == offer->output_count ? NULL : "its outputs must be those of its last node";
}

const char *lasting_offer_name(struct arena *arena, const struct kernel_offer *offer)
{
    return offer->name == offer->given.kernel ? offer->name : arena_string(arena, offer->name);
}

restride_status copy_offer(const struct planning *planning, struct arena *arena, const struct kernel_offer *offer,
                           const struct kernel_offer **copy)
{
    struct kernel_offer *made;
    TRY_ALLOC(*copy = made = arena_copy(arena, offer, 1, sizeof *offer));
    TRY_ALLOC(made->name = lasting_offer_name(arena, offer));
    const restride_offer *given = &offer->given;
    const size_t operand_count = given->input_count + given->output_count;
    const restride_node **nodes;
    restride_operand *operands;
    TRY_NEW(nodes, arena, given->node_count);
    TRY_ALLOC(operands = arena_copy(arena, given->operands, operand_count, sizeof *operands));
    for (size_t i = 0; i < given->node_count; i++)
        nodes[i] = &planning->nodes[state_of_shown_node(given->nodes[i])->index].shown;
    for (size_t i = 0; i < operand_count; i++)
        operands[i].value = &planning->values.items[state_of_shown_value(operands[i].value)->index]->shown;
    made->given.nodes = nodes;
    made->given.operands = operands;
    return RESTRIDE_OK;
}

static restride_status keep_offer(const struct collector *collector, const restride_offer *given)
{
    const char *plugin = collector->provider->plugin.name;
    const char *fault = fault_of(given, collector->node);
    if (fault)
        return INVALID_ARGUMENT("an offer of the plugin %s is malformed: %s", plugin, fault);
    for (size_t i = 1; i < given->node_count; i++)
        if (is_withheld_from_plugins(&state_of_shown_node(given->nodes[i])->call))
            return RESTRIDE_OK;
    struct kernel_offer offer = {{0}, collector->provider, collector->list->offers.count, given->kernel};
    memcpy(&offer.given, given, given->struct_size < sizeof *given ? given->struct_size : sizeof *given);
    offer.given.struct_size = sizeof offer.given;
    if (collector->provider != collector->planning->target->providers.items)
        TRY_ALLOC(offer.name = arena_format(collector->arena, "%s:%s", plugin, given->kernel));
    const struct kernel_offer *kept;
    TRY(copy_offer(collector->planning, collector->arena, &offer, &kept));
    TRY_PUSH(collector->list->offers, collector->arena, kept);
    return RESTRIDE_OK;
}

static restride_status receive_offer(void *host, const restride_offer *offer)
{
    struct collector *collector = host;
    if (collector->status == RESTRIDE_OK)
        collector->status = keep_offer(collector, offer);
    return collector->status;
}

/* The CPU's offers come last, so that its many chains cannot crowd out those of a plugin that the user asked for. */
restride_status collect_offers(const struct planning *planning, const restride_node *node, struct arena *arena,
                               struct offer_list *list)
{
    const struct target *target = planning->target;
    for (size_t i = target->providers.count; i-- > 0;) {
        const struct provider *provider = &target->providers.items[i];
        struct collector collector = {planning, provider, node, arena, list};
        const restride_status status = provider->plugin.offer(
            provider->device, node, &(restride_collector){sizeof(restride_collector), &collector, receive_offer});
        TRY(collector.status);
        TRY(provider_status(provider, status));
    }
    return RESTRIDE_OK;
}

/* It only has to be the same for all layouts, and to put a plausible figure in reports. */
double host_offer_cost(const restride_node *node)
{
    const struct op_call *call = &state_of_shown_node(node)->call;
    /* With an empty operand, a node at most copies or fills. */
    const double nanoseconds_of_work = has_empty_operand(call) ? 0.1 : 4;
    return nanoseconds_of_work * op_work(call);
}

restride_status make_host_offer(const struct planning *planning, struct arena *arena, const restride_node *node,
                                restride_layout layout, const struct kernel_offer **offer)
{
    const char *name = node->op_id == RESTRIDE_OP_CUSTOM ? "custom" : "reference";
    restride_operand *operands;
    TRY_NEW(operands, arena, node->input_count + node->output_count);
    restride_offer given = {.kernel = name, .layout = layout, .node_count = 1, .nodes = &node, .operands = operands};
    for (size_t i = 0; i < node->input_count + node->output_count; i++) {
        const bool is_input = i < node->input_count;
        const restride_value *value = is_input ? node->inputs[i] : node->outputs[i - node->input_count];
        if (!value)
            continue;
        *operands++ = (restride_operand){value, layout, RESTRIDE_DENSE};
        given.input_count += is_input;
        given.output_count += !is_input;
    }
    given.cost = host_offer_cost(node);
    return copy_offer(planning, arena, &(struct kernel_offer){given, .name = name}, offer);
}
