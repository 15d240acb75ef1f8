/* Blocks of memory. All of them are freed by heap_free, since Windows cannot free an aligned one with free(). */
#ifndef BASE_PLATFORM_HEAP_H
#define BASE_PLATFORM_HEAP_H

#include <stddef.h>

/* These give NULL if there is no memory. Resizing loses the alignment, and takes NULL for no block. */
void *heap_zeroed(size_t bytes);
void *heap_aligned(size_t bytes, size_t alignment);
void *heap_resize(void *block, size_t bytes);
void heap_free(void *block);

/* The bytes that a block really holds; 0 for NULL. */
size_t heap_block_bytes(void *block);

/* Both are advice, which the system may ignore. The second loses the contents of the block's whole pages. */
void heap_use_huge_pages(void *block, size_t bytes);
void heap_discard_pages(void *block);

#endif
