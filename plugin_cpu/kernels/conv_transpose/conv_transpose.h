#ifndef PLUGIN_CPU_KERNELS_CONV_TRANSPOSE_CONV_TRANSPOSE_H
#define PLUGIN_CPU_KERNELS_CONV_TRANSPOSE_CONV_TRANSPOSE_H

#include "plugin_cpu/kernels/kernel.h"

offer_function offer_conv_transpose, offer_overlap_add;

#endif
