/* What threads need of the system, beyond the mutexes and conditions of POSIX, on which they park. */
#ifndef BASE_PLATFORM_THREADS_H
#define BASE_PLATFORM_THREADS_H

#include "base/platform/cpu_set.h"

#include <pthread.h>

/* The least that a new thread gets. macOS would give it a quarter of this. */
enum { THREAD_STACK_BYTES = 2 << 20 };

/* The new thread takes none of the host's signals, but a fault still reaches its handler. False if it is refused. */
bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument);

/* If this is refused, as it is on macOS or once the cpuset has lost these CPUs, the thread runs where it did. */
void thread_confine(pthread_t thread, const struct cpu_set *cpus);

void thread_yield(void);

/* A signal may cut it short. */
void thread_sleep(double seconds);

/* The processor time that a thread has had, to a hundredth of a second or better. */
double thread_busy_seconds(pthread_t thread);

/* On which the calling thread runs, or -1. */
int current_cpu(void);

/* The calling thread's affinity mask. */
void get_allowed_cpus(struct cpu_set *allowed);

/* The NUMA nodes from which the calling thread gets its memory, as a set of their numbers; empty if that is unknown. */
void get_memory_nodes(struct cpu_set *nodes);

/* False in some of Linux's sandboxes. */
bool system_shows_topology(void);

/* The first is called before each later fork, and the second in the child. Either may be NULL. */
bool call_around_fork(void (*before)(void), void (*in_child)(void));

#endif
