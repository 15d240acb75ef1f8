/* What the machine can do at best. `restride_peak THREADS` prints GFLOP/s of float32 multiply-adds, and
 * `restride_peak THREADS BYTES` prints GB/s over a working set of that size: the better of reading and copying. */
#include "base/platform/heap.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Enough independent sums to hide the latency of two FMA units, and few enough for 16 registers. */
enum { SUMS = 12, FMA_STEPS = 100000, TRIALS = 5, MAX_THREADS = 4096, PAGE_BYTES = 4096 };

#define TRIAL_SECONDS 0.02
#define FOR_EACH_SUM _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++)

struct worker;

/* Gives the operations or the bytes that it did. */
typedef double probe(const struct worker *worker);

struct worker {
    pthread_t thread;
    probe *work;
    char *memory;
    size_t bytes;
    double done;
};

static volatile float opaque_half = 0.5F;

/* clang-format off */
#define DEFINE_FMA_PROBE(name, lanes)                                                                                  \
    static double name(const struct worker *worker)                                                                    \
    {                                                                                                                  \
        (void)worker;                                                                                                  \
        typedef float vector __attribute__((vector_size(4 * (lanes))));                                                \
        const vector half = (vector){0} + opaque_half;                                                                 \
        vector sums[SUMS];                                                                                             \
        FOR_EACH_SUM sums[i] = half + (float)i;                                                                        \
        for (int step = 0; step < FMA_STEPS; step++)                                                                   \
            FOR_EACH_SUM sums[i] = sums[i] * half + half;                                                              \
        volatile vector kept;                                                                                          \
        FOR_EACH_SUM kept = sums[i];                                                                                   \
        (void)kept;                                                                                                    \
        return 2.0 * FMA_STEPS * SUMS * (lanes);                                                                       \
    }

DEFINE_FMA_PROBE(fma_baseline, 4)
#ifdef __x86_64__
__attribute__((target("avx2,fma"))) DEFINE_FMA_PROBE(fma_avx2, 8)
__attribute__((target("avx512f"))) DEFINE_FMA_PROBE(fma_avx512, 16)
#endif

static probe *widest_fma(void)
/* clang-format on */
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return fma_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return fma_avx2;
#endif
    return fma_baseline;
}

/* The C library's search is vectorised for this processor, and the byte is nowhere. */
static double read_memory(const struct worker *worker)
{
    return memchr(worker->memory, 0, worker->bytes) ? 0 : (double)worker->bytes;
}

static double copy_memory(const struct worker *worker)
{
    memcpy(worker->memory, worker->memory + worker->bytes / 2, worker->bytes / 2);
    return (double)worker->bytes;
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void *work_for_a_trial(void *argument)
{
    struct worker *worker = argument;
    const double end = seconds_now() + TRIAL_SECONDS;
    double done = 0;
    do
        done += worker->work(worker);
    while (seconds_now() < end);
    worker->done = done;
    return NULL;
}

static _Noreturn void fail(const char *message)
{
    fprintf(stderr, "restride_peak: %s\n", message);
    exit(2);
}

static double best_per_second(struct worker *workers, size_t count, probe *work)
{
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const double start = seconds_now();
        for (size_t i = 0; i < count; i++) {
            workers[i].work = work;
            if (pthread_create(&workers[i].thread, NULL, work_for_a_trial, &workers[i]) != 0)
                fail("cannot start a thread");
        }
        double done = 0;
        for (size_t i = 0; i < count; i++) {
            pthread_join(workers[i].thread, NULL);
            done += workers[i].done;
        }
        const double per_second = done / (seconds_now() - start);
        best = per_second > best ? per_second : best;
    }
    return best;
}

static double bandwidth(struct worker *workers, size_t count, size_t bytes)
{
    for (size_t i = 0; i < count; i++) {
        workers[i].bytes = (bytes / count / PAGE_BYTES + 1) * PAGE_BYTES;
        workers[i].memory = heap_aligned(workers[i].bytes, PAGE_BYTES);
        if (!workers[i].memory)
            fail("out of memory");
        memset(workers[i].memory, 1, workers[i].bytes);
    }
    const double reading = best_per_second(workers, count, read_memory);
    const double copying = best_per_second(workers, count, copy_memory);
    for (size_t i = 0; i < count; i++)
        heap_free(workers[i].memory);
    return reading > copying ? reading : copying;
}

int main(int argc, char **argv)
{
    static struct worker workers[MAX_THREADS];
    const size_t count = argc == 2 || argc == 3 ? strtoull(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MAX_THREADS)
        fail("usage: restride_peak THREADS [BYTES]");
    const double per_second = argc == 2 ? best_per_second(workers, count, widest_fma())
                                        : bandwidth(workers, count, strtoull(argv[2], NULL, 10));
    printf("%.2f\n", 1e-9 * per_second);
    return 0;
}
