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
    const OrtLogger *logger;
};

OrtStatus *settings_read(const OrtSessionOptions *session, const OrtLogger *logger, struct settings *settings);

#endif
