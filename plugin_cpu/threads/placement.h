/* Deals threads and cores out among streams. Nothing here asks the system anything. */
#ifndef PLUGIN_CPU_THREADS_PLACEMENT_H
#define PLUGIN_CPU_THREADS_PLACEMENT_H

#include "base/status.h"
#include "plugin_cpu/threads/job.h"
#include "plugin_cpu/threads/topology.h"

/* The counts are at most MAX_THREADS, and 0 leaves them open. */
struct wishes {
    int threads, streams;
    restride_hint hint;
};

/* What the process may use. */
struct allowance {
    struct cpu_set cpus;         /* not empty */
    struct cpu_set memory_nodes; /* empty for any */
    int quota;                   /* in CPUs; 0 for none */
};

struct place {
    int threads; /* with the caller */
    struct cpu_set cpus;
    bool is_confined; /* to these CPUs, which are otherwise just all that are allowed */
};

struct placement {
    struct place *streams; /* the caller frees it */
    int count;
    struct place whole; /* for work that serves all streams */
};

restride_status place_streams(const struct topology *topology, const struct allowance *given,
                              const struct wishes *wishes, struct placement *placement);

/* Where the host's threads run is the host's matter, so these places have no CPUs. */
restride_status share_lent_threads(int lent_threads, const struct wishes *wishes, struct placement *placement);

#endif
