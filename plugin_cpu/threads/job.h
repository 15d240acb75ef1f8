/* Numbered items that threads share out. */
#ifndef PLUGIN_CPU_THREADS_JOB_H
#define PLUGIN_CPU_THREADS_JOB_H

#include "restride/types.h"

#include <stdatomic.h>

enum { MAX_THREADS = 1024 };

typedef void item_range_function(void *context, size_t first_item, size_t end_item, int thread);

/* Items [0, bounds[shares]) run once each. Thread i starts on [bounds[i], bounds[i + 1]) and then helps the others. */
struct job {
    item_range_function *function;
    void *context;
    const uint32_t *bounds;
    int shares;
};

/* The threads that one run has: its caller, and some of a team's workers. It starts zeroed. */
struct crew {
    struct crew *next;
    int first, size; /* among the team's members; the caller stands in for the first */
    unsigned generation;
    bool has_joined;
};

/* What is left of a share is a range in one atomic word. Its owner takes from the front, and others from the back. */

struct range {
    uint32_t first, end;
};

static inline uint64_t share_of(uint32_t first, uint32_t end)
{
    return (uint64_t)end << 32 | first;
}

static inline bool share_is_empty(uint64_t share)
{
    return (uint32_t)share == share >> 32;
}

/* Chunks shrink with what is left, so that there are few of them and all threads still end together. */
static inline bool share_take(_Atomic uint64_t *share, bool is_owner, struct range *taken)
{
    uint64_t left = atomic_load_explicit(share, memory_order_relaxed), rest;
    do {
        if (share_is_empty(left))
            return false;
        const uint32_t first = (uint32_t)left, end = (uint32_t)(left >> 32);
        const uint32_t count = (end - first - 1) / 4 + 1;
        *taken = is_owner ? (struct range){first, first + count} : (struct range){end - count, end};
        rest = is_owner ? share_of(first + count, end) : share_of(first, end - count);
    } while (!atomic_compare_exchange_weak(share, &left, rest));
    return true;
}

#endif
