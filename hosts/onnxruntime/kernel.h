/* A compiled group, which ONNX Runtime runs as one node. */
#ifndef HOSTS_ONNXRUNTIME_KERNEL_H
#define HOSTS_ONNXRUNTIME_KERNEL_H

#include "hosts/onnxruntime/settings.h"
#include "hosts/onnxruntime/view.h"

/* The view is of the group alone. Free the kernel also after a failure. */
OrtStatus *kernel_create(struct view *view, const OrtNode *fused, const struct settings *settings,
                         OrtNodeComputeInfo **info);
void kernel_free(OrtNodeComputeInfo *info);

#endif
