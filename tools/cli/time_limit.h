/* Ends the program, with success, when optional work takes too long. Loading a model cannot be cancelled otherwise. */
#ifndef TOOLS_CLI_TIME_LIMIT_H
#define TOOLS_CLI_TIME_LIMIT_H

#include "base/platform/threads.h"
#include "support.h"

struct time_limit {
    double seconds; /* of the starting thread's processor time, so that a busy machine gives the same answer */
    const char *_Atomic last_words; /* for standard output */

    pthread_t watched, watcher;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool is_running;
};

bool time_limit_start(struct time_limit *limit);

/* It may have been stopped already, or never started. */
void time_limit_stop(struct time_limit *limit);

#endif
