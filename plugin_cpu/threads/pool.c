#include "plugin_cpu/threads/pool.h"

#include "base/memory.h"
#include "base/platform/system_limits.h"
#include "base/sizes.h"
#include "plugin_cpu/threads/processor.h"
#include "plugin_cpu/threads/team.h"

struct thread_pool {
    size_t users; /* 0 unless it is shared */
    struct thread_pool *next;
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
        allowance.quota = cpu_quota("");
    return place_streams(machine, &allowance, wishes, placement);
}

static restride_status start_teams(struct thread_pool *pool)
{
    const struct placement *placement = &pool->placement;
    for (int i = 0; i < placement->count; i++)
        TRY(team_create(&placement->streams[i], &pool->teams[i]));
    return placement->count > 1 ? team_create(&placement->whole, &pool->whole_team) : RESTRIDE_OK;
}

static void pool_destroy(struct thread_pool *pool)
{
    for (int i = 0; i < pool->placement.count; i++)
        team_destroy(pool->teams[i]);
    team_destroy(pool->whole_team);
    memory_free(pool->placement.streams);
    memory_free(pool);
}

/* It takes over the placement. */
static restride_status make_pool(struct placement placement, const restride_thread_pool *lent,
                                 struct thread_pool **created)
{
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

/* Sharing */

static pthread_mutex_t sharing_lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread_pool *shared_pools;

static void free_sharing_lock(void)
{
    sharing_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void watch_forks(void)
{
    (void)call_around_fork(NULL, free_sharing_lock);
}

static void lock_sharing(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&sharing_lock);
}

static bool are_placed_alike(const struct placement *a, const struct placement *b)
{
    for (int i = 0; a->count == b->count && i < a->count; i++)
        if (a->streams[i].threads != b->streams[i].threads || a->streams[i].is_confined != b->streams[i].is_confined ||
            !cpu_sets_are_equal(&a->streams[i].cpus, &b->streams[i].cpus))
            return false;
    return a->count == b->count;
}

static restride_status share_pool(struct placement placement, struct thread_pool **shared)
{
    lock_sharing();
    struct thread_pool **link = &shared_pools;
    while (*link && !are_placed_alike(&(*link)->placement, &placement))
        link = &(*link)->next;
    restride_status status = RESTRIDE_OK;
    if (*link)
        memory_free(placement.streams);
    else
        status = make_pool(placement, NULL, link);
    if (status == RESTRIDE_OK)
        (*shared = *link)->users++;
    pthread_mutex_unlock(&sharing_lock);
    return status;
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
    return lent || options->threads ? make_pool(placement, lent, created) : share_pool(placement, created);
}

void pool_release(struct thread_pool *pool)
{
    lock_sharing();
    const bool is_last = pool->users <= 1;
    struct thread_pool **link = &shared_pools;
    while (*link && *link != pool)
        link = &(*link)->next;
    if (*link && --pool->users == 0)
        *link = pool->next;
    pthread_mutex_unlock(&sharing_lock);
    if (is_last)
        pool_destroy(pool);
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

static struct team *team_of(const struct thread_pool *pool, int stream)
{
    return stream != ALL_STREAMS ? pool->teams[stream] : pool->whole_team ? pool->whole_team : pool->teams[0];
}

int pool_muster(struct thread_pool *pool, int stream, struct crew *crew)
{
    return pool->lent.parallel_for ? pool_threads(pool, stream) : team_muster(team_of(pool, stream), crew);
}

void pool_run(struct thread_pool *pool, int stream, const struct crew *crew, const struct job *job)
{
    if (pool->lent.parallel_for)
        run_on_host(&pool->lent, job);
    else
        team_run(team_of(pool, stream), crew, job);
}

void pool_dismiss(struct thread_pool *pool, int stream, struct crew *crew)
{
    if (!pool->lent.parallel_for)
        team_dismiss(team_of(pool, stream), crew);
}

void pool_enter_stream(const struct thread_pool *pool, int stream)
{
    const struct place *place = &pool->placement.streams[stream];
    if (place->is_confined)
        thread_confine(pthread_self(), &place->cpus);
}
