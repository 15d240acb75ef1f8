/* Pad, for elements of whole bytes. */
#ifndef PLUGIN_CPU_KERNELS_PAD_PAD_H
#define PLUGIN_CPU_KERNELS_PAD_PAD_H

#include "plugin_cpu/kernels/kernel.h"

offer_function offer_pad;

#endif
