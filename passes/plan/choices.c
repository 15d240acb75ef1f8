/* Lists the ways in which each computing node could run: the plugin's offers, a custom operator's layouts, or the
 * reference implementation. */
#include "passes/plan/problem.h"

#include "ir/base/desc.h"
#include "ir/base/shape.h"
#include "passes/plan/views.h"

/* A run of n elementwise nodes has n * n chains. Once a node has this many choices it joins no more of them, and the
 * longest chains are admitted first. */
enum { ENOUGH_CHOICES = 56 };

/* Nanoseconds. It only has to be the same for all layouts, and to put a plausible figure in reports. */
static const double host_cost_per_element = 4;

struct collector {
    struct problem *problem;
    const struct node_state *node;
    LIST(const struct kernel_offer *) offers;
    restride_status status;
};

bool has_empty_operand(const struct op_call *call)
{
    for (size_t i = 0; i < call->input_count; i++)
        if (call->inputs[i] && shape_count(&call->inputs[i]->shape) == 0 && !op_shape_depends_on(call->op, i))
            return true;
    for (size_t i = 0; i < call->output_count; i++)
        if (call->outputs[i] && shape_count(&call->outputs[i]->shape) == 0)
            return true;
    return false;
}

static bool is_well_formed(const restride_candidate *candidate, const restride_node *first)
{
    if (candidate->node_count < 1 || candidate->node_count > RESTRIDE_MAX_CHAIN || candidate->nodes[0] != first ||
        candidate->input_count + candidate->output_count > RESTRIDE_MAX_OPERANDS || !(candidate->cost >= 0))
        return false;
    for (size_t i = 1; i < candidate->node_count; i++) {
        const restride_node *previous = candidate->nodes[i - 1];
        if (previous->output_count != 1 || previous->outputs[0]->sole_consumer != candidate->nodes[i])
            return false;
    }
    const restride_node *last = candidate->nodes[candidate->node_count - 1];
    size_t listed = 0;
    for (size_t i = 0; i < last->output_count; i++)
        if (last->outputs[i] && (listed == candidate->output_count ||
                                 candidate->operands[candidate->input_count + listed++].value != last->outputs[i]))
            return false;
    return listed == candidate->output_count;
}

static restride_status keep_offer(struct collector *collector, const restride_candidate *candidate)
{
    if (!is_well_formed(candidate, &collector->node->shown))
        return INTERNAL_ERROR("the plugin's candidate %s is malformed", candidate->kernel);
    for (size_t i = 1; i < candidate->node_count; i++)
        if (has_empty_operand(&state_of_shown_node(candidate->nodes[i])->call))
            return RESTRIDE_OK;
    struct arena *arena = &collector->problem->arena;
    struct kernel_offer *offer;
    TRY_NEW(offer, arena, 1);
    *offer = (struct kernel_offer){
        .kernel = candidate->kernel,
        .recipe = candidate->recipe,
        .variant = candidate->variant,
        .layout = candidate->layout,
        .cost = candidate->cost,
        .flops = candidate->flops,
        .node_count = candidate->node_count,
        .input_count = candidate->input_count,
        .output_count = candidate->output_count,
        .nodes = arena_copy(arena, candidate->nodes, candidate->node_count, sizeof *offer->nodes),
        .operands = arena_copy(arena, candidate->operands, candidate->input_count + candidate->output_count,
                               sizeof *offer->operands),
        .overwritable_inputs = candidate->overwritable_inputs,
    };
    TRY_ALLOC(offer->nodes && offer->operands);
    TRY_PUSH(collector->offers, arena, offer);
    return RESTRIDE_OK;
}

static restride_status receive_offer(void *host, const restride_candidate *candidate)
{
    struct collector *collector = host;
    if (collector->status == RESTRIDE_OK)
        collector->status = keep_offer(collector, candidate);
    return collector->status;
}

static struct node_choices *member_choices(const struct problem *problem, const struct kernel_offer *offer,
                                           size_t position)
{
    return &problem->nodes[state_of_shown_node(offer->nodes[position])->index];
}

static restride_status add_choices(struct problem *problem, enum step_kind kind, const struct kernel_offer *offer)
{
    for (size_t i = 0; offer->node_count > 1 && i < offer->node_count; i++)
        if (member_choices(problem, offer, i)->choices.count >= ENOUGH_CHOICES)
            return RESTRIDE_OK;
    for (size_t i = 0; i < offer->node_count; i++)
        TRY_PUSH(member_choices(problem, offer, i)->choices, &problem->arena,
                 (struct choice){.kind = kind, .layout = offer->layout, .offer = offer, .position = i});
    return RESTRIDE_OK;
}

static restride_status add_host_choice(struct problem *problem, const struct node_state *node, enum step_kind kind,
                                       restride_layout layout)
{
    const restride_node *shown = &node->shown;
    struct kernel_offer *offer;
    TRY_NEW(offer, &problem->arena, 1);
    *offer = (struct kernel_offer){
        .kernel = kind == STEP_CUSTOM ? "custom" : "reference", .layout = layout, .node_count = 1};
    TRY_ALLOC(offer->nodes = arena_copy(&problem->arena, &shown, 1, sizeof shown));
    TRY_NEW(offer->operands, &problem->arena, shown->input_count + shown->output_count);
    for (size_t i = 0; i < shown->input_count + shown->output_count; i++) {
        const bool is_input = i < shown->input_count;
        const restride_value *value = is_input ? shown->inputs[i] : shown->outputs[i - shown->input_count];
        if (!value)
            continue;
        offer->operands[offer->input_count + offer->output_count] = (restride_operand){value, layout, RESTRIDE_DENSE};
        offer->input_count += is_input;
        offer->output_count += !is_input;
        offer->cost += host_cost_per_element * (double)shape_count(&value->shape);
    }
    return add_choices(problem, kind, offer);
}

static restride_status add_custom_choices(struct problem *problem, const struct node_state *node)
{
    for (restride_layout layout = FIRST_LAYOUT; layout <= LAST_LAYOUT; layout++)
        if (node->node->custom->layouts & RESTRIDE_LAYOUT_BIT(layout))
            TRY(add_host_choice(problem, node, STEP_CUSTOM, layout));
    return RESTRIDE_OK;
}

static restride_status add_kernel_choices(struct problem *problem, const struct node_state *node)
{
    const struct target *target = problem->planner->target;
    struct collector collector = {.problem = problem, .node = node};
    if (!has_empty_operand(&node->call) && !node_gives_packed(node->node)) {
        const restride_status status =
            target->plugin->offer(target->device, &node->shown, &(restride_offers){&collector, receive_offer});
        TRY(collector.status);
        TRY(target_status(target, status));
    }
    bool runs_alone = false;
    for (size_t length = RESTRIDE_MAX_CHAIN; length > 0; length--)
        for (size_t i = 0; i < collector.offers.count; i++)
            if (collector.offers.items[i]->node_count == length) {
                runs_alone = length == 1;
                TRY(add_choices(problem, STEP_KERNEL, collector.offers.items[i]));
            }
    return runs_alone ? RESTRIDE_OK : add_host_choice(problem, node, STEP_REFERENCE, RESTRIDE_LAYOUT_PLANAR);
}

restride_status problem_build(const struct planner *planner, struct problem *problem)
{
    *problem = (struct problem){.planner = planner};
    TRY_NEW(problem->values, &problem->arena, planner->values.count);
    TRY_NEW(problem->nodes, &problem->arena, planner->node_count);
    TRY(problem_add_forms(problem));
    for (size_t n = 0; n < planner->node_count; n++) {
        const struct node_state *node = &planner->nodes[n];
        const enum op op = node->node->op;
        if (node->runs && !node_has_parts(node->node) && !node_is_view(node->node))
            TRY(node_context(node->node,
                             op == OP_CUSTOM ? add_custom_choices(problem, node) : add_kernel_choices(problem, node)));
    }
    return RESTRIDE_OK;
}
