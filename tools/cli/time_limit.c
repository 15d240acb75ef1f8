#include "time_limit.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

/* A thread that waits for others or for a disk spends no processor time, so the wall clock has a limit too. */
enum { WALL_CLOCK_FACTOR = 4, POLL_NANOSECONDS = 20 * 1000 * 1000, NANOSECONDS = 1000 * 1000 * 1000 };

static double seconds_on(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / NANOSECONDS;
}

static void wait_a_moment(struct time_limit *limit)
{
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += (end.tv_nsec + POLL_NANOSECONDS) / NANOSECONDS;
    end.tv_nsec = (end.tv_nsec + POLL_NANOSECONDS) % NANOSECONDS;
    pthread_cond_timedwait(&limit->stopped, &limit->lock, &end);
}

static void *watch(void *argument)
{
    struct time_limit *limit = argument;
    const double processor_end = seconds_on(limit->processor_clock) + limit->seconds;
    const double wall_end = seconds_now() + WALL_CLOCK_FACTOR * limit->seconds;
    pthread_mutex_lock(&limit->lock);
    for (; limit->is_running; wait_a_moment(limit))
        if (seconds_on(limit->processor_clock) > processor_end || seconds_now() > wall_end) {
            flockfile(stdout);
            _exit(fputs(limit->last_words, stdout) >= 0 && fflush(stdout) == 0 ? EXIT_OK : EXIT_BAD_INPUT);
        }
    pthread_mutex_unlock(&limit->lock);
    return NULL;
}

bool time_limit_start(struct time_limit *limit)
{
    limit->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    limit->stopped = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    if (pthread_getcpuclockid(pthread_self(), &limit->processor_clock) != 0)
        limit->processor_clock = CLOCK_MONOTONIC;
    limit->is_running = true;
    const int error = pthread_create(&limit->watcher, NULL, watch, limit);
    if (!error)
        return true;
    limit->is_running = false;
    return complain("cannot start a thread: %s", strerror(error));
}

void time_limit_stop(struct time_limit *limit)
{
    if (!limit->is_running)
        return;
    pthread_mutex_lock(&limit->lock);
    limit->is_running = false;
    pthread_cond_signal(&limit->stopped);
    pthread_mutex_unlock(&limit->lock);
    pthread_join(limit->watcher, NULL);
}
