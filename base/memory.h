/* Every allocation of the library goes through here. Each function returns NULL when memory or the budget runs out. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include "restride/types.h"

enum { CACHE_LINE_BYTES = 64 };

void *memory_zeroed(size_t count, size_t size);
void *memory_resize(void *memory, size_t count, size_t size);

/* Not zeroed, and aligned to a cache line. Large blocks ask for huge pages. */
void *memory_aligned(size_t bytes);

void memory_free(void *memory);

#endif
