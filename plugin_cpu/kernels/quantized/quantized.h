#ifndef PLUGIN_CPU_KERNELS_QUANTIZED_QUANTIZED_H
#define PLUGIN_CPU_KERNELS_QUANTIZED_QUANTIZED_H

#include "plugin_cpu/kernels/kernel.h"

offer_function offer_quantized;

#endif
