/* Lets Restride work on a session's intra-op threads, which ONNX Runtime lends only to a running kernel. */
#ifndef HOSTS_ONNXRUNTIME_THREADS_H
#define HOSTS_ONNXRUNTIME_THREADS_H

#include "hosts/onnxruntime/host.h"

/* It uses at most so many of them; 0 stands for the number of CPUs that the process may use. Outside
 * run_on_borrowed_threads, the calling thread works alone. */
restride_thread_pool borrowed_thread_pool(int32_t threads);

struct borrowing {
    const OrtKernelContext *context;
    size_t threads;
    size_t loops; /* how many parallel loops to expect; afterwards, how many there were */
};

/* Calls `task` once, on any thread. */
OrtStatus *run_on_borrowed_threads(struct borrowing *borrowing, OrtStatus *(*task)(void *argument), void *argument);

#endif
