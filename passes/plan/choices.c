/* Lists the ways in which each computing node could run: the plugin's offers, a custom operator's layouts, or the
 * reference implementation. */
#include "passes/plan/problem.h"

#include "ir/tensor/desc.h"
#include "passes/plan/views.h"

/* A run of n elementwise nodes has n * n chains. Once a node has this many choices it joins no more of them, and the
 * longest chains are admitted first. */
enum { ENOUGH_CHOICES = 56 };

static struct node_choices *member_choices(const struct problem *problem, const struct kernel_offer *offer,
                                           size_t position)
{
    return &problem->nodes[state_of_shown_node(offer->given.nodes[position])->index];
}

static restride_status add_choices(struct problem *problem, enum step_kind kind, const struct kernel_offer *offer)
{
    for (size_t i = 0; offer->given.node_count > 1 && i < offer->given.node_count; i++)
        if (member_choices(problem, offer, i)->choices.count >= ENOUGH_CHOICES)
            return RESTRIDE_OK;
    for (size_t i = offer->given.input_count; i < offer->given.input_count + offer->given.output_count; i++)
        if (offer->given.operands[i].is_rounded)
            TRY(problem_add_rounded_form(problem, state_of_shown_value(offer->given.operands[i].value)));
    for (size_t i = 0; i < offer->given.node_count; i++)
        TRY_PUSH(member_choices(problem, offer, i)->choices, &problem->arena,
                 (struct choice){.kind = kind, .layout = offer->given.layout, .offer = offer, .position = i});
    return RESTRIDE_OK;
}

static restride_status add_host_choice(struct problem *problem, const struct node_state *node, enum step_kind kind,
                                       restride_layout layout)
{
    const struct kernel_offer *offer;
    TRY(make_host_offer(problem->planning, &problem->arena, &node->shown, layout, &offer));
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
    struct offer_list list = {0};
    if (!is_withheld_from_plugins(&node->call) && !node_gives_packed(node->node))
        TRY(collect_offers(problem->planning, &node->shown, &problem->arena, &list));
    size_t longest = 0;
    for (size_t i = 0; i < list.offers.count; i++)
        if (list.offers.items[i]->given.node_count > longest)
            longest = list.offers.items[i]->given.node_count;
    bool runs_alone = false;
    for (size_t length = longest; length > 0; length--)
        for (size_t i = 0; i < list.offers.count; i++)
            if (list.offers.items[i]->given.node_count == length) {
                runs_alone = length == 1;
                TRY(add_choices(problem, STEP_KERNEL, list.offers.items[i]));
            }
    return runs_alone ? RESTRIDE_OK : add_host_choice(problem, node, STEP_REFERENCE, RESTRIDE_LAYOUT_PLANAR);
}

restride_status problem_build(const struct planning *planning, struct problem *problem)
{
    *problem = (struct problem){.planning = planning};
    TRY_NEW(problem->values, &problem->arena, planning->values.count);
    TRY_NEW(problem->nodes, &problem->arena, planning->node_count);
    TRY(problem_add_forms(problem));
    for (size_t n = 0; n < planning->node_count; n++) {
        const struct node_state *node = &planning->nodes[n];
        const enum op op = node->node->op;
        if (node->runs && !node_has_parts(node->node) && !node_is_view(node->node))
            TRY(node_context(node->node,
                             op == OP_CUSTOM ? add_custom_choices(problem, node) : add_kernel_choices(problem, node)));
    }
    return RESTRIDE_OK;
}
