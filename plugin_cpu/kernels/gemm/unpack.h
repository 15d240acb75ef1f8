/* Reads a constant's elements back from its panels, so that the host need not hold both. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_UNPACK_H
#define PLUGIN_CPU_KERNELS_GEMM_UNPACK_H

#include "plugin_cpu/kernels/gemm/weights.h"

/* Packs the matrix, which must name its micro-kernel, and offers the panels in the constant's place. */
restride_status replace_with_panels(restride_device *device, const restride_binder *binder,
                                    const struct weight_matrix *matrix);

#endif
