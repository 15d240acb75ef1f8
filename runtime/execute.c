/* Runs a plan: stretches of tasks go to the plugin, and reference and custom steps run here between them. */
#include "runtime/request.h"

#include "passes/plan/host_step.h"

#include <string.h>
#include <time.h>

static restride_status blame(const struct plan_step *step, restride_status status)
{
    return step->node_count ? node_context(step->nodes[0], status) : WITH_CONTEXT(status, "Reorder \"%s\"", step->name);
}

static restride_status run_tasks(const restride_request *request, size_t first, size_t end)
{
    if (first == end)
        return RESTRIDE_OK;
    const struct plan *plan = request->plan->plan;
    const struct target *target = &request->model->target;
    const restride_run run = {plan->tasks.items + first, end - first, request->addresses.data, request->scratch,
                              request->scratch_stride};
    size_t failed = 0;
    const restride_status status = target_status(target, target->plugin->execute(target->device, &run, &failed));
    if (status == RESTRIDE_OK)
        return status;
    const struct plan_step *step = plan->steps.items;
    while (step->first_task + step->task_count <= first + failed)
        step++;
    return blame(step, status);
}

static restride_status run_on_host(const restride_request *request, const struct plan_step *step)
{
    return blame(step,
                 host_step_run(step, (void *const *)request->addresses.data + step->first_address, request->scratch));
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static restride_status run_profiled(restride_request *request)
{
    const struct plan *plan = request->plan->plan;
    double *seconds = request->step_seconds.data;
    if (request->profiled_runs++ == 0)
        memset(seconds, 0, plan->steps.count * sizeof *seconds);
    for (size_t s = 0; s < plan->steps.count; s++) {
        const struct plan_step *step = &plan->steps.items[s];
        if (!step->executed)
            continue;
        const double start = seconds_now();
        TRY(step->host_state ? run_on_host(request, step)
                             : run_tasks(request, step->first_task, step->first_task + step->task_count));
        seconds[s] += seconds_now() - start;
    }
    return RESTRIDE_OK;
}

restride_status request_execute(restride_request *request)
{
    if (request->is_profiling)
        return run_profiled(request);
    const struct plan *plan = request->plan->plan;
    size_t done = 0;
    for (size_t s = 0; s < plan->steps.count; s++) {
        const struct plan_step *step = &plan->steps.items[s];
        if (!step->host_state)
            continue;
        TRY(run_tasks(request, done, step->first_task));
        done = step->first_task;
        TRY(run_on_host(request, step));
    }
    return run_tasks(request, done, plan->tasks.count);
}
