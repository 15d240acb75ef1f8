/* Some units have only ever been emulated in the tests. Before one is relied on, it must give the portable kernel's
 * results on a product with every kind of tail. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_SELF_TEST_H
#define PLUGIN_CPU_KERNELS_GEMM_SELF_TEST_H

#include "plugin_cpu/kernels/gemm/microkernel.h"

/* For GEMM_INT8 or GEMM_ROUNDED. Fails with RESTRIDE_UNSUPPORTED if the results differ. */
restride_status test_microkernel(const struct microkernel *kernel);

/* The same, once in a process. */
restride_status test_microkernel_once(enum isa isa, enum gemm_type type);

#endif
