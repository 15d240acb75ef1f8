/* What threads need of the system, beyond the mutexes and conditions of POSIX. Sets of CPUs and of NUMA nodes are
 * cpu_set_t. */
#ifndef BASE_PLATFORM_THREADS_H
#define BASE_PLATFORM_THREADS_H

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

enum { MAX_CPUS = CPU_SETSIZE };

/* The new thread takes none of the host's signals, but a fault still reaches its handler. False if it is refused. */
bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument);

/* If this is refused, as it is once the cpuset has lost these CPUs, the thread runs where it did. */
void thread_confine(pthread_t thread, const cpu_set_t *cpus);

void thread_yield(void);

/* On which the calling thread runs, or -1. */
int current_cpu(void);

/* The calling thread's affinity mask. */
void get_allowed_cpus(cpu_set_t *allowed);

/* The NUMA nodes from which the calling thread gets its memory, as a set of their numbers; empty if that is unknown. */
void get_memory_nodes(cpu_set_t *nodes);

/* False in some sandboxes. */
bool system_shows_topology(void);

/* Has it called in the child of each later fork. */
void call_after_fork(void (*function)(void));

#endif
