#include "hosts/onnxruntime/threads.h"

#include <sched.h>
#include <unistd.h>

static _Thread_local const OrtKernelContext *running_kernel;

void borrow_threads_of(const OrtKernelContext *context)
{
    running_kernel = context;
}

static void parallel_for(void *unused, size_t count, void (*work)(void *argument, size_t index), void *argument)
{
    (void)unused;
    const OrtKernelContext *context = running_kernel;
    /* ONNX Runtime's loops do not nest. */
    running_kernel = NULL;
    if (!context || !succeeded(ort->KernelContext_ParallelFor(context, work, count, 0, argument)))
        for (size_t i = 0; i < count; i++)
            work(argument, i);
    running_kernel = context;
}

static int32_t usable_cpus(void)
{
    cpu_set_t set;
    const long count = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (int32_t)count : 1;
}

restride_thread_pool borrowed_thread_pool(int32_t threads)
{
    return (restride_thread_pool){sizeof(restride_thread_pool), NULL, threads ? threads : usable_cpus(), parallel_for};
}
