/* What the system lets this process use: the machine's memory, its container's limits and its resource limits. On
 * Linux, `root` goes before /proc and /sys. Nothing here allocates. */
#ifndef BASE_PLATFORM_SYSTEM_LIMITS_H
#define BASE_PLATFORM_SYSTEM_LIMITS_H

#include "restride/types.h"

/* How many CPUs the tightest quota keeps busy; 0 without a quota. */
int cpu_quota(const char *root);

struct memory_limit {
    const char *name; /* for messages */
    int64_t bytes;    /* INT64_MAX if there is no such limit, or it cannot be read */
    int64_t available;
};

struct system_memory {
    struct memory_limit machine;  /* free swap is available too */
    struct memory_limit cgroup;   /* the one with the least available */
    struct memory_limit mappings; /* RLIMIT_AS or RLIMIT_DATA, which unlike the others count untouched pages */
    int64_t touched, untouched;   /* of the process's private memory */
};

static inline struct system_memory unlimited_memory(void)
{
    return (struct system_memory){{"the machine's memory", INT64_MAX, INT64_MAX},
                                  {"the container's limit", INT64_MAX, INT64_MAX},
                                  {"the process's limit (ulimit)", INT64_MAX, INT64_MAX}};
}

/* The file cache counts as available, since the kernel drops it before it kills. */
struct system_memory read_system_memory(const char *root);

#endif
