#include "base/platform/paths.h"
#include "base/platform/system_limits.h"
#include "plugin_cpu/executor.h"
#include "plugin_cpu/plugin.h"
#include "plugin_cpu/threads/pool.h"
#include "plugin_cpu/threads/topology.h"
#include "tests/support/suite.h"
#include "tests/support/system.h"

#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* ThreadSanitizer ends such a child, AddressSanitizer can leave its allocator locked in it, and qemu-user fails an
 * assertion of its own. */
#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__) && !defined(TESTS_ARE_EMULATED)
#define CHILD_MAY_START_THREADS
#endif

enum { ITEMS = 97, TASKS = 6, THREADS = 4, SCRATCH = 64 };

static restride_device_traits traits; /* of the newest device */

static restride_device *device_from(restride_device_options options)
{
    restride_device *device;
    REQUIRE_OK(device_create(&options, &device, &traits));
    return device;
}

static restride_device *device_with(int threads)
{
    restride_device *device = device_from((restride_device_options){.threads = threads});
    REQUIRE(traits.threads == threads || (!threads && traits.threads >= 1));
    return device;
}

/* Operand 0 is counted up, to one more than the mirrored item of operand 1. */
static restride_status count_item(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)state;
    *(volatile size_t *)scratch = item;
    ((int *)operands[0])[item] += 1 + ((const int *)operands[1])[ITEMS - 1 - item];
    return *(volatile size_t *)scratch == item ? RESTRIDE_OK : INTERNAL_ERROR("the scratch is shared");
}

/* Three regions of two tasks, each of which reads what the region before wrote. */
static bool stream_counts_right(restride_device *device, int stream)
{
    int counts[TASKS + 2][ITEMS] = {{0}};
    _Alignas(64) char scratch[THREADS][SCRATCH];
    void *addresses[2 * TASKS];
    restride_scheduled_task tasks[TASKS];
    for (size_t i = 0; i < TASKS; i++) {
        addresses[2 * i] = counts[i + 2];
        addresses[2 * i + 1] = counts[i];
        tasks[i] = (restride_scheduled_task){{count_item, NULL, ITEMS, SCRATCH, 1e4 * (double)(i * i)}, 2 * i, i % 2};
    }
    bool is_right =
        execute_run(device, &(restride_run){sizeof(restride_run), tasks, TASKS, addresses, scratch, SCRATCH, stream},
                    NULL) == RESTRIDE_OK;
    for (int i = 0; i < TASKS * ITEMS; i++)
        is_right &= counts[i / ITEMS + 2][i % ITEMS] == i / ITEMS / 2 + 1;
    return is_right;
}

static bool regions_count_right(restride_device *device)
{
    return stream_counts_right(device, 0);
}

static void every_item_runs_once_and_regions_in_order(void)
{
    for (int threads = 1; threads <= THREADS; threads++) {
        restride_device *device = device_with(threads);
        for (int round = 0; round < 300; round++) {
            REQUIRE(regions_count_right(device));
            if (round % 100 == 0)
                usleep(2000);
        }
        device_destroy(device);
    }
}

static void *count_often(void *device)
{
    for (int round = 0; round < 300; round++)
        if (!regions_count_right(device))
            return NULL;
    return device;
}

static void count_from_three_callers(restride_device *device)
{
    pthread_t callers[3];
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        REQUIRE(pthread_create(&callers[i], NULL, count_often, device) == 0);
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        void *result;
        REQUIRE(pthread_join(callers[i], &result) == 0 && result);
    }
}

static void callers_share_one_pool(void)
{
    restride_device *device = device_with(2);
    count_from_three_callers(device);
    device_destroy(device);
    device = device_with(THREADS);
    count_from_three_callers(device);
    device_destroy(device);
}

static void only_devices_that_leave_their_threads_open_share_a_pool(void)
{
    restride_device *first = device_with(0), *second = device_with(0), *own = device_with(traits.threads);
    REQUIRE(first->pool == second->pool && own->pool != first->pool);
    device_destroy(first);
    REQUIRE(regions_count_right(second));
    device_destroy(second);
    device_destroy(own);
}

static void runs_that_overlap_divide_the_workers_and_get_them_back(void)
{
    restride_device *device = device_with(8);
    struct thread_pool *pool = device->pool;
    struct crew first = {0}, second = {0}, third = {0};
    REQUIRE(pool_muster(pool, 0, &first) == 8);
    REQUIRE(pool_muster(pool, 0, &second) == 1); /* until the first has come to its next job */
    REQUIRE(pool_muster(pool, 0, &first) == 4 && pool_muster(pool, 0, &second) == 4);
    pool_muster(pool, 0, &third);
    REQUIRE(pool_muster(pool, 0, &first) == 2 && pool_muster(pool, 0, &second) == 3 &&
            pool_muster(pool, 0, &third) == 3);
    pool_dismiss(pool, 0, &first);
    pool_dismiss(pool, 0, &second);
    REQUIRE(pool_muster(pool, 0, &third) == 8);
    pool_dismiss(pool, 0, &third);
    device_destroy(device);
}

static void wait_for_partner(atomic_int *arrivals)
{
    for (++*arrivals; *arrivals < 2;)
        thread_yield();
}

/* Two items that wait for each other, and so need two threads. */
struct meeting {
    pthread_t caller;
    atomic_int arrivals;
    _Atomic float worker_sum;
    restride_status worker_status;
};

static restride_status meet(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)state, (void)item, (void)scratch;
    struct meeting *meeting = operands[0];
    wait_for_partner(&meeting->arrivals);
    if (pthread_equal(pthread_self(), meeting->caller))
        return RESTRIDE_OK;
    const volatile float tiny = 1e-20F;
    meeting->worker_sum = 1 + tiny;
    return FAIL(meeting->worker_status, "said by the worker");
}

static restride_status hold_meeting(restride_device *device, struct meeting *meeting)
{
    meeting->caller = pthread_self();
    meeting->arrivals = 0;
    const restride_status status =
        device_run_task(device, &(restride_task){meet, NULL, 2, 0, 1e6}, (void *[]){meeting});
    return status;
}

static void a_sleeping_worker_wakes_and_its_message_reaches_the_caller(void)
{
    restride_device *device = device_with(2);
    usleep(5000);
    status_set_message("nothing");
    REQUIRE_ERROR(hold_meeting(device, &(struct meeting){.worker_status = RESTRIDE_IO_ERROR}), "said by the worker");
    REQUIRE(regions_count_right(device));
    device_destroy(device);
}

struct relay {
    atomic_size_t first_done, early_starts;
    size_t first_items;
};

/* One item lingers, which gives the other thread time to start on the next task if it may. */
static restride_status run_first_leg(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)state, (void)scratch;
    if (item == 0)
        usleep(20000);
    ((struct relay *)operands[0])->first_done++;
    return RESTRIDE_OK;
}

static restride_status run_second_leg(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)state, (void)item, (void)scratch;
    struct relay *relay = operands[0];
    relay->early_starts += relay->first_done < relay->first_items;
    return RESTRIDE_OK;
}

static void a_large_joined_task_gets_a_region_of_its_own(void)
{
    restride_device *device = device_with(2);
    const restride_task sizes[] = {{.items = 64, .cost = 1e6}, {.items = 2, .cost = 1e4}};
    for (int first = 0; first < 2; first++) {
        restride_scheduled_task tasks[] = {{sizes[first]}, {sizes[1 - first], .joins_previous = true}};
        tasks[0].task.run = run_first_leg;
        tasks[1].task.run = run_second_leg;
        struct relay relay = {.first_items = sizes[first].items};
        REQUIRE_OK(execute_run(device, &(restride_run){sizeof(restride_run), tasks, 2, (void *[]){&relay}}, NULL));
        REQUIRE(relay.first_done == relay.first_items && relay.early_starts == 0);
    }
    device_destroy(device);
}

/* However long they take, tasks of one item each have nothing to share out, and so they meet. */
static void joined_tasks_of_few_items_run_side_by_side(void)
{
    restride_device *device = device_with(2);
    struct meeting meeting = {.caller = pthread_self()};
    const restride_scheduled_task tasks[] = {{{meet, NULL, 1, 0, 1e6}}, {{meet, NULL, 1, 0, 1e6}, 0, true}};
    REQUIRE_OK(execute_run(device, &(restride_run){sizeof(restride_run), tasks, 2, (void *[]){&meeting}}, NULL));
    REQUIRE(meeting.worker_sum == 1);
    device_destroy(device);
}

static void workers_round_as_the_caller_does(void)
{
    restride_device *device = device_with(2);
    struct meeting upward = {0}, nearest = {0};
    REQUIRE(fesetround(FE_UPWARD) == 0);
    const restride_status status = hold_meeting(device, &upward);
    REQUIRE(fesetround(FE_TONEAREST) == 0 && status == RESTRIDE_OK);
    REQUIRE_OK(hold_meeting(device, &nearest));
    REQUIRE(upward.worker_sum > 1 && nearest.worker_sum == 1);
    device_destroy(device);
}

static restride_status fail_if_asked(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    atomic_fetch_add((atomic_int *)operands[0], 1);
    return state && item == 5 ? INVALID_ARGUMENT("item %zu", item) : RESTRIDE_OK;
}

static void a_failure_names_its_task_and_stops_the_run(void)
{
    restride_device *device = device_with(3);
    atomic_int ran[2] = {0};
    const restride_scheduled_task tasks[] = {{{fail_if_asked, NULL, 9, 0, 1e5}},
                                             {{fail_if_asked, NULL, 0, 0, 0}},
                                             {{fail_if_asked, "fail", 9, 0, 1e5}, 0, true, status_message},
                                             {{fail_if_asked, NULL, 9, 0, 1e5}, 1}};
    size_t failed = 0;
    REQUIRE_ERROR(
        execute_run(device, &(restride_run){sizeof(restride_run), tasks, 4, (void *[]){&ran[0], &ran[1]}}, &failed),
        "item 5");
    REQUIRE(failed == 2 && ran[1] == 0);
    device_destroy(device);
}

static void the_callers_affinity_is_left_alone(void)
{
    struct cpu_set before, after;
    get_allowed_cpus(&before);
    restride_device *device = device_with(0);
    REQUIRE(device->threads <= cpu_set_count(&before) && device->machine.l2_bytes && device->name[0]);
    if (device->threads > 1)
        REQUIRE_OK(hold_meeting(device, &(struct meeting){0}));
    get_allowed_cpus(&after);
    REQUIRE(cpu_sets_are_equal(&before, &after));
    device_destroy(device);
}

static void a_forked_child_gets_new_workers(void)
{
    restride_device *used = device_with(2), *unused = device_with(2);
    REQUIRE(regions_count_right(used));
    usleep(5000);
    int status;
    if (fork_and_wait(&status) == IN_CHILD) {
        device_destroy(unused);
#ifdef CHILD_MAY_START_THREADS
        if (hold_meeting(used, &(struct meeting){0}) != RESTRIDE_OK || !regions_count_right(used))
            _exit(1);
#endif
        device_destroy(used);
        _exit(0);
    }
    REQUIRE(status == 0);
    REQUIRE(regions_count_right(used));
    device_destroy(used);
    device_destroy(unused);
}

static void streams_of_uneven_sizes_count_right_also_after_a_fork(void)
{
    restride_device *device = device_from((restride_device_options){.threads = 5, .streams = 3});
    REQUIRE(traits.streams == 3 && traits.total_threads == 5 && traits.threads == device->threads);
    REQUIRE(traits.threads < 4);
#ifdef CHILD_MAY_START_THREADS
    int status;
    if (fork_and_wait(&status) == IN_CHILD)
        _exit(!stream_counts_right(device, 1) || hold_meeting(device, &(struct meeting){0}) != RESTRIDE_OK);
    REQUIRE(status == 0);
#endif
    for (int stream = 0; stream < 3; stream++)
        REQUIRE(stream_counts_right(device, stream));
    device_destroy(device);
}

static void streams_of_one_thread_pack_weights_together(void)
{
    restride_device *device = device_from((restride_device_options){.threads = 2, .streams = 2});
    struct meeting meeting = {0};
    REQUIRE_OK(hold_meeting(device, &meeting));
    REQUIRE(device->threads == 1 && meeting.worker_sum == 1);
    device_destroy(device);
}

struct visit {
    restride_device *device;
    int stream;
    atomic_int arrivals;
    struct cpu_set cpus[2]; /* of the stream's threads */
};

static restride_status note_cpus(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)state, (void)scratch;
    struct visit *visit = operands[0];
    wait_for_partner(&visit->arrivals);
    get_allowed_cpus(&visit->cpus[item]);
    return RESTRIDE_OK;
}

static void *visit_stream(void *argument)
{
    struct visit *visit = argument;
    const restride_scheduled_task task = {{note_cpus, NULL, 2, 0, 1e6}};
    const restride_run run = {sizeof run, &task, 1, &argument, .stream = visit->stream};
    if (cpu_plugin.enter_stream(visit->device, visit->stream) == RESTRIDE_OK)
        (void)execute_run(visit->device, &run, NULL);
    return NULL;
}

/* On two cores, so that there is one right answer on every machine. */
static void a_streams_caller_and_worker_keep_to_its_core(void)
{
    static struct core_list cores;
    struct cpu_set before, two;
    get_allowed_cpus(&before);
    list_cores(machine_topology(), &before, &cores);
    if (cores.count < 2 || cpu_quota("") == 1)
        return;
    two = (struct cpu_set){0};
    for (int cpu = 0; cpu_set_count(&two) < 2; cpu = (cpu + 1) % MAX_CPUS)
        if (cores.index_of_cpu[cpu] == cpu_set_count(&two))
            cpu_set_add(&two, cpu);
    SKIP_UNLESS(current_cpu() >= 0);
    thread_confine(pthread_self(), &two);
    restride_device *device = device_from((restride_device_options){.threads = 4, .streams = 2});
    thread_confine(pthread_self(), &before);

    struct visit visits[] = {{device, 0}, {device, 1}};
    for (struct visit *visit = visits; visit < visits + 2; visit++) {
        pthread_t caller;
        REQUIRE(pthread_create(&caller, NULL, visit_stream, visit) == 0 && pthread_join(caller, NULL) == 0);
        REQUIRE(cpu_set_count(&visit->cpus[0]) == 1 && cpu_sets_are_equal(&visit->cpus[0], &visit->cpus[1]));
    }
    struct cpu_set both = visits[0].cpus[0];
    cpu_set_add_all(&both, &visits[1].cpus[0]);
    REQUIRE(cpu_sets_are_equal(&both, &two));
    device_destroy(device);
}

/* A host's pool that starts a thread for each call. These round downward, and must still do so afterwards. */
struct lent_call {
    pthread_t thread;
    void (*work)(void *argument, size_t index);
    void *argument;
    size_t index;
    atomic_int *faults;
};

static void *make_lent_call(void *argument)
{
    const struct lent_call *call = argument;
    *call->faults += fesetround(FE_DOWNWARD) != 0;
    call->work(call->argument, call->index);
    const volatile float tiny = 1e-20F;
    const volatile float difference = 1 - tiny;
    *call->faults += difference == 1;
    return NULL;
}

static void call_on_new_threads(void *faults, size_t count, void (*work)(void *, size_t), void *argument)
{
    struct lent_call calls[THREADS];
    for (size_t i = 0; i < count; i++) {
        calls[i] = (struct lent_call){.work = work, argument, i, faults};
        pthread_create(&calls[i].thread, NULL, make_lent_call, &calls[i]);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(calls[i].thread, NULL);
}

static void call_backwards(void *calls, size_t count, void (*work)(void *, size_t), void *argument)
{
    ++*(atomic_int *)calls;
    while (count--)
        work(argument, count);
}

static bool count_name(void *count, const char *name)
{
    (void)name;
    return ++*(int *)count;
}

/* 0 on other systems than Linux. */
static int threads_of_process(void)
{
    int count = 0;
    (void)list_names("/proc/self/task", count_name, &count);
    return count;
}

static void a_lent_pool_serves_all_callers_and_no_thread_is_started(void)
{
    atomic_int calls = 0;
    const restride_thread_pool pool = {sizeof pool, &calls, THREADS, call_backwards};
    const int before = threads_of_process();
    restride_device *device = device_from((restride_device_options){.thread_pool = &pool});
    REQUIRE(traits.threads == THREADS && regions_count_right(device) && calls > 0);
    /* A thread that an earlier test has joined may be listed a little longer. */
    REQUIRE(threads_of_process() <= before);
    const int calls_of_a_run = calls;
    count_from_three_callers(device);
    REQUIRE(calls == calls_of_a_run * (1 + 3 * 300));
    device_destroy(device);

    device = device_from((restride_device_options){.threads = 3, .streams = 2, .thread_pool = &pool});
    REQUIRE(traits.threads == 2 && traits.total_threads == 3 && stream_counts_right(device, 1));
    device_destroy(device);
}

static void lent_threads_round_as_the_caller_does_and_then_as_before(void)
{
    atomic_int faults = 0;
    const restride_thread_pool pool = {sizeof pool, &faults, THREADS, call_on_new_threads};
    restride_device *device = device_from((restride_device_options){.thread_pool = &pool});
    struct meeting meeting = {0};
    REQUIRE(regions_count_right(device) && fesetround(FE_UPWARD) == 0);
    const restride_status status = hold_meeting(device, &meeting);
    REQUIRE(fesetround(FE_TONEAREST) == 0 && status == RESTRIDE_OK);
    REQUIRE(meeting.worker_sum > 1 && faults == 0);
    REQUIRE_ERROR(hold_meeting(device, &(struct meeting){.worker_status = RESTRIDE_IO_ERROR}), "said by the worker");
    device_destroy(device);
}

static void siblings_count_as_one_core(void)
{
    static struct topology topology;
    static struct core_list cores;
    for (int cpu = 0; cpu < 8; cpu++)
        topology.core_of_cpu[cpu] = (int16_t)(cpu % 4);
    struct cpu_set allowed = {0};
    cpu_set_add(&allowed, 1);
    cpu_set_add(&allowed, 5);
    cpu_set_add(&allowed, 7);
    list_cores(&topology, &allowed, &cores);
    REQUIRE(cores.count == 2);
    REQUIRE(memcmp(cores.index_of_cpu, (int16_t[]){-1, 0, -1, -1, -1, 0, -1, 1}, 8 * sizeof(int16_t)) == 0);
}

static void an_absurd_number_of_threads_is_refused(void)
{
    struct thread_pool *pool;
    REQUIRE_ERROR(pool_create(&(restride_device_options){.threads = -1}, &pool), "-1 threads");
    REQUIRE_ERROR(pool_create(&(restride_device_options){.threads = 100000}, &pool), "100000 threads");
    REQUIRE_ERROR(pool_create(&(restride_device_options){.streams = 2000}, &pool), "2000 streams");
}

TEST_MAIN(TEST(every_item_runs_once_and_regions_in_order), TEST(callers_share_one_pool),
          TEST(only_devices_that_leave_their_threads_open_share_a_pool),
          TEST(runs_that_overlap_divide_the_workers_and_get_them_back),
          TEST(a_sleeping_worker_wakes_and_its_message_reaches_the_caller),
          TEST(a_large_joined_task_gets_a_region_of_its_own), TEST(joined_tasks_of_few_items_run_side_by_side),
          TEST(workers_round_as_the_caller_does), TEST(a_failure_names_its_task_and_stops_the_run),
          TEST(the_callers_affinity_is_left_alone), TEST(a_forked_child_gets_new_workers),
          TEST(streams_of_uneven_sizes_count_right_also_after_a_fork),
          TEST(streams_of_one_thread_pack_weights_together), TEST(a_streams_caller_and_worker_keep_to_its_core),
          TEST(a_lent_pool_serves_all_callers_and_no_thread_is_started),
          TEST(lent_threads_round_as_the_caller_does_and_then_as_before), TEST(siblings_count_as_one_core),
          TEST(an_absurd_number_of_threads_is_refused))
