#include "base/platform/threads.h"

#include <linux/mempolicy.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const bool has_started = pthread_create(thread, NULL, function, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started;
}

void thread_confine(pthread_t thread, const cpu_set_t *cpus)
{
    (void)pthread_setaffinity_np(thread, sizeof *cpus, cpus);
}

void thread_yield(void)
{
    sched_yield();
}

int current_cpu(void)
{
    return sched_getcpu();
}

void get_allowed_cpus(cpu_set_t *allowed)
{
    if (sched_getaffinity(0, sizeof *allowed, allowed) == 0)
        return;
    const long online = sysconf(_SC_NPROCESSORS_ONLN);
    CPU_ZERO(allowed);
    CPU_SET(0, allowed);
    for (long cpu = 1; cpu < online && cpu < MAX_CPUS; cpu++)
        CPU_SET(cpu, allowed);
}

/* A policy such as numactl's names its nodes. The default one names none, and leaves it to the cpuset. */
void get_memory_nodes(cpu_set_t *nodes)
{
    const unsigned long bits = MAX_CPUS;
    CPU_ZERO(nodes);
    if (syscall(SYS_get_mempolicy, NULL, nodes, bits, NULL, 0UL) == 0 && CPU_COUNT(nodes) == 0)
        (void)syscall(SYS_get_mempolicy, NULL, nodes, bits, NULL, (unsigned long)MPOL_F_MEMS_ALLOWED);
}

bool system_shows_topology(void)
{
    return access("/sys/devices/system/cpu/cpu0/topology", F_OK) == 0;
}

void call_after_fork(void (*function)(void))
{
    pthread_atfork(NULL, NULL, function);
}
