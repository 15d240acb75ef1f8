#include "plugin_cpu/plugin.h"

#include "plugin_cpu/executor.h"
#include "plugin_cpu/families.h"
#include "plugin_cpu/kernels/copy/copy.h"
#include "plugin_cpu/threads/pool.h"

static restride_status bind_candidate(restride_device *device, const restride_candidate *candidate,
                                      const restride_desc *operands, const restride_binder *binder)
{
    const struct kernel *kernel = candidate->recipe;
    return kernel->bind(device, candidate, operands, binder);
}

static restride_status enter_stream(restride_device *device, int32_t stream)
{
    pool_enter_stream(device->pool, stream);
    return RESTRIDE_OK;
}

const restride_plugin cpu_plugin = {
    .abi_version = RESTRIDE_PLUGIN_ABI_VERSION,
    .name = "cpu",
    .last_error = status_message,
    .create_device = device_create,
    .destroy_device = device_destroy,
    .offer = offer_from_families,
    .bind = bind_candidate,
    .stride_cost = stride_cost,
    .copy_cost = copy_cost,
    .bind_copy = bind_copy,
    .execute = execute_run,
    .enter_stream = enter_stream,
};
