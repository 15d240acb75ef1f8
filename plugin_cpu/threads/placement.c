/* Streams go to NUMA nodes in proportion to their cores, then threads to streams, and then each node's cores to its
 * streams. */
#include "plugin_cpu/threads/placement.h"

#include "base/memory.h"
#include "base/sizes.h"

struct core {
    struct cpu_set cpus;
    int l3, node; /* the node's index among the dealer's */
    bool is_taken;
};

struct node {
    struct cpu_set cpus;
    int cores;
    bool has_memory;
    int streams, threads; /* dealt so far */
};

/* Only what the process may use. */
struct dealer {
    struct core cores[MAX_CPUS];
    struct node nodes[MAX_CPUS];
    int core_count, node_count;
    struct place *streams;
    int stream_count;
    int node_of_stream[MAX_THREADS];
};

/* Of `total` things that are dealt out evenly among `hands`. */
static int even_part(int total, int hands, int hand)
{
    return total / hands + (hand < total % hands);
}

/* A stream of one thread has no barrier, and keeps a layer's results in its own core's cache. */
static int streams_for(const struct wishes *wishes, int threads)
{
    if (wishes->streams)
        return wishes->streams;
    return wishes->hint == RESTRIDE_HINT_THROUGHPUT ? threads : 1;
}

/* Nodes */

static void survey(struct dealer *dealer, const struct topology *topology, const struct cpu_set *cpus,
                   const struct cpu_set *memory_nodes, bool as_one_node)
{
    struct core_list list;
    list_cores(topology, cpus, &list);
    dealer->core_count = list.count;
    dealer->node_count = 0;
    for (int i = 0; i < list.count; i++)
        dealer->cores[i] = (struct core){0};
    int16_t position_of_node[MAX_CPUS] = {0}; /* from 1 */
    for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
        if (list.index_of_cpu[cpu] < 0)
            continue;
        const int number = as_one_node ? 0 : topology->node_of_cpu[cpu];
        if (!position_of_node[number]) {
            dealer->nodes[dealer->node_count++] = (struct node){.has_memory = cpu_set_has(memory_nodes, number)};
            position_of_node[number] = (int16_t)dealer->node_count;
        }
        struct core *core = &dealer->cores[list.index_of_cpu[cpu]];
        core->l3 = topology->l3_of_cpu[cpu];
        core->node = position_of_node[number] - 1;
        struct node *node = &dealer->nodes[core->node];
        node->cores += cpu_set_count(&core->cpus) == 0;
        cpu_set_add(&core->cpus, cpu);
        cpu_set_add(&node->cpus, cpu);
    }
}

/* The CPUs beside the process's memory, if they have so many cores. */
static bool find_cpus_near_memory(const struct dealer *dealer, int wanted_cores, struct cpu_set *cpus)
{
    int cores = 0;
    *cpus = (struct cpu_set){0};
    for (const struct node *node = dealer->nodes; node < dealer->nodes + dealer->node_count; node++)
        if (node->has_memory) {
            cores += node->cores;
            cpu_set_add_all(cpus, &node->cpus);
        }
    return cores >= wanted_cores;
}

/* Each stream goes where it gets the most. */
static void deal_streams(struct dealer *dealer)
{
    const bool needs_siblings = dealer->stream_count > dealer->core_count;
    for (int stream = 0; stream < dealer->stream_count; stream++) {
        double most = 0;
        for (int i = 0; i < dealer->node_count; i++) {
            const struct node *node = &dealer->nodes[i];
            const double room = (needs_siblings ? cpu_set_count(&node->cpus) : node->cores) / (node->streams + 1.0);
            if (room > most) {
                most = room;
                dealer->node_of_stream[stream] = i;
            }
        }
        dealer->nodes[dealer->node_of_stream[stream]].streams++;
    }
}

static int cores_of_used_nodes(const struct dealer *dealer)
{
    int cores = 0;
    for (int i = 0; i < dealer->node_count; i++)
        cores += dealer->nodes[i].streams ? dealer->nodes[i].cores : 0;
    return cores;
}

/* Threads */

/* 0 while the node has a free core, 1 while it has a free sibling, and 2 after that. */
static int crowding(const struct node *node)
{
    return (node->threads >= node->cores) + (node->threads >= cpu_set_count(&node->cpus));
}

/* Each thread goes to the smallest stream of the least crowded nodes. */
static void deal_threads(struct dealer *dealer, int threads)
{
    for (int dealt = 0; dealt < threads; dealt++) {
        int chosen = dealt, least = INT32_MAX;
        for (int stream = 0; dealt >= dealer->stream_count && stream < dealer->stream_count; stream++) {
            const struct node *node = &dealer->nodes[dealer->node_of_stream[stream]];
            const int rank = crowding(node) * MAX_THREADS + dealer->streams[stream].threads;
            if (rank < least) {
                least = rank;
                chosen = stream;
            }
        }
        dealer->streams[chosen].threads++;
        dealer->nodes[dealer->node_of_stream[chosen]].threads++;
    }
}

/* Cores */

static bool is_free(const struct core *core, int node)
{
    return core->node == node && !core->is_taken;
}

/* A stream starts in the emptiest L3 group, to have the most cache. What is left over goes where it fits most tightly,
 * so that other groups stay whole. */
static int choose_l3(const struct dealer *dealer, int node, int wanted_cores, bool is_left_over)
{
    int16_t free_cores[MAX_CPUS] = {0};
    for (int i = 0; i < dealer->core_count; i++)
        if (is_free(&dealer->cores[i], node))
            free_cores[dealer->cores[i].l3]++;
    int emptiest = 0, tightest = -1;
    for (int l3 = 0; l3 < MAX_CPUS; l3++) {
        if (free_cores[l3] > free_cores[emptiest])
            emptiest = l3;
        if (free_cores[l3] >= wanted_cores && (tightest < 0 || free_cores[l3] < free_cores[tightest]))
            tightest = l3;
    }
    return is_left_over && tightest >= 0 ? tightest : emptiest;
}

static void take_cores(struct dealer *dealer, int node, int count, struct cpu_set *cpus)
{
    for (int left = count; left > 0;) {
        const int l3 = choose_l3(dealer, node, left, left < count);
        for (struct core *core = dealer->cores; left > 0 && core < dealer->cores + dealer->core_count; core++)
            if (is_free(core, node) && core->l3 == l3) {
                core->is_taken = true;
                cpu_set_add_all(cpus, &core->cpus);
                left--;
            }
    }
}

static void deal_whole_cores(struct dealer *dealer, int index)
{
    const struct node *node = &dealer->nodes[index];
    const int cores = (int)min_i64(node->cores, node->threads);
    /* Earlier streams of a node have the odd threads, and so get the odd cores. */
    for (int stream = 0, hand = 0; stream < dealer->stream_count; stream++)
        if (dealer->node_of_stream[stream] == index)
            take_cores(dealer, index, even_part(cores, node->streams, hand++), &dealer->streams[stream].cpus);
}

/* For more streams than cores: a CPU for each thread, which are one of every core and as few siblings as will do. */
static void deal_siblings(struct dealer *dealer, int index)
{
    int siblings = dealer->nodes[index].threads - dealer->nodes[index].cores, stream = 0;
    for (const struct core *core = dealer->cores; core < dealer->cores + dealer->core_count; core++)
        for (int cpu = 0, taken = 0; core->node == index && cpu < MAX_CPUS; cpu++) {
            if (!cpu_set_has(&core->cpus, cpu) || (taken++ && siblings-- <= 0))
                continue;
            while (dealer->node_of_stream[stream] != index ||
                   cpu_set_count(&dealer->streams[stream].cpus) == dealer->streams[stream].threads)
                stream++;
            cpu_set_add(&dealer->streams[stream].cpus, cpu);
        }
}

static void give_each_stream(struct dealer *dealer, int node, const struct cpu_set *cpus)
{
    for (int stream = 0; stream < dealer->stream_count; stream++)
        if (dealer->node_of_stream[stream] == node)
            dealer->streams[stream].cpus = *cpus;
}

static void deal_cores(struct dealer *dealer, bool may_own_cores)
{
    for (int i = 0; i < dealer->node_count; i++) {
        const struct node *node = &dealer->nodes[i];
        if (may_own_cores && node->streams <= node->cores)
            deal_whole_cores(dealer, i);
        else if (may_own_cores && node->threads <= cpu_set_count(&node->cpus))
            deal_siblings(dealer, i);
        else
            give_each_stream(dealer, i, &node->cpus);
    }
}

/* Streams beyond the threads. All streams of a node then share its used CPUs, and the system keeps these evenly busy.
 */
static void add_sharing_streams(struct dealer *dealer, int streams)
{
    const int placed = dealer->stream_count;
    for (; dealer->stream_count < streams; dealer->stream_count++) {
        dealer->streams[dealer->stream_count] = dealer->streams[dealer->stream_count - placed];
        dealer->node_of_stream[dealer->stream_count] = dealer->node_of_stream[dealer->stream_count - placed];
    }
    for (int node = 0; node < dealer->node_count; node++) {
        struct cpu_set used = {0};
        for (int stream = 0; stream < placed; stream++)
            if (dealer->node_of_stream[stream] == node)
                cpu_set_add_all(&used, &dealer->streams[stream].cpus);
        give_each_stream(dealer, node, &used);
    }
}

/* The whole */

static void deal(struct dealer *dealer, const struct topology *topology, const struct allowance *allowance,
                 const struct wishes *wishes, int threads, struct placement *placement)
{
    const bool is_alone = placement->count == 1;
    dealer->streams = placement->streams;
    dealer->stream_count = (int)min_i64(placement->count, threads);
    survey(dealer, topology, &allowance->cpus, &allowance->memory_nodes, false);
    /* Under a quota the cores are shared with other containers, which would all choose the same ones. */
    const bool has_tight_quota = allowance->quota && allowance->quota < dealer->core_count;

    struct cpu_set cpus;
    if (find_cpus_near_memory(dealer, is_alone && !wishes->threads ? 1 : threads, &cpus))
        survey(dealer, topology, &cpus, &allowance->memory_nodes, false);
    else
        cpus = allowance->cpus;
    deal_streams(dealer);
    /* Fewer streams than nodes leave cores idle, unless the user has asked for their threads. */
    const int reach = cores_of_used_nodes(dealer);
    if (!wishes->threads) {
        threads = (int)min_i64(threads, max_i64(reach, dealer->stream_count));
    } else if (threads > reach && reach < dealer->core_count) {
        survey(dealer, topology, &cpus, &allowance->memory_nodes, true);
        deal_streams(dealer);
    }
    deal_threads(dealer, threads);
    deal_cores(dealer, !is_alone && !has_tight_quota);
    if (placement->count > dealer->stream_count)
        add_sharing_streams(dealer, placement->count);

    placement->whole = (struct place){.threads = threads, .is_confined = true};
    for (struct place *stream = placement->streams; stream < placement->streams + placement->count; stream++) {
        stream->is_confined = true;
        cpu_set_add_all(&placement->whole.cpus, &stream->cpus);
    }
}

/* One for each physical core, and siblings only for streams that would otherwise have no CPU. */
static int default_threads(const struct topology *topology, const struct allowance *allowance, int streams)
{
    struct core_list cores;
    list_cores(topology, &allowance->cpus, &cores);
    const int64_t threads = clamp_i64(streams, cores.count, cpu_set_count(&allowance->cpus));
    return (int)min_i64(threads, allowance->quota ? allowance->quota : MAX_THREADS);
}

static restride_status allocate_places(const struct wishes *wishes, int threads, struct placement *placement)
{
    *placement = (struct placement){.count = streams_for(wishes, threads), .whole.threads = threads};
    TRY_ALLOC(placement->streams = memory_zeroed((size_t)placement->count, sizeof *placement->streams));
    return RESTRIDE_OK;
}

/* Every step waits for its slowest thread, so one stream uses efficiency cores only where they are most of the
 * processor, or where its threads would not fit otherwise. */
static struct allowance without_needless_efficiency_cores(const struct topology *topology,
                                                          const struct allowance *allowance,
                                                          const struct wishes *wishes)
{
    if (wishes->streams > 1 || wishes->hint == RESTRIDE_HINT_THROUGHPUT || !cpu_set_count(&topology->efficiency_cpus))
        return *allowance;
    struct allowance fast = *allowance;
    for (int cpu = 0; cpu < MAX_CPUS; cpu++)
        if (cpu_set_has(&topology->efficiency_cpus, cpu))
            cpu_set_remove(&fast.cpus, cpu);
    struct core_list all_cores, fast_cores;
    list_cores(topology, &allowance->cpus, &all_cores);
    list_cores(topology, &fast.cpus, &fast_cores);
    const bool are_enough =
        wishes->threads ? wishes->threads <= fast_cores.count : all_cores.count < 3 * fast_cores.count;
    return are_enough ? fast : *allowance;
}

restride_status place_streams(const struct topology *topology, const struct allowance *given,
                              const struct wishes *wishes, struct placement *placement)
{
    const struct allowance narrowed = without_needless_efficiency_cores(topology, given, wishes),
                           *allowance = &narrowed;
    const int threads = wishes->threads ? wishes->threads : default_threads(topology, allowance, wishes->streams);
    TRY(allocate_places(wishes, threads, placement));
    if (placement->count == 1 && wishes->hint != RESTRIDE_HINT_LATENCY) {
        placement->whole.cpus = allowance->cpus;
        placement->streams[0] = placement->whole;
        return RESTRIDE_OK;
    }
    struct dealer *dealer = memory_zeroed(1, sizeof *dealer);
    if (!dealer) {
        memory_free(placement->streams);
        return OUT_OF_MEMORY();
    }
    deal(dealer, topology, allowance, wishes, threads, placement);
    memory_free(dealer);
    return RESTRIDE_OK;
}

restride_status share_lent_threads(int lent_threads, const struct wishes *wishes, struct placement *placement)
{
    const int threads = (int)min_i64(lent_threads, wishes->threads ? wishes->threads : MAX_THREADS);
    TRY(allocate_places(wishes, threads, placement));
    for (int i = 0; i < placement->count; i++)
        placement->streams[i].threads = (int)max_i64(1, even_part(threads, placement->count, i));
    return RESTRIDE_OK;
}
