/* Finds a plan, gives it memory and runs it: stretches of tasks go to the plugin, and reference and custom steps run
 * here between them. */
#include "base/platform/process.h"
#include "runtime/request.h"

#include "base/memory.h"
#include "base/sizes.h"
#include "ir/run/interpreter.h"
#include "runtime/host_step.h"
#include "runtime/item_times.h"

restride_status find_plan(restride_request *request, struct plan_cache *cache, const struct tensor *inputs,
                          struct cached_plan **held, bool *is_new)
{
    *is_new = false;
    const size_t key_bytes = planner_key(cache->planner, inputs, request->key.data, request->key.bytes);
    if (key_bytes > request->key.bytes) {
        TRY(reserve(&request->key, key_bytes));
        planner_key(cache->planner, inputs, request->key.data, key_bytes);
    }
    if (*held && lru_has_key(&(*held)->entry, request->key.data, key_bytes))
        return RESTRIDE_OK;
    cached_plan_release(*held);
    *held = NULL;
    *is_new = true;
    return plan_cache_acquire(cache, inputs, request->key.data, key_bytes, held);
}

char *address_in_plan(const restride_request *request, const struct plan *plan, const struct plan_buffers *buffers,
                      size_t buffer_index, int64_t offset)
{
    const struct plan_buffer *buffer = &plan->buffers.items[buffer_index];
    char *base = (char *)buffer->data;
    if (buffer->kind == BUFFER_ARENA)
        base = (char *)request->arena.data + buffer->offset;
    else if (buffer->kind == BUFFER_INPUT)
        base = buffers->inputs[buffer->index].data;
    else if (buffer->kind == BUFFER_OUTPUT)
        base = buffers->outputs[buffer->index];
    return base ? base + offset : request->arena.data;
}

static size_t scratch_stride(const struct plan *plan)
{
    return (size_t)round_up((int64_t)plan->thread_scratch_bytes, CACHE_LINE_BYTES);
}

size_t arena_need(const restride_request *request, const struct plan *plan)
{
    return plan->arena_bytes + scratch_stride(plan) * (size_t)request->model->target.traits.threads;
}

restride_status place_plan(restride_request *request, const struct plan *plan, const struct plan_buffers *buffers)
{
    request->scratch_stride = scratch_stride(plan);
    TRY(reserve(&request->arena, arena_need(request, plan)));
    request->scratch = (char *)request->arena.data + plan->arena_bytes;
    TRY(reserve(&request->addresses, plan->addresses.count * sizeof(void *)));
    void **addresses = request->addresses.data;
    for (size_t i = 0; i < plan->addresses.count; i++)
        addresses[i] =
            address_in_plan(request, plan, buffers, plan->addresses.items[i].buffer, plan->addresses.items[i].offset);
    return RESTRIDE_OK;
}

static restride_status blame(const struct plan_step *step, restride_status status)
{
    return step->node_count ? node_context(step->nodes[0], status) : WITH_CONTEXT(status, "Reorder \"%s\"", step->name);
}

static restride_status run_tasks(const restride_request *request, const struct plan *plan, size_t first, size_t end)
{
    if (first == end)
        return RESTRIDE_OK;
    const struct provider *executor = request->model->target.executor;
    const restride_run run = {sizeof run,       plan->tasks.items + first, end - first,     request->addresses.data,
                              request->scratch, request->scratch_stride,   request->stream, &request->is_cancelled};
    size_t failed = 0;
    const restride_status status = provider_status(executor, executor->plugin.execute(executor->device, &run, &failed));
    if (status == RESTRIDE_OK)
        return status;
    const struct plan_step *step = plan->steps.items;
    while (step->first_task + step->task_count <= first + failed)
        step++;
    return blame(step, status);
}

static restride_status run_on_host(const restride_request *request, const struct plan_step *step)
{
    TRY(check_cancelled(&request->is_cancelled));
    return blame(step, host_step_run(step, (void *const *)request->addresses.data + step->first_address,
                                     request->scratch, &request->is_cancelled));
}

static restride_status run_profiled(restride_request *request, const struct plan *plan)
{
    for (size_t s = 0; s < plan->steps.count; s++) {
        const struct plan_step *step = &plan->steps.items[s];
        if (!step->executed)
            continue;
        const double start = monotonic_seconds();
        TRY(step->host_state         ? run_on_host(request, step)
            : request->item_observer ? time_items_of_step(request, plan, step)
                                     : run_tasks(request, plan, step->first_task, step->first_task + step->task_count));
        if (request->is_profiling)
            TRY(profile_add(&request->profile, profile_key_of(step), monotonic_seconds() - start));
    }
    return RESTRIDE_OK;
}

restride_status execute_plan(restride_request *request, const struct plan *plan)
{
    TRY(check_cancelled(&request->is_cancelled));
    if (request->is_profiling || request->item_observer)
        return run_profiled(request, plan);
    size_t done = 0;
    for (size_t s = 0; s < plan->steps.count; s++) {
        const struct plan_step *step = &plan->steps.items[s];
        if (!step->host_state)
            continue;
        TRY(run_tasks(request, plan, done, step->first_task));
        done = step->first_task;
        TRY(run_on_host(request, step));
    }
    return run_tasks(request, plan, done, plan->tasks.count);
}
