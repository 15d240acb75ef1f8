/* Each thread has a share: a range of items in one atomic word. Its owner takes items from the front, and others from
 * the back. A thread looks at the job only while it holds unfinished items, which keep that job from ending. So nobody
 * waits for a worker that is asleep or late: its share is simply taken. */
#include "plugin_cpu/threads/pool.h"

#include "ir/base/memory.h"
#include "plugin_cpu/threads/processor.h"
#include "plugin_cpu/threads/topology.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

enum { YIELD_AFTER_NANOSECONDS = 50000, SLEEP_AFTER_NANOSECONDS = 500000, SPINS_PER_CLOCK_READ = 64 };

struct member {
    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t share; /* the end above the first item */
    _Alignas(CACHE_LINE_BYTES) struct thread_pool *pool;
    pthread_t thread;
    int core; /* in the pool's list */
};

/* Fields that different threads write have cache lines of their own. */
struct thread_pool { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    int threads;
    int started; /* threads below this number exist */
    bool is_pinned, is_oversubscribed;
    atomic_bool is_stopping;
    unsigned epoch; /* in which the workers were started */
    struct core_list cores;
    pthread_mutex_t lock;
    pthread_cond_t wake;

    _Alignas(CACHE_LINE_BYTES) atomic_uint busy_epoch;
    atomic_bool has_sleepers;

    _Alignas(CACHE_LINE_BYTES) pool_function *function;
    void *context;
    uint64_t float_mode;
    atomic_int shares;

    _Alignas(CACHE_LINE_BYTES) atomic_uint finished; /* by workers, ever; it wraps */

    struct member members[];
};

/* It goes up in the child of a fork, where the workers and any call that was under way are gone. */
static atomic_uint process_epoch = 1;

static void enter_new_epoch(void)
{
    atomic_fetch_add(&process_epoch, 1);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, enter_new_epoch);
}

/* Sharing items */

struct range {
    uint32_t first, end;
};

static uint64_t pack_range(uint32_t first, uint32_t end)
{
    return (uint64_t)end << 32 | first;
}

static bool has_items(const struct member *member)
{
    const uint64_t share = atomic_load_explicit(&member->share, memory_order_relaxed);
    return (uint32_t)share != share >> 32;
}

/* Bites shrink with what is left, so that there are few of them and all threads still end together. */
static bool take(struct member *member, bool is_owner, struct range *taken)
{
    uint64_t share = atomic_load_explicit(&member->share, memory_order_relaxed), rest;
    do {
        const uint32_t first = (uint32_t)share, end = (uint32_t)(share >> 32);
        if (first == end)
            return false;
        const uint32_t count = (end - first - 1) / 4 + 1;
        *taken = is_owner ? (struct range){first, first + count} : (struct range){end - count, end};
        rest = is_owner ? pack_range(first + count, end) : pack_range(first, end - count);
    } while (!atomic_compare_exchange_weak(&member->share, &share, rest));
    return true;
}

/* Returns how many items it ran. */
static uint32_t drain(struct thread_pool *pool, int owner, int thread)
{
    uint32_t count = 0;
    for (struct range items; take(&pool->members[owner], owner == thread, &items); count += items.end - items.first) {
        if (!count && thread && get_float_mode() != pool->float_mode)
            set_float_mode(pool->float_mode);
        pool->function(pool->context, items.first, items.end, thread);
    }
    return count;
}

/* Waiting */

struct patience {
    unsigned spins;
    int64_t start, waited;
};

static void wait_a_moment(const struct thread_pool *pool, struct patience *patience)
{
    const bool yields = pool->is_oversubscribed || patience->waited > YIELD_AFTER_NANOSECONDS;
    if (yields)
        sched_yield();
    else
        spin_hint();
    if (yields || ++patience->spins % SPINS_PER_CLOCK_READ == 0) {
        struct timespec time;
        clock_gettime(CLOCK_MONOTONIC, &time);
        const int64_t now = (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
        if (!patience->start)
            patience->start = now;
        patience->waited = now - patience->start;
    }
}

/* Both sides exchange `has_sleepers`, so either the sleeper sees its share or the caller sees the sleeper. */
static void sleep_unless_needed(struct member *self)
{
    struct thread_pool *pool = self->pool;
    pthread_mutex_lock(&pool->lock);
    (void)atomic_exchange(&pool->has_sleepers, true);
    if (!has_items(self) && !atomic_load(&pool->is_stopping))
        pthread_cond_wait(&pool->wake, &pool->lock); /* NOLINT(*-spuriously-wake-up-functions): it spins on waking */
    pthread_mutex_unlock(&pool->lock);
}

static void wake_sleepers(struct thread_pool *pool)
{
    if (!atomic_exchange(&pool->has_sleepers, false))
        return;
    pthread_mutex_lock(&pool->lock);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
}

/* False when the pool stops. */
static bool await_items(struct member *self)
{
    struct patience patience = {0};
    while (!has_items(self)) {
        if (atomic_load_explicit(&self->pool->is_stopping, memory_order_relaxed))
            return false;
        wait_a_moment(self->pool, &patience);
        if (patience.waited > SLEEP_AFTER_NANOSECONDS) {
            sleep_unless_needed(self);
            patience = (struct patience){0};
        }
    }
    return true;
}

/* Workers */

static void *work(void *argument)
{
    struct member *self = argument;
    struct thread_pool *pool = self->pool;
    const int thread = (int)(self - pool->members);
    while (await_items(self)) {
        const int shares = atomic_load_explicit(&pool->shares, memory_order_relaxed);
        int visited = 0;
        do {
            const uint32_t count = drain(pool, visited ? (thread + visited) % shares : thread, thread);
            if (count)
                atomic_fetch_add_explicit(&pool->finished, count, memory_order_release);
        } while (++visited < shares && !has_items(self));
    }
    return NULL;
}

static void pin(const struct thread_pool *pool, const struct member *worker)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (int cpu = 0; cpu < MAX_CPUS; cpu++)
        if (pool->cores.index_of_cpu[cpu] == worker->core)
            CPU_SET(cpu, &cpus);
    /* If this is refused, the worker runs wherever the system puts it. */
    (void)pthread_setaffinity_np(worker->thread, sizeof cpus, &cpus);
}

/* The caller's affinity is not ours to change, so the worker on whose core it sits moves to the core it has left. */
static void make_room_for_caller(struct thread_pool *pool)
{
    const int cpu = sched_getcpu();
    const int core = cpu >= 0 && cpu < MAX_CPUS ? pool->cores.index_of_cpu[cpu] : -1;
    if (core < 0 || core == pool->members[0].core)
        return;
    for (int i = 1; i < pool->threads; i++) {
        if (pool->members[i].core != core)
            continue;
        pool->members[i].core = pool->members[0].core;
        if (i < pool->started)
            pin(pool, &pool->members[i]);
    }
    pool->members[0].core = core;
}

/* If the system grants fewer threads than asked for, the others do their shares. */
static void start_workers(struct thread_pool *pool)
{
    pool->epoch = atomic_load(&process_epoch);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    for (int i = 0; i < pool->threads; i++) {
        atomic_store(&pool->members[i].share, 0);
        pool->members[i].pool = pool;
        pool->members[i].core = i;
    }
    pool->started = 1;
    if (pool->is_pinned)
        make_room_for_caller(pool);

    /* The host's signals are for the host's threads, but a fault must still reach its handler. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    for (; pool->started < pool->threads; pool->started++) {
        struct member *worker = &pool->members[pool->started];
        if (pthread_create(&worker->thread, NULL, work, worker) != 0)
            break;
        if (pool->is_pinned)
            pin(pool, worker);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static int default_threads(int cores)
{
    const int quota = cgroup_cpu_quota("");
    return quota && quota < cores ? quota : cores;
}

restride_status pool_create(int threads, struct thread_pool **created)
{
    if (threads < 0 || threads > MAX_THREADS)
        return INVALID_ARGUMENT("cannot run on %d threads: use 1 to %d, or 0 for one on each core", threads,
                                MAX_THREADS);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct core_list cores;
    list_allowed_cores(&cores);
    if (!threads)
        threads = default_threads(cores.count);

    const size_t bytes = sizeof(struct thread_pool) + (size_t)threads * sizeof(struct member);
    struct thread_pool *pool = memory_aligned(bytes);
    TRY_ALLOC(pool);
    memset(pool, 0, bytes);
    pool->threads = threads;
    pool->cores = cores;
    /* A smaller pool leaves placement to the system, which knows what else is running. */
    pool->is_pinned = threads == cores.count;
    pool->is_oversubscribed = threads > CPU_COUNT(&cores.allowed);
    start_workers(pool);
    *created = pool;
    return RESTRIDE_OK;
}

void pool_destroy(struct thread_pool *pool)
{
    if (pool && pool->epoch == atomic_load(&process_epoch)) {
        atomic_store(&pool->is_stopping, true);
        wake_sleepers(pool);
        for (int i = 1; i < pool->started; i++)
            pthread_join(pool->members[i].thread, NULL);
        pthread_cond_destroy(&pool->wake);
        pthread_mutex_destroy(&pool->lock);
    }
    memory_free(pool);
}

int pool_threads(const struct thread_pool *pool)
{
    return pool->threads;
}

/* The caller */

static bool try_to_own(struct thread_pool *pool)
{
    const unsigned epoch = atomic_load_explicit(&process_epoch, memory_order_relaxed);
    if (atomic_exchange_explicit(&pool->busy_epoch, epoch, memory_order_acquire) == epoch)
        return false;
    if (pool->epoch != epoch)
        start_workers(pool);
    return true;
}

void pool_run(struct thread_pool *pool, pool_function *function, void *context, const uint32_t *bounds, int shares)
{
    if (shares < 2 || !try_to_own(pool)) {
        function(context, 0, bounds[shares], 0);
        return;
    }
    if (pool->is_pinned)
        make_room_for_caller(pool);
    pool->function = function;
    pool->context = context;
    pool->float_mode = get_float_mode();
    atomic_store_explicit(&pool->shares, shares, memory_order_relaxed);
    unsigned goal = atomic_load_explicit(&pool->finished, memory_order_relaxed) + bounds[shares];
    for (int i = 0; i < shares; i++)
        atomic_store_explicit(&pool->members[i].share, pack_range(bounds[i], bounds[i + 1]), memory_order_release);
    wake_sleepers(pool);

    for (int owner = 0; owner < shares && atomic_load_explicit(&pool->finished, memory_order_relaxed) != goal; owner++)
        goal -= drain(pool, owner, 0);
    for (struct patience patience = {0}; atomic_load_explicit(&pool->finished, memory_order_acquire) != goal;)
        wait_a_moment(pool, &patience);
    atomic_store_explicit(&pool->busy_epoch, 0, memory_order_release);
}
