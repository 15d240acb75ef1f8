#include "plugin_cpu/threads/pool.h"

#include "base/memory.h"
#include "base/platform/system_limits.h"
#include "base/sizes.h"
#include "plugin_cpu/threads/processor.h"
#include "plugin_cpu/threads/team.h"

struct thread_pool {
    restride_thread_pool lent; /* if it has parallel_for, there are no teams */
    struct placement placement;
    struct team *whole_team; /* only beside several streams */
    struct team *teams[];
};

/* The host's threads */

struct lent_job {
    const struct job *job;
    uint64_t float_mode;
    _Atomic uint64_t shares[MAX_THREADS];
};

/* The index stands for the thread. A call that comes late finds that the others have done its share. */
static void work_for_host(void *argument, size_t index)
{
    struct lent_job *lent = argument;
    const struct job *job = lent->job;
    const uint64_t own_mode = get_float_mode();
    if (own_mode != lent->float_mode)
        set_float_mode(lent->float_mode);
    for (size_t visited = 0; visited < (size_t)job->shares; visited++) {
        _Atomic uint64_t *share = &lent->shares[(index + visited) % (size_t)job->shares];
        for (struct range items; share_take(share, visited == 0, &items);)
            job->function(job->context, items.first, items.end, (int)index);
    }
    if (own_mode != lent->float_mode)
        set_float_mode(own_mode);
}

static void run_on_host(const restride_thread_pool *host, const struct job *job)
{
    struct lent_job lent;
    lent.job = job;
    lent.float_mode = get_float_mode();
    for (int i = 0; i < job->shares; i++)
        atomic_init(&lent.shares[i], share_of(job->bounds[i], job->bounds[i + 1]));
    host->parallel_for(host->context, (size_t)job->shares, work_for_host, &lent);
}

/* Our own */

static restride_status place_on_this_machine(const struct wishes *wishes, struct placement *placement)
{
    const struct topology *machine = machine_topology();
    const bool may_have_streams = wishes->streams > 1 || wishes->hint != RESTRIDE_HINT_NONE;
    struct allowance allowance = {0};
    get_allowed_cpus(&allowance.cpus);
    /* What is not needed is not read, since it counts towards the time to the first result. */
    if (may_have_streams && machine->node_count > 1)
        get_memory_nodes(&allowance.memory_nodes);
    if (may_have_streams || !wishes->threads)
        allowance.quota = cgroup_cpu_quota("");
    return place_streams(machine, &allowance, wishes, placement);
}

static restride_status start_teams(struct thread_pool *pool)
{
    const struct placement *placement = &pool->placement;
    for (int i = 0; i < placement->count; i++)
        TRY(team_create(&placement->streams[i], &pool->teams[i]));
    return placement->count > 1 ? team_create(&placement->whole, &pool->whole_team) : RESTRIDE_OK;
}

restride_status pool_create(const restride_device_options *options, struct thread_pool **created)
{
    if (options->threads < 0 || options->threads > MAX_THREADS)
        return INVALID_ARGUMENT("cannot run on %d threads: use 1 to %d, or 0 for one on each core", options->threads,
                                MAX_THREADS);
    if (options->streams < 0 || options->streams > MAX_THREADS)
        return INVALID_ARGUMENT("cannot run %d streams: use 1 to %d, or 0 to go by the hint", options->streams,
                                MAX_THREADS);
    const restride_thread_pool *lent = options->thread_pool;
    const struct wishes wishes = {options->threads, options->streams, options->hint};
    struct placement placement;
    TRY(lent ? share_lent_threads(lent->threads, &wishes, &placement) : place_on_this_machine(&wishes, &placement));

    struct thread_pool *pool = memory_zeroed(1, sizeof *pool + (size_t)placement.count * sizeof(struct team *));
    if (!pool) {
        memory_free(placement.streams);
        return OUT_OF_MEMORY();
    }
    pool->placement = placement;
    if (lent)
        pool->lent = *lent;
    const restride_status status = lent ? RESTRIDE_OK : start_teams(pool);
    if (status == RESTRIDE_OK)
        *created = pool;
    else
        pool_destroy(pool);
    return status;
}

void pool_destroy(struct thread_pool *pool)
{
    for (int i = 0; i < pool->placement.count; i++)
        team_destroy(pool->teams[i]);
    team_destroy(pool->whole_team);
    memory_free(pool->placement.streams);
    memory_free(pool);
}

struct pool_size pool_size(const struct thread_pool *pool)
{
    struct pool_size size = {.streams = pool->placement.count};
    for (int i = 0; i < size.streams; i++) {
        size.threads += pool_threads(pool, i);
        size.largest_stream = (int)max_i64(size.largest_stream, pool_threads(pool, i));
    }
    return size;
}

int pool_threads(const struct thread_pool *pool, int stream)
{
    return stream == ALL_STREAMS ? pool->placement.whole.threads : pool->placement.streams[stream].threads;
}

void pool_run(struct thread_pool *pool, int stream, const struct job *job)
{
    if (pool->lent.parallel_for)
        run_on_host(&pool->lent, job);
    else if (stream == ALL_STREAMS)
        team_run(pool->whole_team ? pool->whole_team : pool->teams[0], job);
    else
        team_run(pool->teams[stream], job);
}

void pool_enter_stream(const struct thread_pool *pool, int stream)
{
    const struct place *place = &pool->placement.streams[stream];
    if (place->is_confined)
        thread_confine(pthread_self(), &place->cpus);
}
