#include "base/platform/heap.h"

#include "base/platform/unix/variants.h"

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

void *heap_zeroed(size_t bytes)
{
    return calloc(1, bytes);
}

void *heap_aligned(size_t bytes, size_t alignment)
{
    void *block = NULL;
    return posix_memalign(&block, alignment, bytes) == 0 ? block : NULL;
}

void *heap_resize(void *block, size_t bytes)
{
    return realloc(block, bytes);
}

void heap_free(void *block)
{
    free(block);
}

void heap_discard_pages(void *block)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = heap_block_bytes(block);
    const size_t lead = -(uintptr_t)block & (page - 1);
    if (bytes >= lead + page)
        discard_pages((char *)block + lead, (bytes - lead) / page * page);
}
