#include "runtime/plan_cache.h"

#include "ir/base/memory.h"
#include "passes/plan/state.h"
#include "runtime/log.h"
#include "runtime/profile.h"

#include <string.h>

bool cached_plan_has_key(const struct cached_plan *plan, const void *key, size_t key_bytes)
{
    return plan->key_bytes == key_bytes && (key_bytes == 0 || memcmp(plan->key, key, key_bytes) == 0);
}

static void drop_reference(struct cached_plan *plan)
{
    if (plan && --plan->references == 0) {
        plan_free(plan->plan);
        memory_free(plan);
    }
}

static restride_status make_plan(struct planner *planner, const struct tensor *inputs, const void *key,
                                 size_t key_bytes, struct cached_plan **made)
{
    struct cached_plan *plan = memory_zeroed(1, sizeof *plan + key_bytes);
    TRY_ALLOC(plan);
    const restride_status status = planner_plan(planner, inputs, &plan->plan);
    if (status != RESTRIDE_OK) {
        memory_free(plan);
        return status;
    }
    plan->references = 1;
    plan->key_bytes = key_bytes;
    if (key_bytes)
        memcpy(plan->key, key, key_bytes);
    *made = plan;
    return RESTRIDE_OK;
}

static restride_status find_or_make(struct plan_cache *cache, const struct tensor *inputs, const void *key,
                                    size_t key_bytes, struct cached_plan **plan)
{
    size_t slot = 0;
    while (slot < cache->capacity && cache->plans[slot] && !cached_plan_has_key(cache->plans[slot], key, key_bytes))
        slot++;
    if (slot < cache->capacity && cache->plans[slot]) {
        *plan = cache->plans[slot];
    } else {
        const double start = seconds_now();
        TRY(make_plan(cache->planner, inputs, key, key_bytes, plan));
        log_new_plan(cache->model, (*plan)->plan, !cache->plans[0], seconds_now() - start);
        slot -= slot == cache->capacity;
        drop_reference(cache->plans[slot]);
    }
    memmove(cache->plans + 1, cache->plans, slot * sizeof *cache->plans);
    cache->plans[0] = *plan;
    (*plan)->references++;
    return RESTRIDE_OK;
}

restride_status plan_cache_acquire(struct plan_cache *cache, const struct tensor *inputs, const void *key,
                                   size_t key_bytes, struct cached_plan **plan)
{
    pthread_mutex_lock(&cache->model->lock);
    const restride_status status = find_or_make(cache, inputs, key, key_bytes, plan);
    pthread_mutex_unlock(&cache->model->lock);
    return status;
}

void plan_cache_retain(struct plan_cache *cache, struct cached_plan *plan)
{
    pthread_mutex_lock(&cache->model->lock);
    plan->references++;
    pthread_mutex_unlock(&cache->model->lock);
}

void plan_cache_release(struct plan_cache *cache, struct cached_plan *plan)
{
    if (!plan)
        return;
    pthread_mutex_lock(&cache->model->lock);
    drop_reference(plan);
    pthread_mutex_unlock(&cache->model->lock);
}

void plan_cache_trim(struct plan_cache *cache)
{
    pthread_mutex_lock(&cache->model->lock);
    /* A static stage cannot be planned again, since its weights are left only in their packed forms. */
    if (!planner_is_static(cache->planner)) {
        for (size_t i = 0; i < PLAN_CACHE_SIZE; i++) {
            drop_reference(cache->plans[i]);
            cache->plans[i] = NULL;
        }
        planner_forget_shapes(cache->planner);
    }
    pthread_mutex_unlock(&cache->model->lock);
}

void plan_cache_free(struct plan_cache *cache)
{
    for (size_t i = 0; i < PLAN_CACHE_SIZE; i++)
        drop_reference(cache->plans[i]);
    planner_free(cache->planner);
}
