/* Packs a node's weights before any shape is known, in the form that its kernels usually read. A kernel that wants
 * another form makes it from this one, so a wrong guess costs memory and nothing else. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_USUAL_FORMS_H
#define PLUGIN_CPU_KERNELS_GEMM_USUAL_FORMS_H

#include "plugin_cpu/kernels/kernel.h"

restride_status pack_usual_forms(restride_device *device, const restride_node *node, const restride_binder *binder);

#endif
