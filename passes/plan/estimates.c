/* A plan's kernels were priced at its bucket's largest shapes. A report wants the plan's own. */
#include "passes/plan/offers.h"

#include <string.h>

static void take_estimate(const struct offer_list *list, struct plan_step *step)
{
    bool found = false;
    for (size_t i = 0; i < list->offers.count; i++) {
        const restride_offer *offer = &list->offers.items[i]->given;
        const bool is_same =
            offer->node_count == step->node_count && strcmp(list->offers.items[i]->name, step->kernel) == 0;
        if (is_same && (!found || (offer->layout == step->layout && offer->cost < step->cost))) {
            found = true;
            step->cost = offer->cost;
            step->flops = offer->flops;
            step->peak_cost = offer->peak_cost;
        }
    }
}

static restride_status reestimate(struct planning *planning, const struct tensor *inputs, struct arena *arena,
                                  struct plan_report *report)
{
    struct plan *plan;
    TRY_ALLOC(plan = arena_copy(arena, report->plan, 1, sizeof *plan));
    TRY_ALLOC(plan->steps.items = arena_copy(arena, plan->steps.items, plan->steps.count, sizeof *plan->steps.items));
    report->plan = plan;
    TRY(planning_set_shapes(planning, inputs));
    for (size_t s = 0; s < plan->steps.count; s++) {
        struct plan_step *step = &plan->steps.items[s];
        if (step->kind == STEP_REFERENCE && step->output_count)
            step->cost = host_offer_cost(state_of(planning, step->outputs[0]->value)->shown.producer);
        if (step->kind != STEP_KERNEL)
            continue;
        struct offer_list list = {0};
        TRY(collect_offers(planning, state_of(planning, step->nodes[0]->outputs[0])->shown.producer, &planning->arena,
                           &list));
        take_estimate(&list, step);
    }
    return RESTRIDE_OK;
}

restride_status planner_reestimate(const struct planner *planner, const struct tensor *inputs, struct arena *arena,
                                   struct plan_report *report)
{
    if (planner_is_static(planner))
        return RESTRIDE_OK;
    struct planning planning;
    restride_status status = planning_start(planner, &planning);
    if (status == RESTRIDE_OK)
        status = reestimate(&planning, inputs, arena, report);
    planning_free(&planning);
    return status;
}
