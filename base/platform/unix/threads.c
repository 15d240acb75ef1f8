#include "base/platform/threads.h"

#include "base/platform/unix/variants.h"

#include <sched.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument)
{
    pthread_attr_t attributes;
    size_t stack_bytes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    if (pthread_attr_getstacksize(&attributes, &stack_bytes) == 0 && stack_bytes < THREAD_STACK_BYTES)
        (void)pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const bool has_started = pthread_create(thread, &attributes, function, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return has_started;
}

void thread_yield(void)
{
    sched_yield();
}

void thread_sleep(double seconds)
{
    const time_t whole = (time_t)seconds;
    (void)nanosleep(&(struct timespec){whole, (long)(1e9 * (seconds - (double)whole))}, NULL);
}

void get_allowed_cpus(struct cpu_set *allowed)
{
    if (read_affinity(allowed))
        return;
    const long online = sysconf(_SC_NPROCESSORS_ONLN);
    *allowed = (struct cpu_set){{1}};
    for (int cpu = 1; cpu < online && cpu < MAX_CPUS; cpu++)
        cpu_set_add(allowed, cpu);
}

bool call_around_fork(void (*before)(void), void (*in_child)(void))
{
    return pthread_atfork(before, NULL, in_child) == 0;
}
