#include "plugin_cpu/executor.h"

#include "base/sizes.h"
#include "plugin_cpu/cost.h"
#include "plugin_cpu/threads/pool.h"

#include <stdatomic.h>
#include <stdio.h>

/* In barriers: a thread is given no less than the first, and a task that gives each the second is worth its own. */
enum { LEAST_SHARE = 3, OWN_REGION_SHARE = 30 };

/* Tasks that run side by side. Their items are numbered through. */
struct region {
    restride_run run; /* of these tasks alone */
    atomic_bool has_failed;
    restride_status status;
    size_t failed_task;
    char message[1024];
};

static void record_failure(struct region *region, size_t task, restride_status status, const char *(*cause)(void))
{
    if (atomic_exchange(&region->has_failed, true))
        return;
    region->status = status;
    region->failed_task = task;
    (void)snprintf(region->message, sizeof region->message, "%s", cause ? cause() : "its kernel failed");
}

static void run_items(void *context, size_t first, size_t end, int thread)
{
    struct region *region = context;
    const restride_run *run = &region->run;
    void *scratch = run->scratch ? (char *)run->scratch + (size_t)thread * run->scratch_stride : NULL;
    size_t task_start = 0;
    for (size_t index = 0; first < end; index++) {
        const restride_task *task = &run->tasks[index].task;
        const size_t task_end = task_start + task->items;
        for (; first < end && first < task_end; first++) {
            if (run->is_cancelled && __atomic_load_n(run->is_cancelled, __ATOMIC_RELAXED))
                record_failure(region, index, CANCELLED(), status_message);
            if (atomic_load_explicit(&region->has_failed, memory_order_relaxed))
                return;
            const restride_status status =
                task->run(task->state, run->addresses + run->tasks[index].first_operand, first - task_start, scratch);
            if (status != RESTRIDE_OK)
                record_failure(region, index, status, run->tasks[index].last_error);
        }
        task_start = task_end;
    }
}

/* A task without a cost still counts for something. */
static double weight_of(const restride_task *task)
{
    return task->cost > (double)task->items ? task->cost : (double)task->items;
}

/* Contiguous shares of equal cost: a thread then meets the same part of the tensor in one layer after another. */
static void cut_shares(const restride_run *run, double cost, size_t items, int shares, uint32_t *bounds)
{
    const restride_scheduled_task *at = run->tasks, *last = at + run->task_count - 1;
    double cost_before = 0;
    size_t items_before = 0;
    bounds[0] = 0;
    for (int share = 1; share < shares; share++) {
        const double goal = cost * share / shares;
        for (; at < last && cost_before + weight_of(&at->task) <= goal; at++) {
            cost_before += weight_of(&at->task);
            items_before += at->task.items;
        }
        const double part = at->task.items ? (goal - cost_before) / weight_of(&at->task) : 0;
        bounds[share] = (uint32_t)(items_before + (size_t)((part < 1 ? part : 1) * (double)at->task.items + 0.5));
    }
    bounds[shares] = (uint32_t)items;
}

static void run_region(const restride_device *device, int threads, struct crew *crew, struct region *region)
{
    double cost = 0;
    size_t items = 0;
    for (size_t i = 0; i < region->run.task_count; i++) {
        cost += weight_of(&region->run.tasks[i].task);
        items += region->run.tasks[i].task.items;
    }
    int shares = (int)min_i64(threads, (int64_t)items);
    if (cost < shares * cost_of(device, BARRIERS, LEAST_SHARE))
        shares = (int)(cost / cost_of(device, BARRIERS, LEAST_SHARE));
    if (shares > 1)
        shares = (int)min_i64(shares, pool_muster(device->pool, region->run.stream, crew));
    if (shares < 2 || items > UINT32_MAX) {
        run_items(region, 0, items, 0);
        return;
    }
    uint32_t bounds[MAX_THREADS + 1];
    cut_shares(&region->run, cost, items, shares, bounds);
    pool_run(device->pool, region->run.stream, crew, &(struct job){run_items, region, bounds, shares});
}

/* Joining saves one barrier, but gives a thread other parts of a large tensor than those that it has in its cache. */
static bool runs_alone(const restride_device *device, int threads, const restride_task *task)
{
    return task->cost >= cost_of(device, BARRIERS, OWN_REGION_SHARE * threads) && task->items >= 4 * (size_t)threads;
}

static bool joins_previous(const restride_device *device, int threads, const restride_scheduled_task *task)
{
    return task->joins_previous && !runs_alone(device, threads, &task->task) &&
           !runs_alone(device, threads, &task[-1].task);
}

restride_status execute_run(restride_device *device, const restride_run *run, size_t *failed_task)
{
    const int threads = pool_threads(device->pool, run->stream);
    struct region region;
    region.run = *run;
    atomic_init(&region.has_failed, false);
    struct crew crew = {0};
    size_t first = 0;
    for (size_t end = 0; end < run->task_count && !atomic_load_explicit(&region.has_failed, memory_order_relaxed);) {
        first = end++;
        while (end < run->task_count && joins_previous(device, threads, &run->tasks[end]))
            end++;
        region.run.tasks = run->tasks + first;
        region.run.task_count = end - first;
        run_region(device, threads, &crew, &region);
    }
    pool_dismiss(device->pool, run->stream, &crew);
    if (!atomic_load_explicit(&region.has_failed, memory_order_relaxed))
        return RESTRIDE_OK;
    if (failed_task)
        *failed_task = first + region.failed_task;
    return FAIL(region.status, "%s", region.message);
}
