#include "passes/plan/decide.h"

#include "ir/base/desc.h"
#include "ir/base/memory.h"
#include "passes/plan/costs.h"
#include "passes/plan/forcing.h"

#include <math.h>

static restride_status record_node(const struct pricing *pricing, const struct node_state *node,
                                   struct decision *decision)
{
    const struct choice *choice = chosen_for_node(pricing, node);
    struct node_decision *record = &decision->nodes[node->index];
    record->kind = choice->kind;
    if (choice->offer)
        return choice->position + 1 == choice->offer->given.node_count
                   ? copy_offer(&decision->arena, choice->offer, &record->offer)
                   : RESTRIDE_OK;
    if (choice->kind != STEP_CONCAT &&
        chosen_for_value(pricing, state_of_shown_value(node->shown.inputs[0]))->form != choice->form)
        record->reordered_input = (restride_layout)(FIRST_LAYOUT + choice->form);
    return RESTRIDE_OK;
}

static restride_status solve_and_record(const struct planner *planner, struct pricing *pricing,
                                        struct decision *decision)
{
    TRY(problem_build(planner, pricing->problem));
    TRY(check_overrides(pricing->problem));
    TRY(pricing_solve(pricing));
    if (isinf(pricing->pbqp.total))
        return INVALID_ARGUMENT("no plan satisfies all the forced layouts and kernels together");

    TRY_NEW(decision->nodes, &decision->arena, planner->node_count);
    TRY_NEW(decision->values, &decision->arena, planner->values.count);
    for (size_t n = 0; n < planner->node_count; n++)
        if (planner->nodes[n].runs)
            TRY(record_node(pricing, &planner->nodes[n], decision));
    for (size_t i = 0; i < planner->values.count; i++) {
        const struct residence *residence = chosen_for_value(pricing, planner->values.items[i]);
        if (!residence->chain)
            decision->values[i] = pricing->problem->values[i].forms.items[residence->form].placement;
    }
    return RESTRIDE_OK;
}

restride_status decide(const struct planner *planner, struct decision **decision)
{
    TRY_ALLOC(*decision = memory_zeroed(1, sizeof **decision));
    struct problem problem = {0};
    struct pricing pricing = {.problem = &problem};
    const restride_status status = solve_and_record(planner, &pricing, *decision);
    arena_free(&pricing.pbqp.arena);
    arena_free(&problem.arena);
    if (status != RESTRIDE_OK) {
        decision_free(*decision);
        *decision = NULL;
    }
    return status;
}

void decision_free(struct decision *decision)
{
    if (decision)
        arena_free(&decision->arena);
    memory_free(decision);
}
