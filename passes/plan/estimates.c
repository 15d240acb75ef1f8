/* A plan's kernels were priced at the shapes that stand for its range. A report wants the plan's own. */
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
        }
    }
}

restride_status planner_reestimate(struct planner *planner, const struct tensor *inputs, struct arena *arena,
                                   struct plan_report *report)
{
    if (planner_is_static(planner))
        return RESTRIDE_OK;
    struct plan *plan;
    TRY_ALLOC(plan = arena_copy(arena, report->plan, 1, sizeof *plan));
    TRY_ALLOC(plan->steps.items = arena_copy(arena, plan->steps.items, plan->steps.count, sizeof *plan->steps.items));
    report->plan = plan;
    TRY(planner_set_shapes(planner, inputs));
    for (size_t s = 0; s < plan->steps.count; s++) {
        struct plan_step *step = &plan->steps.items[s];
        if (step->kind != STEP_KERNEL)
            continue;
        struct offer_list list = {0};
        TRY(collect_offers(planner->target, state_of(planner, step->nodes[0]->outputs[0])->shown.producer, arena,
                           &list));
        take_estimate(&list, step);
    }
    return RESTRIDE_OK;
}
