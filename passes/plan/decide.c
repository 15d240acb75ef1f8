#include "passes/plan/decide.h"

#include "base/memory.h"
#include "ir/tensor/desc.h"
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
                   ? copy_offer(pricing->problem->planning->prototype, &decision->arena, choice->offer, &record->offer)
                   : RESTRIDE_OK;
    if (choice->kind != STEP_CONCAT &&
        chosen_for_value(pricing, state_of_shown_value(node->shown.inputs[0]))->form != choice->form)
        record->reordered_input = (restride_layout)(FIRST_LAYOUT + choice->form);
    return RESTRIDE_OK;
}

static restride_status solve_and_record(const struct planning *planning, struct pricing *pricing,
                                        struct decision *decision)
{
    TRY(problem_build(planning, pricing->problem));
    TRY(check_overrides(pricing->problem));
    TRY(pricing_solve(pricing));
    if (isinf(pricing->pbqp.total))
        return INVALID_ARGUMENT("no plan satisfies all the forced layouts and kernels together");

    for (size_t n = 0; n < planning->node_count; n++)
        if (planning->nodes[n].runs)
            TRY(record_node(pricing, &planning->nodes[n], decision));
    for (size_t i = 0; i < planning->values.count; i++) {
        const struct residence *residence = chosen_for_value(pricing, planning->values.items[i]);
        struct placement *placement = &decision->values[i];
        if (!residence->chain)
            *placement = pricing->problem->values[i].forms.items[residence->form].placement;
        if (placement->consumer)
            placement->consumer = &planning->prototype->nodes[placement->consumer->index];
    }
    return RESTRIDE_OK;
}

static void destroy_decision(struct lru_entry *entry)
{
    arena_free(&((struct decision *)entry)->arena);
    memory_free(entry);
}

restride_status decision_create(const struct planning *planning, const void *key, size_t key_bytes,
                                struct decision **decision)
{
    struct decision *made = memory_zeroed(1, sizeof *made);
    TRY_ALLOC(made);
    made->entry = (struct lru_entry){1, destroy_decision, arena_copy(&made->arena, key, key_bytes, 1), key_bytes};
    made->nodes = arena_array(&made->arena, planning->node_count, sizeof *made->nodes);
    made->values = arena_array(&made->arena, planning->values.count, sizeof *made->values);
    if (!made->entry.key || !made->nodes || !made->values) {
        lru_release(&made->entry);
        return OUT_OF_MEMORY();
    }
    *decision = made;
    return RESTRIDE_OK;
}

restride_status decide(const struct planning *planning, const void *key, size_t key_bytes, struct decision **decision)
{
    struct decision *made;
    TRY(decision_create(planning, key, key_bytes, &made));
    struct problem problem = {0};
    struct pricing pricing = {.problem = &problem};
    const restride_status status = solve_and_record(planning, &pricing, made);
    arena_free(&pricing.pbqp.arena);
    arena_free(&problem.arena);
    if (status == RESTRIDE_OK)
        *decision = made;
    else
        lru_release(&made->entry);
    return status;
}
