#ifndef PLUGIN_CPU_PLUGIN_H
#define PLUGIN_CPU_PLUGIN_H

#include "restride/plugin.h"

extern const restride_plugin cpu_plugin;

#endif
