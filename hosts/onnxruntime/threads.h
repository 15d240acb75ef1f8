/* Lets Restride work on a session's intra-op threads. */
#ifndef HOSTS_ONNXRUNTIME_THREADS_H
#define HOSTS_ONNXRUNTIME_THREADS_H

#include "hosts/onnxruntime/host.h"

/* It uses at most so many of them; 0 stands for the number of CPUs that the process may use. */
restride_thread_pool borrowed_thread_pool(int32_t threads);

/* ONNX Runtime lends its threads only to a running kernel. With NULL, the calling thread works alone again. */
void borrow_threads_of(const OrtKernelContext *context);

#endif
