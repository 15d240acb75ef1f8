#ifndef BASE_PAGES_H
#define BASE_PAGES_H

#include "restride/types.h"

/* memory_free, and the block's pages leave the process at once. The C library alone keeps blocks of up to 32 MiB. */
void memory_return_to_system(void *memory);

#endif
