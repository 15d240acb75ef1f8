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

/* One thread's share of a job. */
struct slot {
    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t share;
    atomic_uint unfinished; /* of the share's items, whoever runs them */
    item_range_function *function;
    void *context;
    uint64_t float_mode;
    atomic_int first, shares; /* where the job's other shares are */
};

struct member {
    struct slot own;
    struct slot callers; /* of the crew that starts here */
    _Alignas(CACHE_LINE_BYTES) struct team *team;
    pthread_t thread;
    int core; /* in the team's list */
    const struct crew *crew;
    atomic_bool is_relieved; /* a caller works in its place */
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
    pthread_cond_t wake, recall;

    _Alignas(CACHE_LINE_BYTES) atomic_bool has_sleepers;

    _Alignas(CACHE_LINE_BYTES) atomic_uint roster_lock; /* 0, or the epoch in which it was taken */
    atomic_uint generation;                             /* goes up when a crew's part may have changed */
    struct crew *crews;                                 /* the oldest first */
    int crew_count;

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
    (void)call_around_fork(NULL, enter_new_epoch);
}

/* Sharing items */

static bool has_items(const struct member *member)
{
    return !share_is_empty(atomic_load_explicit(&member->own.share, memory_order_relaxed));
}

static struct slot *slot_at(struct team *team, int first, int share)
{
    return share ? &team->members[first + share].own : &team->members[first].callers;
}

/* Every caller is thread 0 of its own jobs, and a worker has its one number in all of them. */
static void drain(struct slot *slot, bool is_owner, int thread)
{
    uint32_t count = 0;
    for (struct range items; share_take(&slot->share, is_owner, &items); count += items.end - items.first) {
        if (!count && thread && get_float_mode() != slot->float_mode)
            set_float_mode(slot->float_mode);
        slot->function(slot->context, items.first, items.end, thread);
    }
    if (count)
        atomic_fetch_sub_explicit(&slot->unfinished, count, memory_order_release);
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

static void wake_all(struct team *team, pthread_cond_t *condition)
{
    pthread_mutex_lock(&team->lock);
    pthread_mutex_unlock(&team->lock);
    pthread_cond_broadcast(condition);
}

static void wake_sleepers(struct team *team)
{
    if (atomic_exchange(&team->has_sleepers, false))
        wake_all(team, &team->wake);
}

/* It leaves its core to the caller, and no job wakes it. */
static void rest_while_relieved(struct member *self)
{
    struct team *team = self->team;
    pthread_mutex_lock(&team->lock);
    while (atomic_load(&self->is_relieved) && !atomic_load(&team->is_stopping))
        pthread_cond_wait(&team->recall, &team->lock);
    pthread_mutex_unlock(&team->lock);
}

/* False when the team stops. */
static bool await_items(struct member *self)
{
    struct patience patience = {0};
    while (!has_items(self)) {
        if (atomic_load_explicit(&self->team->is_stopping, memory_order_relaxed))
            return false;
        if (atomic_load_explicit(&self->is_relieved, memory_order_relaxed))
            rest_while_relieved(self);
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
        /* The two may be of different jobs by now. Any slot will do to help with. */
        const int first = atomic_load_explicit(&self->own.first, memory_order_relaxed);
        const int shares = atomic_load_explicit(&self->own.shares, memory_order_relaxed);
        drain(&self->own, true, thread);
        /* A few shares, so that each has few visitors however many threads there are. The caller visits them all. */
        for (int distance = 1; distance < shares && first + shares <= team->threads && !has_items(self); distance *= 2)
            drain(slot_at(team, first, (thread - first + distance) % shares), false, thread);
    }
    return NULL;
}

static void pin(const struct team *team, const struct member *worker)
{
    struct cpu_set cpus = team->cores.allowed;
    for (int cpu = 0; team->is_pinned && cpu < MAX_CPUS; cpu++)
        if (team->cores.index_of_cpu[cpu] != worker->core)
            cpu_set_remove(&cpus, cpu);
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
    pthread_cond_init(&team->recall, NULL);
    team->crews = NULL;
    team->crew_count = 0;
    memset(team->members, 0, (size_t)team->threads * sizeof *team->members);
    for (int i = 0; i < team->threads; i++) {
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
    team->is_oversubscribed = team->threads > cpu_set_count(&place->cpus);
    start_workers(team);
    *created = team;
    return RESTRIDE_OK;
}

void team_destroy(struct team *team)
{
    if (team && team->epoch == atomic_load(&process_epoch)) {
        atomic_store(&team->is_stopping, true);
        wake_sleepers(team);
        wake_all(team, &team->recall);
        for (int i = 1; i < team->started; i++)
            pthread_join(team->members[i].thread, NULL);
        pthread_cond_destroy(&team->wake);
        pthread_cond_destroy(&team->recall);
        pthread_mutex_destroy(&team->lock);
    }
    memory_free(team);
}

/* Crews */

/* A lock that was held at a fork counts as free in the child. */
static void lock_roster(struct team *team)
{
    const unsigned epoch = atomic_load_explicit(&process_epoch, memory_order_relaxed);
    struct patience patience = {0};
    while (atomic_exchange_explicit(&team->roster_lock, epoch, memory_order_acquire) == epoch)
        wait_a_moment(team, &patience);
    if (team->epoch != epoch)
        start_workers(team);
}

static void unlock_roster(struct team *team, struct crew *crew, bool has_changed)
{
    crew->generation = atomic_load_explicit(&team->generation, memory_order_relaxed) + has_changed;
    atomic_store_explicit(&team->generation, crew->generation, memory_order_relaxed);
    atomic_store_explicit(&team->roster_lock, 0, memory_order_release);
}

/* A crew of one is the caller alone, and has no member. Returns whether a worker has to be recalled. */
static bool give_members(struct team *team, struct crew *crew, int first, int size)
{
    struct member *relieved = crew->size > 1 && crew->first ? &team->members[crew->first] : NULL;
    if (relieved)
        atomic_store(&relieved->is_relieved, false);
    for (int i = 0; crew->size > 1 && i < crew->size; i++)
        team->members[crew->first + i].crew = NULL;
    crew->first = first;
    crew->size = size;
    for (int i = 0; size > 1 && i < size; i++)
        team->members[first + i].crew = crew;
    if (size > 1 && first)
        atomic_store(&team->members[first].is_relieved, true);
    return relieved && !atomic_load(&relieved->is_relieved);
}

int team_muster(struct team *team, struct crew *crew)
{
    if (crew->has_joined && crew->generation == atomic_load_explicit(&team->generation, memory_order_relaxed))
        return crew->size;
    lock_roster(team);
    const bool is_new = !crew->has_joined;
    int rank = 0;
    struct crew **link = &team->crews;
    for (; *link && *link != crew; link = &(*link)->next)
        rank++;
    *link = crew;
    crew->has_joined = true;
    team->crew_count += is_new;

    const int first = rank * team->threads / team->crew_count, end = (rank + 1) * team->threads / team->crew_count;
    int size = 0;
    while (first + size < end && (!team->members[first + size].crew || team->members[first + size].crew == crew))
        size++;
    const bool gives_up = crew->size > 1 && (first > crew->first || first + size < crew->first + crew->size);
    const bool recalls = give_members(team, crew, first, size > 1 ? size : 1);
    unlock_roster(team, crew, is_new || gives_up);
    if (recalls)
        wake_all(team, &team->recall);
    return crew->size;
}

void team_dismiss(struct team *team, struct crew *crew)
{
    if (!crew->has_joined)
        return;
    lock_roster(team);
    struct crew **link = &team->crews;
    while (*link != crew)
        link = &(*link)->next;
    *link = crew->next;
    team->crew_count--;
    const bool recalls = give_members(team, crew, 0, 0);
    unlock_roster(team, crew, true);
    if (recalls)
        wake_all(team, &team->recall);
}

void team_run(struct team *team, const struct crew *crew, const struct job *job)
{
    const uint32_t *bounds = job->bounds;
    const uint64_t float_mode = get_float_mode();
    if (team->is_pinned && crew->size == team->threads)
        make_room_for_caller(team);
    for (int i = 0; i < job->shares; i++) {
        struct slot *slot = slot_at(team, crew->first, i);
        slot->function = job->function;
        slot->context = job->context;
        slot->float_mode = float_mode;
        atomic_store_explicit(&slot->first, crew->first, memory_order_relaxed);
        atomic_store_explicit(&slot->shares, job->shares, memory_order_relaxed);
        atomic_store_explicit(&slot->unfinished, bounds[i + 1] - bounds[i], memory_order_relaxed);
        atomic_store_explicit(&slot->share, share_of(bounds[i], bounds[i + 1]), memory_order_release);
    }
    wake_sleepers(team);

    for (int i = 0; i < job->shares; i++)
        drain(slot_at(team, crew->first, i), i == 0, 0);
    struct patience patience = {0};
    for (int i = 0; i < job->shares; i++)
        while (atomic_load_explicit(&slot_at(team, crew->first, i)->unfinished, memory_order_acquire))
            wait_a_moment(team, &patience);
}
