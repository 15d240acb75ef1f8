/* Ends the program, with success, when optional work takes too long. Loading a model cannot be cancelled otherwise. */
#ifndef TOOLS_CLI_TIME_LIMIT_H
#define TOOLS_CLI_TIME_LIMIT_H

#include "support.h"

#include <pthread.h>

struct time_limit {
    double seconds; /* of the starting thread's processor time, so that a busy machine gives the same answer */
    const char *_Atomic last_words; /* for standard output */

    pthread_t watcher;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    clockid_t processor_clock;
    bool is_running;
};

bool time_limit_start(struct time_limit *limit);

/* It may have been stopped already, or never started. */
void time_limit_stop(struct time_limit *limit);

#endif
