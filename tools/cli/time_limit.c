#include "time_limit.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

/* A thread that waits for others or for a disk spends no processor time, so the wall clock has a limit too. */
enum { WALL_CLOCK_FACTOR = 4, POLL_NANOSECONDS = 20 * 1000 * 1000 };

static void wait_a_moment(struct time_limit *limit)
{
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += (end.tv_nsec + POLL_NANOSECONDS) / NANOSECONDS_IN_A_SECOND;
    end.tv_nsec = (end.tv_nsec + POLL_NANOSECONDS) % NANOSECONDS_IN_A_SECOND;
    pthread_cond_timedwait(&limit->stopped, &limit->lock, &end);
}

static void *watch(void *argument)
{
    struct time_limit *limit = argument;
    const double processor_end = thread_busy_seconds(limit->watched) + limit->seconds;
    const double wall_end = monotonic_seconds() + WALL_CLOCK_FACTOR * limit->seconds;
    pthread_mutex_lock(&limit->lock);
    for (; limit->is_running; wait_a_moment(limit))
        if (thread_busy_seconds(limit->watched) > processor_end || monotonic_seconds() > wall_end) {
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
    limit->watched = pthread_self();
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
