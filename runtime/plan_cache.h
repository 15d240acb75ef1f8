/* The plans that a model keeps of one stage: the most recently used ones, and those that a request still holds. */
#ifndef RUNTIME_PLAN_CACHE_H
#define RUNTIME_PLAN_CACHE_H

#include "passes/plan/planner.h"

#include <pthread.h>

enum { PLAN_CACHE_SIZE = 64 };

struct cached_plan {
    struct plan *plan;
    size_t references;
    size_t key_bytes;
    char key[];
};

struct plan_cache {
    restride_model *model; /* whose lock guards the cache and the planner */
    size_t capacity;       /* at most PLAN_CACHE_SIZE */
    struct planner *planner;
    struct cached_plan *plans[PLAN_CACHE_SIZE]; /* the most recently used first */
};

/* `key` is planner_key of the inputs. Give the plan back with plan_cache_release, which accepts NULL. */
restride_status plan_cache_acquire(struct plan_cache *cache, const struct tensor *inputs, const void *key,
                                   size_t key_bytes, struct cached_plan **plan);
void plan_cache_retain(struct plan_cache *cache, struct cached_plan *plan);
void plan_cache_release(struct plan_cache *cache, struct cached_plan *plan);

bool cached_plan_has_key(const struct cached_plan *plan, const void *key, size_t key_bytes);

/* Drops what can be made again. Plans that are in use last until they are released. */
void plan_cache_trim(struct plan_cache *cache);

/* Frees the plans and the planner. */
void plan_cache_free(struct plan_cache *cache);

#endif
