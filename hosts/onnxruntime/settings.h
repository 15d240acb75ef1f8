/* The provider's options. */
#ifndef HOSTS_ONNXRUNTIME_SETTINGS_H
#define HOSTS_ONNXRUNTIME_SETTINGS_H

#include "hosts/onnxruntime/host.h"

#include <limits.h>

/* `options` points into the struct, which therefore stays where it is. */
struct settings {
    restride_options options;
    restride_thread_pool borrowed_threads;
    char isa[32], machine[PATH_MAX], cache_dir[PATH_MAX];
    char float32_nodes[8192]; /* with commas between them; ONNX Runtime allows no longer value */
    const OrtLogger *logger;
};

OrtStatus *settings_read(const OrtSessionOptions *session, const OrtLogger *logger, struct settings *settings);

bool keeps_float32(const struct settings *settings, const char *node);

#endif
