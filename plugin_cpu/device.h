#ifndef PLUGIN_CPU_DEVICE_H
#define PLUGIN_CPU_DEVICE_H

#include "plugin_cpu/candidate.h"
#include "plugin_cpu/isa.h"
#include "plugin_cpu/machine.h"

struct restride_device {
    enum isa isa;
    int threads;
    struct machine machine;
    char name[96];
    struct thread_pool *pool;
};

restride_status device_create(const restride_device_options *options, restride_device **created,
                              restride_device_traits *traits);
void device_destroy(restride_device *device);

/* Runs one task on the device's threads, as packing weights does while binding. The scratch is allocated for the call.
 */
restride_status device_run_task(restride_device *device, const restride_task *task, void *const *operands);

#endif
