#ifndef RUNTIME_SHARING_BUILD_DIGEST_H
#define RUNTIME_SHARING_BUILD_DIGEST_H

#include "base/digest.h"

/* Of all the library's other object files. cmake/build_digest.cmake defines it. */
extern const struct digest build_digest;

#endif
