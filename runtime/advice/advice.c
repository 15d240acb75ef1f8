#include "runtime/advice/advisor.h"

#include "serialize/report/roofline.h"

#include <string.h>

enum { MOST_ACTIONS = 5 };

static remedy *const remedies[] = {
    drop_overrides,        fix_shapes,      allow_strided_outputs, keep_caches_in_place,  skip_padded_positions,
    keep_only_last_logits, lower_precision, leave_reference_code,  mend_quantized_chains, quantize_model,
    cache_packed_weights,
};

double time_of_steps(const struct advisor *advisor, step_test *test)
{
    const struct plan *plan = advisor->report->plan;
    double time = 0;
    for (size_t s = 0; s < plan->steps.count; s++)
        if (plan->steps.items[s].executed && test(plan, &plan->steps.items[s]))
            time += step_time(advisor->report, s);
    return time;
}

/* The planner's estimates cannot tell small differences. */
static double least_share(bool is_measured)
{
    return is_measured ? 0.05 : 0.1;
}

bool is_worthwhile(const struct advisor *advisor, double saving)
{
    return saving > least_share(advisor->measures) * advisor->time;
}

bool has_action(const struct advisor *advisor, const char *kind)
{
    for (size_t i = 0; i < advisor->advice->actions.count; i++)
        if (strcmp(advisor->advice->actions.items[i].kind, kind) == 0)
            return true;
    return false;
}

restride_status note_failure(struct advisor *advisor, const struct plan_action *action, restride_status status)
{
    if (status == RESTRIDE_CANCELLED || status == RESTRIDE_OUT_OF_MEMORY)
        return status;
    const char *failure = arena_format(advisor->arena, "%s (%s)", action->title, status_message());
    TRY_ALLOC(failure);
    TRY_PUSH(advisor->advice->failures, advisor->arena, failure);
    return RESTRIDE_OK;
}

static restride_status add_if_worthwhile(struct advisor *advisor, struct plan_action action, struct outcome outcome,
                                         double least)
{
    action.baseline = outcome.baseline;
    action.saving = outcome.saving;
    if (action.saving > least * action.baseline)
        TRY_PUSH(advisor->advice->actions, advisor->arena, action);
    return RESTRIDE_OK;
}

static restride_status estimate_saving(struct advisor *advisor, const struct change *change, double *saving)
{
    double changed;
    TRY(estimate_time(advisor->request, change, &changed));
    if (!advisor->estimated_time)
        TRY(estimate_time(advisor->request, NULL, &advisor->estimated_time));
    *saving = advisor->estimated_time > 0 ? (1 - changed / advisor->estimated_time) * advisor->time : 0;
    return RESTRIDE_OK;
}

static restride_status add_estimated(struct advisor *advisor, struct plan_action action, const struct change *change)
{
    struct outcome outcome = {advisor->time, change->expected_saving};
    if (!outcome.saving && !change->keeps_caches_in_place) {
        const restride_status status = estimate_saving(advisor, change, &outcome.saving);
        if (status != RESTRIDE_OK)
            return note_failure(advisor, &action, status);
    }
    return add_if_worthwhile(advisor, action, outcome, least_share(false));
}

restride_status try_action(struct advisor *advisor, struct plan_action action, const struct change *change)
{
    TRY_ALLOC(action.title && action.detail);
    TRY(check_cancelled(&advisor->request->is_cancelled));
    if (!advisor->measures)
        return add_estimated(advisor, action, change);
    struct outcome outcome;
    const restride_status status = measure_change(advisor->request, change, &outcome);
    if (status != RESTRIDE_OK)
        return note_failure(advisor, &action, status);
    /* On a busy machine, an estimate serves better than saying that nothing is left. */
    if (outcome.doubtful_saving > least_share(false) * outcome.baseline)
        return add_estimated(advisor, action, change);
    action.is_measured = true;
    return add_if_worthwhile(advisor, action, outcome, least_share(true));
}

restride_status estimate_action(struct advisor *advisor, struct plan_action action, double saving)
{
    TRY_ALLOC(action.title && action.detail);
    return add_if_worthwhile(advisor, action, (struct outcome){advisor->time, saving}, least_share(advisor->measures));
}

/* What is saved once comes after what every inference saves. */
static bool ranks_before(const struct plan_action *a, const struct plan_action *b)
{
    return a->is_per_start != b->is_per_start ? b->is_per_start : a->saving / a->baseline > b->saving / b->baseline;
}

static void rank_actions(struct plan_advice *advice)
{
    struct plan_action *actions = advice->actions.items;
    for (size_t i = 1; i < advice->actions.count; i++) {
        const struct plan_action action = actions[i];
        size_t place = i;
        for (; place > 0 && ranks_before(&action, &actions[place - 1]); place--)
            actions[place] = actions[place - 1];
        actions[place] = action;
    }
    if (advice->actions.count > MOST_ACTIONS)
        advice->actions.count = MOST_ACTIONS;
}

restride_status find_advice(restride_request *request, const struct loading_recipe *loading, struct arena *arena,
                            struct plan_report *report)
{
    struct advisor advisor = {
        request, report, loading, arena, .time = total_time(report), .measures = report->step_seconds != NULL};
    TRY_NEW(advisor.advice, arena, 1);
    for (size_t i = 0; i < COUNT_OF(remedies); i++)
        TRY(remedies[i](&advisor));
    rank_actions(advisor.advice);
    report->advice = advisor.advice;
    return RESTRIDE_OK;
}
