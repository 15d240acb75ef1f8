#include "base/pages.h"

#include "base/memory.h"
#include "base/platform/heap.h"

void memory_return_to_system(void *memory)
{
    heap_discard_pages(memory);
    memory_free(memory);
}
