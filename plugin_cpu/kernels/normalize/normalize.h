#ifndef PLUGIN_CPU_KERNELS_NORMALIZE_NORMALIZE_H
#define PLUGIN_CPU_KERNELS_NORMALIZE_NORMALIZE_H

#include "plugin_cpu/kernels/kernel.h"

/* Softmax, LogSoftmax, LayerNormalization and RMSNormalization. */
offer_function offer_normalize;

#endif
