#ifndef IR_BASE_THREAD_CLOCK_H
#define IR_BASE_THREAD_CLOCK_H

#include <time.h>

/* The processor time that the calling thread has had, which stands still while others run in its place. */
static inline double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
