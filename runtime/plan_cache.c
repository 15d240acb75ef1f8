#include "runtime/plan_cache.h"

#include "base/memory.h"
#include "base/platform/process.h"
#include "runtime/log.h"
#include "runtime/profile.h"
#include "runtime/sharing/stored_image.h"

#include <string.h>

static void destroy_plan(struct lru_entry *entry)
{
    plan_free(((struct cached_plan *)entry)->plan);
    memory_free(entry);
}

/* The user's function sees one message at a time. */
static void log_plan(struct plan_cache *cache, const struct plan *plan, double seconds)
{
    pthread_mutex_lock(&cache->model->lock);
    log_new_plan(cache->model, plan, !cache->has_logged, seconds);
    cache->has_logged = true;
    pthread_mutex_unlock(&cache->model->lock);
}

static void warn_of_cache(struct plan_cache *cache)
{
    pthread_mutex_lock(&cache->model->lock);
    log_message(cache->model, RESTRIDE_LOG_WARNING, "the weights for a new shape are " RESTRIDE_NOT_CACHED "%s",
                status_message());
    pthread_mutex_unlock(&cache->model->lock);
}

restride_status plan_cache_acquire(struct plan_cache *cache, const struct tensor *inputs, const void *key,
                                   size_t key_bytes, struct cached_plan **plan)
{
    *plan = (struct cached_plan *)lru_find(&cache->plans, key, key_bytes);
    if (*plan)
        return RESTRIDE_OK;
    const double start = monotonic_seconds();
    struct cached_plan *made = memory_zeroed(1, sizeof *made + key_bytes);
    TRY_ALLOC(made);
    made->entry = (struct lru_entry){1, destroy_plan, made->key, key_bytes};
    if (key_bytes)
        memcpy(made->key, key, key_bytes);
    const restride_status status = planner_plan(cache->planner, inputs, &made->plan);
    if (status != RESTRIDE_OK) {
        cached_plan_release(made);
        return status;
    }
    log_plan(cache, made->plan, monotonic_seconds() - start);
    *plan = (struct cached_plan *)lru_insert(&cache->plans, &made->entry);
    if (stored_image_supplement(cache->model->image) != RESTRIDE_OK)
        warn_of_cache(cache);
    return RESTRIDE_OK;
}

void plan_cache_trim(struct plan_cache *cache)
{
    /* A static stage cannot be planned again, since its weights are left only in their packed forms. */
    if (planner_is_static(cache->planner))
        return;
    lru_clear(&cache->plans);
    planner_trim(cache->planner);
}

void plan_cache_free(struct plan_cache *cache)
{
    if (cache->model)
        lru_free(&cache->plans);
    planner_free(cache->planner);
}
