#include "ir/base/pages.h"

#include "ir/base/memory.h"
#include "ir/base/platform/heap.h"

void memory_return_to_system(void *memory)
{
    heap_discard_pages(memory);
    memory_free(memory);
}
