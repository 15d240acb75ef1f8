/* One loop of ONNX Runtime's costs more than many of Restride's steps can bear. So a run of many steps takes a single
 * one: the first thread to arrive leads the run, and the others stay to help until it is over. The leader waits only
 * for work that a helper has begun, so it does not matter how many come, or when. */
#include "hosts/onnxruntime/threads.h"

#include "base/platform/threads.h"

#include <stdatomic.h>

enum { FEWEST_LOOPS_FOR_A_CREW = 4, SPINS_BEFORE_YIELDING = 2000, SEAT_BYTES = 128 };

enum seat_state { SEAT_IDLE, SEAT_OFFERED, SEAT_WORKING, SEAT_DISMISSED };

/* Each has cache lines of its own. */
struct seat {
    atomic_int state;
    void (*work)(void *argument, size_t index);
    void *argument;
    char padding[SEAT_BYTES];
};

struct crew {
    struct borrowing *borrowing;
    OrtStatus *(*task)(void *argument);
    void *argument;
    OrtStatus *status;
    struct seat *seats; /* NULL if each loop goes to ONNX Runtime; the first is the leader's */
    atomic_size_t arrivals;
};

static _Thread_local struct crew *led_crew;

static void wait_a_little(unsigned *spins)
{
    if (*spins >= SPINS_BEFORE_YIELDING) {
        thread_yield();
        return;
    }
    ++*spins;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static bool take_offer(struct seat *seat, enum seat_state next)
{
    int expected = SEAT_OFFERED;
    return atomic_compare_exchange_strong(&seat->state, &expected, next);
}

static void help(struct seat *seat, size_t index)
{
    unsigned spins = 0;
    for (int state; (state = atomic_load_explicit(&seat->state, memory_order_relaxed)) != SEAT_DISMISSED;) {
        if (state == SEAT_OFFERED && take_offer(seat, SEAT_WORKING)) {
            seat->work(seat->argument, index);
            atomic_store_explicit(&seat->state, SEAT_IDLE, memory_order_release);
            spins = 0;
        }
        wait_a_little(&spins);
    }
}

static void share_with_crew(struct crew *crew, size_t count, void (*work)(void *argument, size_t index), void *argument)
{
    const size_t arrivals = atomic_load(&crew->arrivals), seated = count < arrivals ? count : arrivals;
    for (size_t i = 1; i < seated; i++) {
        crew->seats[i].work = work;
        crew->seats[i].argument = argument;
        atomic_store_explicit(&crew->seats[i].state, SEAT_OFFERED, memory_order_release);
    }
    for (size_t i = 0; i < count; i++)
        if (i == 0 || i >= seated || take_offer(&crew->seats[i], SEAT_IDLE))
            work(argument, i);
    unsigned spins = 0;
    for (size_t i = 1; i < seated; i++)
        while (atomic_load_explicit(&crew->seats[i].state, memory_order_acquire) != SEAT_IDLE)
            wait_a_little(&spins);
}

static void parallel_for(void *unused, size_t count, void (*work)(void *argument, size_t index), void *argument)
{
    (void)unused;
    struct crew *crew = led_crew;
    /* Loops do not nest. */
    led_crew = NULL;
    if (crew)
        crew->borrowing->loops++;
    if (crew && crew->seats)
        share_with_crew(crew, count, work, argument);
    else if (!crew || !succeeded(ort->KernelContext_ParallelFor(crew->borrowing->context, work, count, 0, argument)))
        for (size_t i = 0; i < count; i++)
            work(argument, i);
    led_crew = crew;
}

static void arrive(void *argument, size_t unused)
{
    (void)unused;
    struct crew *crew = argument;
    const size_t index = atomic_fetch_add(&crew->arrivals, 1);
    if (index) {
        help(&crew->seats[index], index);
        return;
    }
    led_crew = crew;
    crew->status = crew->task(crew->argument);
    led_crew = NULL;
    for (size_t i = 1; crew->seats && i < crew->borrowing->threads; i++)
        atomic_store(&crew->seats[i].state, SEAT_DISMISSED);
}

OrtStatus *run_on_borrowed_threads(struct borrowing *borrowing, OrtStatus *(*task)(void *argument), void *argument)
{
    struct crew crew = {borrowing, task, argument};
    const bool needs_crew = borrowing->loops >= FEWEST_LOOPS_FOR_A_CREW;
    borrowing->loops = 0;
    if (!needs_crew) {
        arrive(&crew, 0);
        return crew.status;
    }
    TRY_ALLOC(crew.seats = calloc(borrowing->threads, sizeof *crew.seats));
    OrtStatus *status = ort->KernelContext_ParallelFor(borrowing->context, arrive, borrowing->threads, 0, &crew);
    free(crew.seats);
    return status ? status : crew.status;
}

static int32_t usable_cpus(void)
{
    struct cpu_set allowed;
    get_allowed_cpus(&allowed);
    return cpu_set_count(&allowed);
}

restride_thread_pool borrowed_thread_pool(int32_t threads)
{
    return (restride_thread_pool){sizeof(restride_thread_pool), NULL, threads ? threads : usable_cpus(), parallel_for};
}
