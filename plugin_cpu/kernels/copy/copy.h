/* The plugin's functions of the same names: see restride/plugin.h. */
#ifndef PLUGIN_CPU_KERNELS_COPY_COPY_H
#define PLUGIN_CPU_KERNELS_COPY_COPY_H

#include "plugin_cpu/kernels/kernel.h"

double stride_cost(restride_device *device, const restride_desc *desc);
double copy_cost(restride_device *device, const restride_desc *from, const restride_desc *to);
restride_status bind_copy(restride_device *device, size_t pair_count, const restride_desc *pairs,
                          const restride_binder *binder);

/* Those two, where the types differ. */
double rounding_copy_cost(const restride_device *device, const restride_desc *from);
restride_status bind_rounding_copy(const restride_device *device, const restride_desc *from,
                                   const restride_binder *binder);

#endif
