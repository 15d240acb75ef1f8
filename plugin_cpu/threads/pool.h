/* A pool of threads that share numbered items. The caller is thread 0. */
#ifndef PLUGIN_CPU_THREADS_POOL_H
#define PLUGIN_CPU_THREADS_POOL_H

#include "ir/base/status.h"

enum { MAX_THREADS = 1024 };

struct thread_pool;

/* With 0 threads it takes one for each allowed physical core, within the cgroup's quota. */
restride_status pool_create(int threads, struct thread_pool **created);
void pool_destroy(struct thread_pool *pool);
int pool_threads(const struct thread_pool *pool);

typedef void pool_function(void *context, size_t first_item, size_t end_item, int thread);

/* Runs items [0, bounds[shares]) once each. Thread i starts on [bounds[i], bounds[i + 1]) and then helps the others.
 * There are at most as many shares as threads. While the pool serves another call, the caller runs all items itself. */
void pool_run(struct thread_pool *pool, pool_function *function, void *context, const uint32_t *bounds, int shares);

#endif
