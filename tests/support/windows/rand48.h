/* POSIX's generator, so that a seed gives the same test on every system. The build includes this before every test. */
#ifndef TESTS_SUPPORT_WINDOWS_RAND48_H
#define TESTS_SUPPORT_WINDOWS_RAND48_H

#include <stdint.h>

static inline uint64_t next_48_bits(unsigned short state[3])
{
    const uint64_t last = (uint64_t)state[2] << 32 | (uint64_t)state[1] << 16 | state[0];
    const uint64_t next = (last * 0x5deece66dU + 0xb) & 0xffffffffffffU;
    for (int i = 0; i < 3; i++)
        state[i] = (unsigned short)(next >> 16 * i);
    return next;
}

static inline long nrand48(unsigned short state[3])
{
    return (long)(next_48_bits(state) >> 17);
}

static inline double erand48(unsigned short state[3])
{
    return (double)next_48_bits(state) * 0x1p-48;
}

#endif
