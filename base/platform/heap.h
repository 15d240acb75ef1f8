/* What the system offers beyond malloc and free. */
#ifndef BASE_PLATFORM_HEAP_H
#define BASE_PLATFORM_HEAP_H

#include <stddef.h>

/* NULL if there is no memory. free() frees it. */
void *heap_aligned(size_t bytes, size_t alignment);

/* The bytes that a block really holds; 0 for NULL. */
size_t heap_block_bytes(void *block);

/* Both are advice, which the system may ignore. The second loses the contents of the block's whole pages. */
void heap_use_huge_pages(void *block, size_t bytes);
void heap_discard_pages(void *block);

#endif
