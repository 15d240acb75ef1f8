/* Pseudo-random choices, which a seed decides. */
#ifndef TESTS_FUZZ_CHOICES_H
#define TESTS_FUZZ_CHOICES_H

#include "base/status.h"

/* A number below `count`, which is not 0. */
static inline size_t choose(uint64_t *state, size_t count)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*state >> 33) % count;
}

/* A small integer, or one at which arithmetic tends to overflow. */
static inline int64_t choose_integer(uint64_t *state)
{
    static const int64_t edges[] = {INT64_MAX, INT64_MIN,    INT64_MAX - 1, INT64_MIN + 1, INT32_MAX,
                                    INT32_MIN, 1LL << 31,    1LL << 32,     1LL << 40,     1LL << 61,
                                    1LL << 62, -(1LL << 62), 1LL << 16};
    switch (choose(state, 5)) {
    case 0:
        return 0;
    case 1:
        return edges[choose(state, COUNT_OF(edges))];
    case 2:
        return (int64_t)choose(state, 44) - 14;
    default:
        return (int64_t)choose(state, 7) - 2;
    }
}

#endif
