/* A device's threads: a team for each stream, or those that the host lends. Devices that leave the number of threads
 * open share a pool with all others that would place them alike. */
#ifndef PLUGIN_CPU_THREADS_POOL_H
#define PLUGIN_CPU_THREADS_POOL_H

#include "base/status.h"
#include "plugin_cpu/threads/job.h"
#include "restride/plugin.h"

/* In place of a stream's number, for work that serves them all, such as packing weights. */
enum { ALL_STREAMS = -1 };

struct thread_pool;

struct pool_size {
    int streams, threads, largest_stream;
};

restride_status pool_create(const restride_device_options *options, struct thread_pool **created);
void pool_release(struct thread_pool *pool);
struct pool_size pool_size(const struct thread_pool *pool);
int pool_threads(const struct thread_pool *pool, int stream);

/* As the functions of team.h. Any number of threads may call them at once, each with its own crew. */
int pool_muster(struct thread_pool *pool, int stream, struct crew *crew);
void pool_run(struct thread_pool *pool, int stream, const struct crew *crew, const struct job *job);
void pool_dismiss(struct thread_pool *pool, int stream, struct crew *crew);

void pool_enter_stream(const struct thread_pool *pool, int stream);

#endif
