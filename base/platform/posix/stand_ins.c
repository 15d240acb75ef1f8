/* What macOS takes in place of linux/extensions.c and linux/system_limits.c. It builds on Linux too, for testing. */
#include "base/platform/descriptors.h"
#include "base/platform/heap.h"
#include "base/platform/process.h"
#include "base/platform/system_limits.h"
#include "base/platform/threads.h"
#include "base/platform/unix/variants.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

const int folder_passing_flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

void heap_use_huge_pages(void *block, size_t bytes)
{
    (void)block, (void)bytes;
}

void discard_pages(void *start, size_t bytes)
{
    (void)madvise(start, bytes, MADV_FREE);
}

void prefetch_mapped(const void *start, size_t bytes)
{
    (void)posix_madvise((void *)start, bytes, POSIX_MADV_WILLNEED);
}

bool read_entropy(void *bytes, size_t count)
{
    return getentropy(bytes, count) == 0;
}

const char *environment_variable(const char *name)
{
    return getuid() == geteuid() && getgid() == getegid() ? getenv(name) : NULL;
}

void end_with_parent(void)
{
}

void thread_confine(pthread_t thread, const struct cpu_set *cpus)
{
    (void)thread, (void)cpus;
}

bool read_affinity(struct cpu_set *allowed)
{
    (void)allowed;
    return false;
}

int current_cpu(void)
{
    return -1;
}

void get_memory_nodes(struct cpu_set *nodes)
{
    *nodes = (struct cpu_set){0};
}

int cpu_quota(const char *root)
{
    (void)root;
    return 0;
}

/* macOS compresses and swaps other programs' pages without a limit, so all of the memory counts as available. */
struct system_memory read_system_memory(const char *root)
{
    (void)root;
    struct system_memory memory = unlimited_memory();
    const int64_t bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    if (bytes > 0)
        memory.machine.bytes = memory.machine.available = bytes;
    return memory;
}
