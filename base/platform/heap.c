#include "base/platform/heap.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *heap_aligned(size_t bytes, size_t alignment)
{
    void *block = NULL;
    return posix_memalign(&block, alignment, bytes) == 0 ? block : NULL;
}

size_t heap_block_bytes(void *block)
{
    return block ? malloc_usable_size(block) : 0;
}

void heap_use_huge_pages(void *block, size_t bytes)
{
    (void)madvise(block, bytes, MADV_HUGEPAGE);
}

void heap_discard_pages(void *block)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = heap_block_bytes(block);
    const size_t lead = -(uintptr_t)block & (page - 1);
    if (bytes >= lead + page)
        (void)madvise((char *)block + lead, (bytes - lead) / page * page, MADV_DONTNEED);
}
