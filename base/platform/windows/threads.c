#include "base/platform/threads.h"

#include "base/platform/process.h"
#include "base/platform/windows/win32.h"

#include <math.h>

bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    (void)pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    const bool has_started = pthread_create(thread, &attributes, function, argument) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

/* A mask is for one processor group. A thread that may use several is left to the system. */
void thread_confine(pthread_t thread, const struct cpu_set *cpus)
{
    for (int group = 0; group < CPU_WORDS; group++)
        if (__builtin_popcountll(cpus->words[group]) == cpu_set_count(cpus))
            SetThreadGroupAffinity(pthread_gethandle(thread), &(GROUP_AFFINITY){cpus->words[group], (WORD)group}, NULL);
}

void thread_yield(void)
{
    SwitchToThread();
}

void thread_sleep(double seconds)
{
    Sleep((DWORD)ceil(1e3 * seconds));
}

double thread_busy_seconds(pthread_t thread)
{
    FILETIME start, end, kernel, user;
    if (!GetThreadTimes(pthread_gethandle(thread), &start, &end, &kernel, &user))
        return monotonic_seconds();
    return 1e-7 * (double)(ticks_of(kernel) + ticks_of(user));
}

int current_cpu(void)
{
    PROCESSOR_NUMBER number;
    GetCurrentProcessorNumberEx(&number);
    return number.Group * CPUS_IN_A_WORD + number.Number;
}

/* A thread that has all of its group was never confined, and its process may use the other groups too. */
void get_allowed_cpus(struct cpu_set *allowed)
{
    *allowed = (struct cpu_set){{1}};
    GROUP_AFFINITY own;
    if (!GetThreadGroupAffinity(GetCurrentThread(), &own) || !own.Mask || own.Group >= CPU_WORDS)
        return;
    *allowed = (struct cpu_set){0};
    allowed->words[own.Group] = own.Mask;
    if ((DWORD)cpu_set_count(allowed) < GetActiveProcessorCount(own.Group))
        return;
    for (int group = 0; group < GetActiveProcessorGroupCount() && group < CPU_WORDS; group++)
        for (int i = (int)GetActiveProcessorCount((WORD)group) - 1; group != own.Group && i >= 0; i--)
            cpu_set_add(allowed, group * CPUS_IN_A_WORD + i);
}

void get_memory_nodes(struct cpu_set *nodes)
{
    *nodes = (struct cpu_set){0};
}

bool system_shows_topology(void)
{
    return true;
}

bool call_around_fork(void (*before)(void), void (*in_child)(void))
{
    (void)before, (void)in_child;
    return true;
}
