#include "base/platform/heap.h"

#include "base/platform/windows/win32.h"

enum { PAGE_BYTES = 4096 };

/* It lies before each block, and keeps malloc's alignment. */
struct header {
    size_t lead; /* from the start of what malloc gave */
    size_t bytes;
};

static struct header *header_of(void *block)
{
    return (struct header *)block - 1;
}

static void *place_block(char *start, size_t bytes, size_t alignment)
{
    if (!start)
        return NULL;
    const size_t lead = sizeof(struct header) + (-(uintptr_t)(start + sizeof(struct header)) & (alignment - 1));
    *header_of(start + lead) = (struct header){lead, bytes};
    return start + lead;
}

void *heap_zeroed(size_t bytes)
{
    return place_block(calloc(1, sizeof(struct header) + bytes), bytes, 1);
}

/* More than a page would serve only huge pages, which take a privilege here. */
void *heap_aligned(size_t bytes, size_t alignment)
{
    alignment = alignment < PAGE_BYTES ? alignment : PAGE_BYTES;
    return place_block(malloc(sizeof(struct header) + alignment + bytes), bytes, alignment);
}

void *heap_resize(void *block, size_t bytes)
{
    const size_t lead = block ? header_of(block)->lead : sizeof(struct header);
    char *start = realloc(block ? (char *)block - lead : NULL, lead + bytes);
    if (!start)
        return NULL;
    *header_of(start + lead) = (struct header){lead, bytes};
    return start + lead;
}

void heap_free(void *block)
{
    if (block)
        free((char *)block - header_of(block)->lead);
}

size_t heap_block_bytes(void *block)
{
    return block ? header_of(block)->bytes : 0;
}

void heap_use_huge_pages(void *block, size_t bytes)
{
    (void)block, (void)bytes;
}

void heap_discard_pages(void *block)
{
    const size_t bytes = heap_block_bytes(block), lead = -(uintptr_t)block & (PAGE_BYTES - 1);
    if (bytes >= lead + PAGE_BYTES)
        VirtualAlloc((char *)block + lead, (bytes - lead) / PAGE_BYTES * PAGE_BYTES, MEM_RESET, PAGE_READWRITE);
}
