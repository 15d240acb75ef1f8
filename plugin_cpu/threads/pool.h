/* A device's threads: a team of its own for each stream, or those that the host lends. */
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
void pool_destroy(struct thread_pool *pool);
struct pool_size pool_size(const struct thread_pool *pool);
int pool_threads(const struct thread_pool *pool, int stream);

/* The job has at most as many shares as the stream has threads. Any number of threads may call this at once. */
void pool_run(struct thread_pool *pool, int stream, const struct job *job);

void pool_enter_stream(const struct thread_pool *pool, int stream);

#endif
