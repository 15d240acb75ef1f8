#ifndef PLUGIN_CPU_KERNELS_GENERATE_GENERATE_H
#define PLUGIN_CPU_KERNELS_GENERATE_GENERATE_H

#include "plugin_cpu/kernels/kernel.h"

offer_function offer_tile, offer_range;

#endif
