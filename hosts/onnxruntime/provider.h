/* The execution provider of one session. */
#ifndef HOSTS_ONNXRUNTIME_PROVIDER_H
#define HOSTS_ONNXRUNTIME_PROVIDER_H

#include "hosts/onnxruntime/host.h"

OrtStatus *provider_create(const OrtSessionOptions *session, const OrtLogger *logger, OrtEp **ep);
void provider_free(OrtEp *ep);

#endif
