/* What Linux offers beyond POSIX. */
#include "base/platform/descriptors.h"
#include "base/platform/heap.h"
#include "base/platform/process.h"
#include "base/platform/threads.h"
#include "base/platform/unix/variants.h"

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

const int folder_passing_flags = O_PATH | O_DIRECTORY | O_CLOEXEC;

void heap_use_huge_pages(void *block, size_t bytes)
{
    (void)madvise(block, bytes, MADV_HUGEPAGE);
}

void discard_pages(void *start, size_t bytes)
{
    (void)madvise(start, bytes, MADV_DONTNEED);
}

void prefetch_mapped(const void *start, size_t bytes)
{
    enum { POPULATE_FOR_READING = 22 }; /* MADV_POPULATE_READ, which older headers lack */
    (void)madvise((void *)start, bytes, POPULATE_FOR_READING);
}

bool read_entropy(void *bytes, size_t count)
{
    return getrandom(bytes, count, GRND_NONBLOCK) == (ssize_t)count;
}

const char *environment_variable(const char *name)
{
    return secure_getenv(name);
}

void end_with_parent(void)
{
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void thread_confine(pthread_t thread, const struct cpu_set *cpus)
{
    (void)pthread_setaffinity_np(thread, sizeof *cpus, (const cpu_set_t *)cpus);
}

bool read_affinity(struct cpu_set *allowed)
{
    return sched_getaffinity(0, sizeof *allowed, (cpu_set_t *)allowed) == 0;
}

int current_cpu(void)
{
    return sched_getcpu();
}

/* A policy such as numactl's names its nodes. The default one names none, and leaves it to the cpuset. */
void get_memory_nodes(struct cpu_set *nodes)
{
    const unsigned long bits = MAX_CPUS;
    *nodes = (struct cpu_set){0};
    if (syscall(SYS_get_mempolicy, NULL, nodes, bits, NULL, 0UL) == 0 && cpu_set_count(nodes) == 0)
        (void)syscall(SYS_get_mempolicy, NULL, nodes, bits, NULL, (unsigned long)MPOL_F_MEMS_ALLOWED);
}
