#include "measure.h"

#include "base/platform/threads.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define MAX_WARM_UP_SECONDS 0.25
#define MAX_PROFILE_SECONDS 1.0

enum { MAX_SAMPLES = 1 << 18, MIN_PROFILED_RUNS = 3 };

struct driver;

/* What all drivers do at the same time. */
struct phase {
    const char *name;
    void (*work)(struct driver *driver);
    double start, seconds;
    int64_t iterations;
    atomic_llong claimed; /* of those iterations */
    atomic_bool failed;
};

struct tally {
    double *samples; /* the time of every `sample_period`th inference */
    size_t sample_count;
    int64_t sample_period, iterations, frames;
    double fastest, slowest, sum, end;
};

/* The thread of one stream. It runs that stream's clients in turn: number `first`, and every `stride`th after it. */
struct driver {
    struct clients *clients;
    size_t first, stride;
    struct phase *phase;
    pthread_t thread;
    atomic_bool is_done;
    struct tally tally;
};

/* Only the first failure is told, since the other streams will meet the same. */
static bool goes_on(struct phase *phase, restride_status status)
{
    if (status != RESTRIDE_OK && !atomic_exchange(&phase->failed, true))
        succeeded(status);
    return !phase->failed;
}

static size_t next_client(const struct driver *driver, size_t index)
{
    return index + driver->stride < driver->clients->count ? index + driver->stride : driver->first;
}

static void prepare(struct driver *driver)
{
    for (size_t i = driver->first; i < driver->clients->count && !driver->phase->failed; i += driver->stride)
        if (!driver->clients->items[i].sets && !client_prepare(driver->clients, i))
            driver->phase->failed = true;
}

/* A long run of a tiny model thins its samples, so that memory stays bounded. The period is coprime to any usual
 * number of sets of data, and so keeps some of each. */
static void record(struct tally *tally, double seconds)
{
    enum { THINNING = 11 };
    tally->fastest = fmin(tally->fastest, seconds);
    tally->slowest = fmax(tally->slowest, seconds);
    tally->sum += seconds;
    if (tally->iterations++ % tally->sample_period != 0)
        return;
    tally->samples[tally->sample_count++] = seconds;
    if (tally->sample_count < MAX_SAMPLES)
        return;
    tally->sample_count /= THINNING;
    tally->sample_period *= THINNING;
    for (size_t i = 0; i < tally->sample_count; i++)
        tally->samples[i] = tally->samples[THINNING * i];
}

static bool claims_iteration(struct phase *phase, double now, bool is_first)
{
    const bool is_counted = phase->iterations && atomic_fetch_add(&phase->claimed, 1) < phase->iterations;
    return is_counted || now < phase->start + phase->seconds || (is_first && !phase->iterations);
}

static void run_timed(struct driver *driver)
{
    const struct clients *clients = driver->clients;
    /* A copy, so that drivers share no cache line. */
    struct tally tally = {driver->tally.samples, .sample_period = 1, .fastest = INFINITY, .end = monotonic_seconds()};
    const int64_t frames = frames_of_set(clients, 0);
    for (size_t i = driver->first; claims_iteration(driver->phase, tally.end, !tally.iterations);
         i = next_client(driver, i)) {
        struct client *client = &clients->items[i];
        tally.frames += client->next_set ? frames_of_set(clients, client->next_set) : frames;
        if (!goes_on(driver->phase, client_take_next_set(clients, client)) ||
            !goes_on(driver->phase, client_infer(client)))
            break;
        const double now = monotonic_seconds();
        record(&tally, now - tally.end);
        tally.end = now;
    }
    driver->tally = tally;
}

static void run_profiled(struct driver *driver)
{
    const struct clients *clients = driver->clients;
    struct phase *phase = driver->phase;
    for (size_t i = driver->first; i < clients->count; i += driver->stride) {
        clients->items[i].next_set = 0;
        goes_on(phase, client_take_next_set(clients, &clients->items[i]));
        restride_request_set_profiling(clients->items[i].runner.request, true);
    }
    for (int runs = 0;
         !phase->failed && (runs < MIN_PROFILED_RUNS || monotonic_seconds() < phase->start + phase->seconds); runs++)
        for (size_t i = driver->first; i < clients->count; i += driver->stride)
            goes_on(phase, run_afresh(clients->items[i].runner.request));
}

static void *drive(void *argument)
{
    struct driver *driver = argument;
    restride_request *request = driver->clients->items[driver->first].runner.request;
    if (goes_on(driver->phase,
                driver->clients->job->pins_streams ? restride_request_enter_stream(request) : RESTRIDE_OK))
        driver->phase->work(driver);
    driver->is_done = true;
    return NULL;
}

static void print_progress(struct phase *phase)
{
    const double elapsed = monotonic_seconds() - phase->start;
    const double of_time = phase->seconds > 0 ? elapsed / phase->seconds : 1;
    const double of_count = phase->iterations ? (double)phase->claimed / (double)phase->iterations : 1;
    show_progress("%s: %.0f%%, %.0f s", phase->name, 100 * fmin(1, fmin(of_time, of_count)), elapsed);
}

/* It wakes ten times a second, which takes next to nothing from the streams. */
static void wait_for(struct driver *driver)
{
    enum { NAPS_IN_A_SECOND = 10 };
    const bool shows_progress = driver->phase->name && terminal_columns();
    int naps = 0;
    while (shows_progress && !driver->is_done) {
        thread_sleep(1.0 / NAPS_IN_A_SECOND);
        if (++naps % NAPS_IN_A_SECOND == 0)
            print_progress(driver->phase);
    }
    pthread_join(driver->thread, NULL);
    if (naps >= NAPS_IN_A_SECOND)
        show_progress("%s", "");
}

static bool run_phase(struct driver *drivers, size_t count, struct phase *phase)
{
    phase->start = monotonic_seconds();
    size_t started = 0;
    for (; started < count; started++) {
        drivers[started].phase = phase;
        drivers[started].is_done = false;
        if (!thread_start(&drivers[started].thread, drive, &drivers[started])) {
            phase->failed = true;
            complain("cannot start stream %zu: the system gives no more threads", started + 1);
            break;
        }
    }
    for (size_t i = 0; i < started; i++)
        wait_for(&drivers[i]);
    return !phase->failed;
}

static void summarize(const struct driver *drivers, size_t count, double start, struct figures *figures)
{
    struct tally all = {.fastest = INFINITY};
    for (size_t i = 0; i < count; i++) {
        const struct tally *tally = &drivers[i].tally;
        all.samples = resize(all.samples, all.sample_count + tally->sample_count, sizeof *all.samples);
        memcpy(all.samples + all.sample_count, tally->samples, tally->sample_count * sizeof *all.samples);
        all.sample_count += tally->sample_count;
        all.iterations += tally->iterations;
        all.frames += tally->frames;
        all.sum += tally->sum;
        all.fastest = fmin(all.fastest, tally->fastest);
        all.slowest = fmax(all.slowest, tally->slowest);
        all.end = fmax(all.end, tally->end);
    }
    figures->median_ms = 1e3 * median_of(all.samples, all.sample_count);
    figures->p90_ms = 1e3 * all.samples[all.sample_count * 9 / 10];
    figures->mean_ms = 1e3 * all.sum / (double)all.iterations;
    figures->min_ms = 1e3 * all.fastest;
    figures->max_ms = 1e3 * all.slowest;
    figures->iterations = all.iterations;
    figures->duration_ms = 1e3 * (all.end - start);
    figures->per_second = (double)all.iterations / (all.end - start);
    figures->frames_per_second = (double)all.frames / (all.end - start);
    free(all.samples);
}

static bool run_phases(struct driver *drivers, size_t count, struct figures *figures)
{
    const struct clients *clients = drivers->clients;
    const struct bench_job *job = clients->job;
    /* The first stream starts alone, so that its first result is undisturbed and bad input is told once. */
    if (!run_phase(drivers, 1, &(struct phase){.work = prepare}) ||
        !run_phase(drivers, count, &(struct phase){.work = prepare}))
        return false;
    figures->first_ms = clients->load_ms + clients->first_run_ms;
    const double expected = fmax(job->seconds, 1e-3 * clients->first_run_ms * (double)job->iterations);
    struct phase warm_up = {.work = run_timed, .seconds = fmin(expected / 2, MAX_WARM_UP_SECONDS)};
    struct phase timed = {"Measuring", run_timed, .seconds = job->seconds, .iterations = job->iterations};
    if (!run_phase(drivers, count, &warm_up) || !run_phase(drivers, count, &timed))
        return false;
    summarize(drivers, count, timed.start, figures);
    struct phase profiled = {"Profiling", run_profiled, .seconds = fmin(expected, MAX_PROFILE_SECONDS)};
    return !job->times_steps || run_phase(drivers, count, &profiled);
}

bool measure(struct clients *clients, struct figures *figures)
{
    const size_t streams = (size_t)restride_model_device(clients->model)->streams;
    const size_t count = clients->count < streams ? clients->count : streams;
    struct driver *drivers = allocate(count, sizeof *drivers);
    for (size_t i = 0; i < count; i++)
        drivers[i] = (struct driver){clients, i, streams, .tally.samples = allocate(MAX_SAMPLES, sizeof(double))};
    const bool ok = run_phases(drivers, count, figures);
    for (size_t i = 0; i < count; i++)
        free(drivers[i].tally.samples);
    free(drivers);
    return ok;
}
