/* A thread looks at the job only while it holds unfinished items, which keep that job from ending. So nobody waits for
 * a worker that is asleep or late: its share is simply taken. */
#include "plugin_cpu/threads/team.h"

#include "base/memory.h"
#include "base/platform/process.h"
#include "plugin_cpu/threads/processor.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { YIELD_AFTER_NANOSECONDS = 50000, SLEEP_AFTER_NANOSECONDS = 500000, SPINS_PER_CLOCK_READ = 64 };

struct member {
    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t share;
    atomic_uint unfinished; /* of the share's items, whoever runs them */
    _Alignas(CACHE_LINE_BYTES) struct team *team;
    pthread_t thread;
    int core; /* in the team's list */
};

/* Fields that different threads write have cache lines of their own. */
struct team { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    int threads;
    int started; /* threads below this number exist */
    bool is_pinned, is_confined, is_oversubscribed;
    atomic_bool is_stopping;
    unsigned epoch; /* in which the workers were started */
    struct core_list cores;
    pthread_mutex_t lock;
    pthread_cond_t wake;

    _Alignas(CACHE_LINE_BYTES) atomic_uint busy_epoch;
    atomic_bool has_sleepers;

    _Alignas(CACHE_LINE_BYTES) item_range_function *function;
    void *context;
    uint64_t float_mode;
    atomic_int shares;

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
    call_after_fork(enter_new_epoch);
}

/* Sharing items */

static bool has_items(const struct member *member)
{
    return !share_is_empty(atomic_load_explicit(&member->share, memory_order_relaxed));
}

static void drain(struct team *team, int owner, int thread)
{
    uint32_t count = 0;
    _Atomic uint64_t *share = &team->members[owner].share;
    for (struct range items; share_take(share, owner == thread, &items); count += items.end - items.first) {
        if (!count && thread && get_float_mode() != team->float_mode)
            set_float_mode(team->float_mode);
        team->function(team->context, items.first, items.end, thread);
    }
    if (count)
        atomic_fetch_sub_explicit(&team->members[owner].unfinished, count, memory_order_release);
}

/* Waiting */

struct patience {
    unsigned spins;
    int64_t start, waited;
};

static void wait_a_moment(const struct team *team, struct patience *patience)
{
    const bool yields = team->is_oversubscribed || patience->waited > YIELD_AFTER_NANOSECONDS;
    if (yields)
        thread_yield();
    else
        spin_hint();
    if (yields || ++patience->spins % SPINS_PER_CLOCK_READ == 0) {
        const int64_t now = monotonic_nanoseconds();
        if (!patience->start)
            patience->start = now;
        patience->waited = now - patience->start;
    }
}

/* Both sides exchange `has_sleepers`, so either the sleeper sees its share or the caller sees the sleeper. */
static void sleep_unless_needed(struct member *self)
{
    struct team *team = self->team;
    pthread_mutex_lock(&team->lock);
    (void)atomic_exchange(&team->has_sleepers, true);
    if (!has_items(self) && !atomic_load(&team->is_stopping))
        pthread_cond_wait(&team->wake, &team->lock); /* NOLINT(*-spuriously-wake-up-functions): it spins on waking */
    pthread_mutex_unlock(&team->lock);
}

static void wake_sleepers(struct team *team)
{
    if (!atomic_exchange(&team->has_sleepers, false))
        return;
    pthread_mutex_lock(&team->lock);
    pthread_mutex_unlock(&team->lock);
    pthread_cond_broadcast(&team->wake);
}

/* False when the team stops. */
static bool await_items(struct member *self)
{
    struct patience patience = {0};
    while (!has_items(self)) {
        if (atomic_load_explicit(&self->team->is_stopping, memory_order_relaxed))
            return false;
        wait_a_moment(self->team, &patience);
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
    struct team *team = self->team;
    const int thread = (int)(self - team->members);
    while (await_items(self)) {
        const int shares = atomic_load_explicit(&team->shares, memory_order_relaxed);
        drain(team, thread, thread);
        /* A few shares, so that each has few visitors however many threads there are. The caller visits them all. */
        for (int distance = 1; distance < shares && !has_items(self); distance *= 2)
            drain(team, (thread + distance) % shares, thread);
    }
    return NULL;
}

static void pin(const struct team *team, const struct member *worker)
{
    cpu_set_t cpus = team->cores.allowed;
    for (int cpu = 0; team->is_pinned && cpu < MAX_CPUS; cpu++)
        if (team->cores.index_of_cpu[cpu] != worker->core)
            CPU_CLR(cpu, &cpus);
    thread_confine(worker->thread, &cpus);
}

/* The caller's affinity is not ours to change, so the worker on whose core it sits moves to the core it has left. */
static void make_room_for_caller(struct team *team)
{
    const int cpu = current_cpu();
    const int core = cpu >= 0 && cpu < MAX_CPUS ? team->cores.index_of_cpu[cpu] : -1;
    if (core < 0 || core == team->members[0].core)
        return;
    for (int i = 1; i < team->threads; i++) {
        if (team->members[i].core != core)
            continue;
        team->members[i].core = team->members[0].core;
        if (i < team->started)
            pin(team, &team->members[i]);
    }
    team->members[0].core = core;
}

/* If the system grants fewer threads than asked for, the others do their shares. */
static void start_workers(struct team *team)
{
    team->epoch = atomic_load(&process_epoch);
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->wake, NULL);
    for (int i = 0; i < team->threads; i++) {
        atomic_store(&team->members[i].share, 0);
        team->members[i].team = team;
        team->members[i].core = i;
    }
    team->started = 1;
    if (team->is_pinned)
        make_room_for_caller(team);

    for (; team->started < team->threads; team->started++) {
        struct member *worker = &team->members[team->started];
        if (!thread_start(&worker->thread, work, worker))
            break;
        if (team->is_pinned || team->is_confined)
            pin(team, worker);
    }
}

restride_status team_create(const struct place *place, struct team **created)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    const size_t bytes = sizeof(struct team) + (size_t)place->threads * sizeof(struct member);
    struct team *team = memory_aligned(bytes);
    TRY_ALLOC(team);
    memset(team, 0, bytes);
    team->threads = place->threads;
    list_cores(machine_topology(), &place->cpus, &team->cores);
    /* With cores to spare, the system chooses among them: it knows what else is running. */
    team->is_pinned = team->threads == team->cores.count;
    team->is_confined = place->is_confined;
    team->is_oversubscribed = team->threads > CPU_COUNT(&place->cpus);
    start_workers(team);
    *created = team;
    return RESTRIDE_OK;
}

void team_destroy(struct team *team)
{
    if (team && team->epoch == atomic_load(&process_epoch)) {
        atomic_store(&team->is_stopping, true);
        wake_sleepers(team);
        for (int i = 1; i < team->started; i++)
            pthread_join(team->members[i].thread, NULL);
        pthread_cond_destroy(&team->wake);
        pthread_mutex_destroy(&team->lock);
    }
    memory_free(team);
}

/* The caller */

static bool try_to_own(struct team *team)
{
    const unsigned epoch = atomic_load_explicit(&process_epoch, memory_order_relaxed);
    if (atomic_exchange_explicit(&team->busy_epoch, epoch, memory_order_acquire) == epoch)
        return false;
    if (team->epoch != epoch)
        start_workers(team);
    return true;
}

void team_run(struct team *team, const struct job *job)
{
    const uint32_t *bounds = job->bounds;
    const int shares = job->shares;
    if (shares < 2 || !try_to_own(team)) {
        job->function(job->context, 0, bounds[shares], 0);
        return;
    }
    if (team->is_pinned)
        make_room_for_caller(team);
    team->function = job->function;
    team->context = job->context;
    team->float_mode = get_float_mode();
    atomic_store_explicit(&team->shares, shares, memory_order_relaxed);
    for (int i = 0; i < shares; i++) {
        atomic_store_explicit(&team->members[i].unfinished, bounds[i + 1] - bounds[i], memory_order_relaxed);
        atomic_store_explicit(&team->members[i].share, share_of(bounds[i], bounds[i + 1]), memory_order_release);
    }
    wake_sleepers(team);

    for (int owner = 0; owner < shares; owner++)
        drain(team, owner, 0);
    struct patience patience = {0};
    for (int owner = 0; owner < shares; owner++)
        while (atomic_load_explicit(&team->members[owner].unfinished, memory_order_acquire))
            wait_a_moment(team, &patience);
    atomic_store_explicit(&team->busy_epoch, 0, memory_order_release);
}
