#include "plugin_cpu/device.h"

#include "base/memory.h"
#include "base/sizes.h"
#include "plugin_cpu/cost.h"
#include "plugin_cpu/executor.h"
#include "plugin_cpu/kernels/gemm/self_test.h"
#include "plugin_cpu/threads/pool.h"
#include "plugin_cpu/threads/topology.h"

#include <string.h>

restride_status device_create(const restride_device_options *options, restride_device **created,
                              restride_device_traits *traits)
{
    static const restride_device_options defaults = {sizeof defaults};
    if (!options)
        options = &defaults;
    const struct topology *topology = machine_topology();
    restride_device settings = {0};
    _Static_assert(sizeof settings.name == sizeof topology->name, "the name is copied whole");
    memcpy(settings.name, topology->name, sizeof settings.name);
    TRY(isa_choose(options->isa, &settings.isa));
    if (microkernel_for(settings.isa, GEMM_INT8)->multiply_adds == TILE_MULTIPLIES)
        TRY(test_microkernel_once(settings.isa, GEMM_INT8));
    TRY(machine_load(options->machine, &settings.machine));
    TRY(pool_create(options, &settings.pool));
    const struct pool_size size = pool_size(settings.pool);
    settings.threads = size.largest_stream;

    restride_device *device = memory_zeroed(1, sizeof *device);
    if (!device) {
        pool_release(settings.pool);
        return OUT_OF_MEMORY();
    }
    *device = settings;
    *traits = (restride_device_traits){sizeof *traits,
                                       device->name,
                                       isa_name(device->isa),
                                       device->threads,
                                       cost_of(device, BARRIERS, 1),
                                       size.streams,
                                       size.threads,
                                       device->machine.name,
                                       isa_multiplies_bfloat16(device->isa),
                                       flops_cost(device, 1),
                                       cost_of(device, L2_BYTES, 1),
                                       cost_of(device, L3_BYTES, 1),
                                       cost_of(device, MEMORY_BYTES, 1),
                                       device->machine.l2_bytes,
                                       device->machine.l3_bytes};
    *created = device;
    return RESTRIDE_OK;
}

void device_destroy(restride_device *device)
{
    if (device)
        pool_release(device->pool);
    memory_free(device);
}

restride_status device_run_task(restride_device *device, const restride_task *task, void *const *operands)
{
    static void *const no_operands[1];
    const restride_scheduled_task scheduled = {.task = *task, .last_error = status_message};
    restride_run run = {.struct_size = sizeof run,
                        .tasks = &scheduled,
                        .task_count = 1,
                        .addresses = operands ? operands : no_operands,
                        .stream = ALL_STREAMS};
    if (task->scratch_bytes) {
        size_t bytes;
        run.scratch_stride = (size_t)round_up((int64_t)task->scratch_bytes, CACHE_LINE_BYTES);
        if (!checked_mul(run.scratch_stride, (size_t)pool_threads(device->pool, ALL_STREAMS), &bytes))
            return OUT_OF_MEMORY();
        TRY_ALLOC(run.scratch = memory_aligned(bytes));
    }
    const restride_status status = execute_run(device, &run, NULL);
    memory_free(run.scratch);
    return status;
}
