#include "runtime/plugins.h"

#include "base/platform/process.h"
#include "plugin_cpu/plugin.h"

#include <string.h>

static restride_status check_version(uint32_t version)
{
    if (version < RESTRIDE_OLDEST_PLUGIN_ABI_VERSION)
        return UNSUPPORTED(
            "it was built for version %u of the plugin ABI, but this Restride needs version %d; port it as "
            "\"Upgrading\" in docs/plugins.md says, and build it against this release's restride/plugin.h",
            version, RESTRIDE_OLDEST_PLUGIN_ABI_VERSION);
    if (version > RESTRIDE_PLUGIN_ABI_VERSION)
        return UNSUPPORTED("it was built for version %u of the plugin ABI, but this Restride serves none after %d",
                           version, RESTRIDE_PLUGIN_ABI_VERSION);
    return RESTRIDE_OK;
}

static restride_status check_functions(const restride_plugin *plugin)
{
    if (plugin->struct_size < offsetof(restride_plugin, pack_weights) || !plugin->name || !plugin->offer ||
        !plugin->bind)
        return INVALID_ARGUMENT("it leaves out its struct_size, its name, offer or bind");
    if (!plugin->create_device != !plugin->destroy_device || (plugin->execute && !plugin->create_device))
        return INVALID_ARGUMENT("it needs both create_device and destroy_device");
    if (!plugin->bind_copy != !plugin->copy_cost || !plugin->bind_copy != !plugin->stride_cost)
        return INVALID_ARGUMENT("it needs all of stride_cost, copy_cost and bind_copy, or none");
    if (strcmp(plugin->name, cpu_plugin.name) == 0 && (!plugin->bind_copy || !plugin->execute))
        return INVALID_ARGUMENT("its name puts it in the built-in plugin's place, so it needs bind_copy and execute");
    return RESTRIDE_OK;
}

static restride_status query_plugin(void *library, const restride_plugin **plugin)
{
    restride_plugin_query_function query;
    *(void **)&query = library_symbol(library, "restride_plugin_query");
    if (!query)
        return INVALID_ARGUMENT("it is no plugin: it does not define restride_plugin_query");
    *plugin = NULL;
    for (uint32_t version = RESTRIDE_PLUGIN_ABI_VERSION; version > 0 && !*plugin; version--)
        *plugin = query(version);
    if (!*plugin)
        return UNSUPPORTED("it serves no version of the plugin ABI up to %d, so it needs a later Restride",
                           RESTRIDE_PLUGIN_ABI_VERSION);
    TRY(check_version((*plugin)->abi_version));
    return check_functions(*plugin);
}

static restride_status load_plugin(struct settings *settings, const char *path, struct target *target)
{
    void *library;
    const restride_plugin *plugin;
    TRY(settings_open_library(settings, path, &library));
    TRY(query_plugin(library, &plugin));
    for (size_t i = 1; i < target->providers.count; i++)
        if (strcmp(target->providers.items[i].plugin.name, plugin->name) == 0)
            return INVALID_ARGUMENT("a plugin called %s is already loaded", plugin->name);
    struct provider provider = {0};
    memcpy(&provider.plugin, plugin, plugin->struct_size < sizeof *plugin ? plugin->struct_size : sizeof *plugin);
    if (strcmp(plugin->name, cpu_plugin.name) == 0)
        target->providers.items[0] = provider;
    else
        TRY_PUSH(target->providers, &settings->arena, provider);
    return RESTRIDE_OK;
}

static restride_status create_device(struct provider *provider, const restride_device_options *options,
                                     restride_device_traits *traits)
{
    *traits = (restride_device_traits){sizeof *traits};
    if (!provider->plugin.create_device)
        return RESTRIDE_OK;
    TRY(provider_status(provider, provider->plugin.create_device(options, &provider->device, traits)));
    provider->has_device = true;
    return RESTRIDE_OK;
}

static restride_status create_devices(const restride_options *options, struct target *target, struct provider *executor)
{
    restride_device_options wishes = {sizeof wishes, options->threads,     options->isa,    options->streams,
                                      options->hint, options->thread_pool, options->machine};
    restride_device_traits *traits = &target->traits;
    TRY(create_device(executor, &wishes, traits));
    if (!traits->name || !traits->isa || traits->threads < 1)
        return INVALID_ARGUMENT("the plugin %s gives its device no name, instruction set or threads",
                                executor->plugin.name);
    if (!traits->machine)
        traits->machine = executor->plugin.name;
    if (traits->streams < 1) {
        traits->streams = 1;
        traits->total_threads = traits->threads;
    }
    wishes.threads = traits->threads;
    wishes.streams = 1;
    wishes.hint = RESTRIDE_HINT_NONE;
    for (size_t i = 0; i < target->providers.count; i++)
        if (&target->providers.items[i] != executor)
            TRY(create_device(&target->providers.items[i], &wishes, &(restride_device_traits){0}));
    return RESTRIDE_OK;
}

restride_status plugins_open(struct settings *settings, struct target *target)
{
    const restride_options *options = &settings->options;
    TRY_PUSH(target->providers, &settings->arena, (struct provider){cpu_plugin});
    if (options->plugin)
        TRY_IN(load_plugin(settings, options->plugin, target), "%s", options->plugin);
    for (size_t i = 0; i < options->plugin_count; i++) {
        if (!options->plugins[i])
            return INVALID_ARGUMENT("the path of plugin %zu is NULL", i);
        TRY_IN(load_plugin(settings, options->plugins[i], target), "%s", options->plugins[i]);
    }
    struct provider *providers = target->providers.items, *executor = providers;
    for (size_t i = 0; i < target->providers.count; i++) {
        if (providers[i].plugin.bind_copy)
            target->copier = &providers[i];
        if (providers[i].plugin.execute)
            executor = &providers[i];
    }
    target->executor = executor;
    return create_devices(options, target, executor);
}

void plugins_close(struct target *target)
{
    for (size_t i = 0; i < target->providers.count; i++)
        if (target->providers.items[i].has_device)
            target->providers.items[i].plugin.destroy_device(target->providers.items[i].device);
}
