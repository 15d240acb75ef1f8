/* The steps in which the code for all Unix systems differs between them. */
#ifndef BASE_PLATFORM_UNIX_VARIANTS_H
#define BASE_PLATFORM_UNIX_VARIANTS_H

#include "base/platform/cpu_set.h"

/* Advice, for whole pages. */
void discard_pages(void *start, size_t bytes);

/* False if the system has no such thing. */
bool read_affinity(struct cpu_set *allowed);

/* Has the calling process killed when its parent ends, if the system can. */
void end_with_parent(void);

/* Whether an access control list grants anyone more than the file's mode shows. */
bool has_hidden_grants(int descriptor);

#endif
