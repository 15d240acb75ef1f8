#include "runtime/item_times.h"

#include "base/memory.h"
#include "base/platform/process.h"

#include <math.h>

/* Reading this clock takes as long as a short item. */
static double clock_overhead(void)
{
    double least = INFINITY;
    for (int trial = 0; trial < 8; trial++) {
        const double start = thread_seconds();
        least = fmin(least, thread_seconds() - start);
    }
    return least;
}

static restride_status time_task(const restride_request *request, const restride_scheduled_task *scheduled,
                                 double *seconds)
{
    const restride_task *task = &scheduled->task;
    void *const *operands = (void *const *)request->addresses.data + scheduled->first_operand;
    const double overhead = clock_overhead();
    double start = thread_seconds();
    for (size_t item = 0; item < task->items; item++) {
        const restride_status status = task->run(task->state, operands, item, request->scratch);
        if (status != RESTRIDE_OK)
            return FAIL(status, "%s", scheduled->last_error ? scheduled->last_error() : "a work item failed");
        const double end = thread_seconds();
        seconds[item] = fmax(0, end - start - overhead);
        start = end;
    }
    return RESTRIDE_OK;
}

restride_status time_items_of_step(const restride_request *request, const struct plan *plan,
                                   const struct plan_step *step)
{
    for (size_t index = 0; index < step->task_count; index++) {
        const restride_scheduled_task *scheduled = &plan->tasks.items[step->first_task + index];
        double *seconds;
        TRY_ALLOC(seconds = memory_zeroed(scheduled->task.items + 1, sizeof *seconds));
        const restride_status status = time_task(request, scheduled, seconds);
        if (status == RESTRIDE_OK)
            request->item_observer(request->item_observer_context,
                                   &(restride_item_times){step->name, step->kernel, 1e-9 * step->cost, index,
                                                          scheduled->joins_previous, scheduled->task.items, seconds});
        memory_free(seconds);
        TRY(status);
    }
    return RESTRIDE_OK;
}

void restride_request_time_items(restride_request *request, restride_item_observer observer, void *context)
{
    request->item_observer = observer;
    request->item_observer_context = context;
}
