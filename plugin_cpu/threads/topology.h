/* What the machine has, and how much of it this process may use. */
#ifndef PLUGIN_CPU_THREADS_TOPOLOGY_H
#define PLUGIN_CPU_THREADS_TOPOLOGY_H

#include "base/platform/threads.h"
#include "restride/types.h"

struct topology {
    char name[96];
    size_t l2_bytes, l3_bytes; /* a core's share of the first, and the whole of the second */
    /* Cores are numbered so that neighbours share caches, and NUMA nodes as the system numbers them. All these numbers
     * are below MAX_CPUS. */
    int16_t core_of_cpu[MAX_CPUS], l3_of_cpu[MAX_CPUS], node_of_cpu[MAX_CPUS];
    int node_count;
    struct cpu_set efficiency_cpus; /* of the slow cores of a hybrid processor */
};

/* Loads an hwloc topology that has only been set up, and reads it. `source` may be NULL. */
struct hwloc_topology;
void topology_load(struct hwloc_topology *source, struct topology *topology);

/* It is read once for the process. What cannot be found out has a plausible value. */
const struct topology *machine_topology(void);

/* The physical cores that an affinity mask touches, in the topology's order. */
struct core_list {
    struct cpu_set allowed;
    int count;
    int16_t index_of_cpu[MAX_CPUS]; /* -1 for a CPU outside the mask */
};

void list_cores(const struct topology *topology, const struct cpu_set *allowed, struct core_list *cores);

#endif
