/* What a model is planned for: the plugins that provide kernels, and those among them that copy and execute. */
#ifndef PASSES_PLAN_TARGET_H
#define PASSES_PLAN_TARGET_H

#include "passes/plan/derived_constants.h"
#include "restride/plugin.h"

struct provider {
    restride_plugin plugin;
    restride_device *device;
    bool has_device;
};

struct target {
    LIST(struct provider) providers; /* the CPU's first */
    const struct provider *copier, *executor;
    restride_device_traits traits; /* the executor's */
    struct derived_store *derived;
};

/* A message of the plugin becomes ours. */
static inline restride_status provider_status(const struct provider *provider, restride_status status)
{
    if (status == RESTRIDE_OK)
        return status;
    return provider->plugin.last_error ? FAIL(status, "%s", provider->plugin.last_error())
                                       : FAIL(status, "the plugin %s failed", provider->plugin.name);
}

/* A copy that rounds is the CPU plugin's. */
static inline const struct provider *target_copier(const struct target *target, const restride_desc *from,
                                                   const restride_desc *to)
{
    return from->type == to->type ? target->copier : target->providers.items;
}

static inline double target_copy_cost(const struct target *target, const restride_desc *from, const restride_desc *to)
{
    const struct provider *copier = target_copier(target, from, to);
    return copier->plugin.copy_cost(copier->device, from, to);
}

#endif
