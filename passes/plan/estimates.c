/* A plan's kernels were priced at the shapes that stand for its range. A report wants the plan's own. */
#include "passes/plan/state.h"

#include <string.h>

struct match {
    struct plan_step *step;
    bool found;
};

static restride_status take_if_same(void *host, const restride_candidate *candidate)
{
    struct match *match = host;
    struct plan_step *step = match->step;
    const bool is_same = candidate->node_count == step->node_count && strcmp(candidate->kernel, step->kernel) == 0;
    if (is_same && (!match->found || (candidate->layout == step->layout && candidate->cost < step->cost))) {
        match->found = true;
        step->cost = candidate->cost;
        step->flops = candidate->flops;
    }
    return RESTRIDE_OK;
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
    const struct target *target = planner->target;
    for (size_t s = 0; s < plan->steps.count; s++) {
        struct match match = {&plan->steps.items[s], false};
        if (match.step->kind != STEP_KERNEL)
            continue;
        const restride_node *first = state_of(planner, match.step->nodes[0]->outputs[0])->shown.producer;
        TRY(target_status(target,
                          target->plugin->offer(target->device, first, &(restride_offers){&match, take_if_same})));
    }
    return RESTRIDE_OK;
}
