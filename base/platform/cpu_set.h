/* A set of CPUs, or of NUMA nodes, by the system's numbers. */
#ifndef BASE_PLATFORM_CPU_SET_H
#define BASE_PLATFORM_CPU_SET_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { MAX_CPUS = 1024, CPUS_IN_A_WORD = 64, CPU_WORDS = MAX_CPUS / CPUS_IN_A_WORD };

/* It has the layout of Linux's masks, and each word is one processor group of Windows. */
struct cpu_set {
    uint64_t words[CPU_WORDS];
};

static inline bool cpu_set_has(const struct cpu_set *set, int cpu)
{
    return set->words[cpu / CPUS_IN_A_WORD] >> cpu % CPUS_IN_A_WORD & 1;
}

static inline void cpu_set_add(struct cpu_set *set, int cpu)
{
    set->words[cpu / CPUS_IN_A_WORD] |= (uint64_t)1 << cpu % CPUS_IN_A_WORD;
}

static inline void cpu_set_remove(struct cpu_set *set, int cpu)
{
    set->words[cpu / CPUS_IN_A_WORD] &= ~((uint64_t)1 << cpu % CPUS_IN_A_WORD);
}

static inline void cpu_set_add_all(struct cpu_set *set, const struct cpu_set *others)
{
    for (int i = 0; i < CPU_WORDS; i++)
        set->words[i] |= others->words[i];
}

static inline int cpu_set_count(const struct cpu_set *set)
{
    int count = 0;
    for (int i = 0; i < CPU_WORDS; i++)
        count += __builtin_popcountll(set->words[i]);
    return count;
}

static inline bool cpu_sets_are_equal(const struct cpu_set *one, const struct cpu_set *other)
{
    return memcmp(one, other, sizeof *one) == 0;
}

#endif
