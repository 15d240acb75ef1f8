#include "plugin_cpu/executor.h"
#include "plugin_cpu/threads/pool.h"
#include "plugin_cpu/threads/topology.h"
#include "tests/support/suite.h"
#include "tests/support/temp_folder.h"

#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ITEMS = 97, TASKS = 6, THREADS = 4, SCRATCH = 64 };

static restride_device *device_with(int threads)
{
    restride_device *device;
    restride_device_traits traits;
    REQUIRE_OK(device_create(&(restride_device_options){.threads = threads}, &device, &traits));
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
static bool regions_count_right(restride_device *device)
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
        execute_run(device, &(restride_run){tasks, TASKS, addresses, scratch, SCRATCH}, NULL) == RESTRIDE_OK;
    for (int i = 0; i < TASKS * ITEMS; i++)
        is_right &= counts[i / ITEMS + 2][i % ITEMS] == i / ITEMS / 2 + 1;
    return is_right;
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

static void callers_share_one_pool(void)
{
    restride_device *device = device_with(2);
    pthread_t callers[3];
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        REQUIRE(pthread_create(&callers[i], NULL, count_often, device) == 0);
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        void *result;
        REQUIRE(pthread_join(callers[i], &result) == 0 && result);
    }
    device_destroy(device);
}

/* Two items that wait for each other, and so need two threads. */
struct meeting {
    pthread_t caller;
    pthread_barrier_t barrier;
    float worker_sum;
    restride_status worker_status;
};

static restride_status meet(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)state, (void)item, (void)scratch;
    struct meeting *meeting = operands[0];
    pthread_barrier_wait(&meeting->barrier);
    if (pthread_equal(pthread_self(), meeting->caller))
        return RESTRIDE_OK;
    const volatile float tiny = 1e-20F;
    meeting->worker_sum = 1 + tiny;
    return FAIL(meeting->worker_status, "said by the worker");
}

static restride_status hold_meeting(restride_device *device, struct meeting *meeting)
{
    meeting->caller = pthread_self();
    pthread_barrier_init(&meeting->barrier, NULL, 2);
    const restride_status status =
        device_run_task(device, &(restride_task){meet, NULL, 2, 0, 1e6}, (void *[]){meeting});
    pthread_barrier_destroy(&meeting->barrier);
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
        REQUIRE_OK(execute_run(device, &(restride_run){tasks, 2, (void *[]){&relay}}, NULL));
        REQUIRE(relay.first_done == relay.first_items && relay.early_starts == 0);
    }
    device_destroy(device);
}

/* However long they take, tasks of one item each have nothing to share out, and so they meet. */
static void joined_tasks_of_few_items_run_side_by_side(void)
{
    restride_device *device = device_with(2);
    struct meeting meeting = {.caller = pthread_self()};
    pthread_barrier_init(&meeting.barrier, NULL, 2);
    const restride_scheduled_task tasks[] = {{{meet, NULL, 1, 0, 1e6}}, {{meet, NULL, 1, 0, 1e6}, 0, true}};
    REQUIRE_OK(execute_run(device, &(restride_run){tasks, 2, (void *[]){&meeting}}, NULL));
    REQUIRE(meeting.worker_sum == 1);
    pthread_barrier_destroy(&meeting.barrier);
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
                                             {{fail_if_asked, "fail", 9, 0, 1e5}, 0, true},
                                             {{fail_if_asked, NULL, 9, 0, 1e5}, 1}};
    size_t failed = 0;
    REQUIRE_ERROR(execute_run(device, &(restride_run){tasks, 4, (void *[]){&ran[0], &ran[1]}}, &failed), "item 5");
    REQUIRE(failed == 2 && ran[1] == 0);
    device_destroy(device);
}

static void the_callers_affinity_is_left_alone(void)
{
    cpu_set_t before, after;
    REQUIRE(sched_getaffinity(0, sizeof before, &before) == 0);
    restride_device *device = device_with(0);
    REQUIRE(device->threads <= CPU_COUNT(&before) && device->l1_bytes && device->l2_bytes && device->name[0]);
    if (device->threads > 1)
        REQUIRE_OK(hold_meeting(device, &(struct meeting){0}));
    REQUIRE(sched_getaffinity(0, sizeof after, &after) == 0 && CPU_EQUAL(&before, &after));
    device_destroy(device);
}

static void a_forked_child_gets_new_workers(void)
{
    restride_device *used = device_with(2), *unused = device_with(2);
    REQUIRE(regions_count_right(used));
    usleep(5000);
    const pid_t child = fork();
    if (child == 0) {
        device_destroy(unused);
        /* ThreadSanitizer ends a child that starts threads, and qemu-user fails an assertion of its own. */
#if !defined(__SANITIZE_THREAD__) && !defined(TESTS_ARE_EMULATED)
        if (hold_meeting(used, &(struct meeting){0}) != RESTRIDE_OK || !regions_count_right(used))
            _exit(1);
#endif
        device_destroy(used);
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    REQUIRE(regions_count_right(used));
    device_destroy(used);
    device_destroy(unused);
}

static void siblings_count_as_one_core(void)
{
    static struct topology topology;
    static struct core_list cores;
    for (int cpu = 0; cpu < 8; cpu++)
        topology.core_of_cpu[cpu] = (int16_t)(cpu % 4);
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    CPU_SET(1, &allowed);
    CPU_SET(5, &allowed);
    CPU_SET(7, &allowed);
    list_cores(&topology, &allowed, &cores);
    REQUIRE(cores.count == 2);
    REQUIRE(memcmp(cores.index_of_cpu, (int16_t[]){-1, 0, -1, -1, -1, 0, -1, 1}, 8 * sizeof(int16_t)) == 0);
}

static void write_text(const char *path, const char *text)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char folder[128];
        (void)snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        (void)mkdir(temp_path(folder), 0700);
    }
    temp_file(path, text, strlen(text));
}

static void the_tightest_cgroup_quota_counts(void)
{
    REQUIRE(cgroup_cpu_quota(temp_path("none")) == 0);
    write_text("v2/proc/self/cgroup", "0::/pod/box\n");
    write_text("v2/sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
    REQUIRE(cgroup_cpu_quota(temp_path("v2")) == 0);
    write_text("v2/sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
    write_text("v2/sys/fs/cgroup/cpu.max", "800000 100000\n");
    REQUIRE(cgroup_cpu_quota(temp_path("v2")) == 3);

    write_text("v1/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/hidden/box\n0::/\n");
    write_text("v1/sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
    write_text("v1/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    REQUIRE(cgroup_cpu_quota(temp_path("v1")) == 0);
    write_text("v1/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
    REQUIRE(cgroup_cpu_quota(temp_path("v1")) == 4);
}

static void an_absurd_number_of_threads_is_refused(void)
{
    struct thread_pool *pool;
    REQUIRE_ERROR(pool_create(-1, &pool), "-1 threads");
    REQUIRE_ERROR(pool_create(100000, &pool), "100000 threads");
}

TEST_MAIN(TEST(every_item_runs_once_and_regions_in_order), TEST(callers_share_one_pool),
          TEST(a_sleeping_worker_wakes_and_its_message_reaches_the_caller),
          TEST(a_large_joined_task_gets_a_region_of_its_own), TEST(joined_tasks_of_few_items_run_side_by_side),
          TEST(workers_round_as_the_caller_does), TEST(a_failure_names_its_task_and_stops_the_run),
          TEST(the_callers_affinity_is_left_alone), TEST(a_forked_child_gets_new_workers),
          TEST(siblings_count_as_one_core), TEST(the_tightest_cgroup_quota_counts),
          TEST(an_absurd_number_of_threads_is_refused))
