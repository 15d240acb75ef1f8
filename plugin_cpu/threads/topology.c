#include "plugin_cpu/threads/topology.h"

#include <hwloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static struct topology machine;

/* Only cores and their caches are wanted, since loading counts towards the time to the first result. */
static bool load_cores_and_caches(hwloc_topology_t loaded)
{
    static const hwloc_obj_type_t wanted[] = {HWLOC_OBJ_PACKAGE, HWLOC_OBJ_CORE, HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE};
    hwloc_topology_set_all_types_filter(loaded, HWLOC_TYPE_FILTER_KEEP_NONE);
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
        hwloc_topology_set_type_filter(loaded, wanted[i], HWLOC_TYPE_FILTER_KEEP_ALL);
    /* Without its group, a NUMA node that is part of a package would seem to span it. */
    hwloc_topology_set_type_filter(loaded, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
    /* This component moves the calling thread to every CPU in turn. */
    hwloc_topology_set_components(loaded, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    /* Without /sys, as in some sandboxes, this one complains on standard error. */
    if (!system_shows_topology())
        hwloc_topology_set_components(loaded, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "linux");
    unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
#if HWLOC_API_VERSION >= 0x00020800
    flags |= HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS;
#endif
    hwloc_topology_set_flags(loaded, flags);
    return hwloc_topology_load(loaded) == 0;
}

static void read_cache_sizes(hwloc_topology_t loaded, struct topology *topology)
{
    const struct hwloc_obj *l2 = hwloc_get_obj_by_type(loaded, HWLOC_OBJ_L2CACHE, 0);
    const struct hwloc_obj *l3 = hwloc_get_obj_by_type(loaded, HWLOC_OBJ_L3CACHE, 0);
    if (l2 && l2->attr->cache.size >= 4096) {
        const int sharers = hwloc_get_nbobjs_inside_cpuset_by_type(loaded, l2->cpuset, HWLOC_OBJ_CORE);
        topology->l2_bytes = (size_t)l2->attr->cache.size / (size_t)(sharers > 1 ? sharers : 1);
    }
    if (l3 && l3->attr->cache.size >= 4096)
        topology->l3_bytes = (size_t)l3->attr->cache.size;
}

/* Memory that is further out, and so serves more CPUs, hangs higher in the tree. */
static unsigned nearest_node(const struct hwloc_obj *cpu)
{
    const struct hwloc_obj *holder = cpu;
    while (holder && !holder->memory_first_child)
        holder = holder->parent;
    return holder ? holder->memory_first_child->os_index : 0;
}

#if HWLOC_API_VERSION >= 0x00020400
static double figure_of_kind(hwloc_topology_t loaded, int kind, const char *name)
{
    unsigned count = 0;
    struct hwloc_info_s *infos;
    hwloc_cpukinds_get_info(loaded, (unsigned)kind, NULL, NULL, &count, &infos, 0);
    for (unsigned i = 0; i < count; i++)
        if (strcmp(infos[i].name, name) == 0)
            return (double)strtol(infos[i].value, NULL, 10);
    return 0;
}

/* Windows and macOS rank only cores of different designs. Linux gives figures, and they also set apart like cores of
 * which some boost a little higher. */
static bool is_slow_kind(hwloc_topology_t loaded, int kind, int fastest)
{
    const char *figure = figure_of_kind(loaded, 0, "LinuxCapacity") < figure_of_kind(loaded, fastest, "LinuxCapacity")
                             ? "LinuxCapacity"
                             : "FrequencyMaxMHz";
    const double best = figure_of_kind(loaded, fastest, figure);
    return best ? figure_of_kind(loaded, kind, figure) < 0.8 * best : kind == 0;
}

static void read_efficiency_cpus(hwloc_topology_t loaded, struct cpu_set *slow)
{
    const int fastest = hwloc_cpukinds_get_nr(loaded, 0) - 1;
    hwloc_bitmap_t cpus = fastest > 0 ? hwloc_bitmap_alloc() : NULL;
    for (int kind = 0, rank; cpus && kind < fastest; kind++) {
        if (hwloc_cpukinds_get_info(loaded, (unsigned)kind, cpus, &rank, NULL, NULL, 0) != 0 || rank < 0 ||
            !is_slow_kind(loaded, kind, fastest))
            continue;
        for (int cpu = -1; (cpu = hwloc_bitmap_next(cpus, cpu)) >= 0 && cpu < MAX_CPUS;)
            cpu_set_add(slow, cpu);
    }
    hwloc_bitmap_free(cpus);
}
#else
static void read_efficiency_cpus(hwloc_topology_t loaded, struct cpu_set *slow)
{
    (void)loaded, (void)slow;
}
#endif

static void read_topology(hwloc_topology_t loaded, struct topology *topology)
{
    hwloc_obj_t package = hwloc_get_obj_by_type(loaded, HWLOC_OBJ_PACKAGE, 0);
    const char *name = hwloc_obj_get_info_by_name(package ? package : hwloc_get_root_obj(loaded), "CPUModel");
    if (name)
        (void)snprintf(topology->name, sizeof topology->name, "%s", name);
    read_cache_sizes(loaded, topology);
    read_efficiency_cpus(loaded, &topology->efficiency_cpus);
    topology->node_count = hwloc_get_nbobjs_by_type(loaded, HWLOC_OBJ_NUMANODE);
    for (hwloc_obj_t cpu = NULL; (cpu = hwloc_get_next_obj_by_type(loaded, HWLOC_OBJ_PU, cpu));) {
        if (cpu->os_index >= MAX_CPUS)
            continue;
        const struct hwloc_obj *core = hwloc_get_ancestor_obj_by_type(loaded, HWLOC_OBJ_CORE, cpu);
        const struct hwloc_obj *l3 = hwloc_get_ancestor_obj_by_type(loaded, HWLOC_OBJ_L3CACHE, cpu);
        topology->core_of_cpu[cpu->os_index] = (int16_t)((core ? core : cpu)->logical_index % MAX_CPUS);
        topology->l3_of_cpu[cpu->os_index] = (int16_t)(l3 ? l3->logical_index % MAX_CPUS : 0);
        topology->node_of_cpu[cpu->os_index] = (int16_t)(nearest_node(cpu) % MAX_CPUS);
    }
}

void topology_load(struct hwloc_topology *source, struct topology *topology)
{
    *topology = (struct topology){"CPU", 512 << 10, 8 << 20, .node_count = 1};
    for (int cpu = 0; cpu < MAX_CPUS; cpu++)
        topology->core_of_cpu[cpu] = (int16_t)cpu;
    if (source && load_cores_and_caches(source))
        read_topology(source, topology);
}

static void discover(void)
{
    hwloc_topology_t source;
    if (hwloc_topology_init(&source) != 0)
        source = NULL;
    topology_load(source, &machine);
    if (source)
        hwloc_topology_destroy(source);
}

const struct topology *machine_topology(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, discover);
    return &machine;
}

void list_cores(const struct topology *topology, const struct cpu_set *allowed, struct core_list *cores)
{
    bool is_used[MAX_CPUS] = {false};
    for (int cpu = 0; cpu < MAX_CPUS; cpu++)
        if (cpu_set_has(allowed, cpu))
            is_used[topology->core_of_cpu[cpu]] = true;

    int16_t index_of_core[MAX_CPUS];
    cores->allowed = *allowed;
    cores->count = 0;
    for (int core = 0; core < MAX_CPUS; core++)
        index_of_core[core] = (int16_t)(is_used[core] ? cores->count++ : -1);
    for (int cpu = 0; cpu < MAX_CPUS; cpu++)
        cores->index_of_cpu[cpu] =
            (int16_t)(cpu_set_has(allowed, cpu) ? index_of_core[topology->core_of_cpu[cpu]] : -1);
}
