#ifndef PLUGIN_CPU_FAMILIES_H
#define PLUGIN_CPU_FAMILIES_H

#include "plugin_cpu/kernels/kernel.h"

/* Shows the node to every family of kernels. */
offer_function offer_from_families;

#endif
