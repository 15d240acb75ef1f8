/* The entry of the CPU plugin as a loadable module. The library has the plugin built in, and leaves this file out. */
#include "plugin_cpu/plugin.h"

const restride_plugin *restride_plugin_query(uint32_t abi_version)
{
    return abi_version == RESTRIDE_PLUGIN_ABI_VERSION ? &cpu_plugin : NULL;
}
