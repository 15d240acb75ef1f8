#include "ir/base/memory.h"

#include "ir/base/sizes.h"

#include <stdlib.h>
#include <sys/mman.h>

static const size_t huge_page_bytes = (size_t)2 << 20;

void *memory_zeroed(size_t count, size_t size)
{
    return count && size ? calloc(count, size) : calloc(1, 1);
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    size_t bytes;
    return checked_mul(count, size, &bytes) ? realloc(memory, bytes ? bytes : 1) : NULL;
}

void *memory_aligned(size_t bytes)
{
    const bool huge = bytes >= huge_page_bytes;
    void *memory = NULL;
    if (posix_memalign(&memory, huge ? huge_page_bytes : CACHE_LINE_BYTES, bytes ? bytes : 1) != 0)
        return NULL;
#ifdef MADV_HUGEPAGE
    if (huge)
        (void)madvise(memory, bytes - bytes % huge_page_bytes, MADV_HUGEPAGE);
#endif
    return memory;
}

void memory_free(void *memory)
{
    free(memory);
}
