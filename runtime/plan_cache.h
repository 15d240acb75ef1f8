/* The plans that a model keeps of one stage: the most recently used ones, and those that a request still holds. */
#ifndef RUNTIME_PLAN_CACHE_H
#define RUNTIME_PLAN_CACHE_H

#include "base/lru_cache.h"
#include "passes/plan/planner.h"

struct cached_plan {
    struct lru_entry entry;
    struct plan *plan;
    char key[];
};

struct plan_cache {
    restride_model *model;
    struct planner *planner;
    struct lru_cache plans;
    bool has_logged; /* the model's lock guards it */
};

/* `key` is planner_key of the inputs. A missing plan is made under no lock. */
restride_status plan_cache_acquire(struct plan_cache *cache, const struct tensor *inputs, const void *key,
                                   size_t key_bytes, struct cached_plan **plan);

/* Accepts NULL. */
static inline void cached_plan_release(struct cached_plan *plan)
{
    lru_release((struct lru_entry *)plan);
}

/* Drops what can be made again. Plans that are in use last until they are released. */
void plan_cache_trim(struct plan_cache *cache);

/* Frees the plans and the planner. A zeroed cache may be freed. */
void plan_cache_free(struct plan_cache *cache);

#endif
