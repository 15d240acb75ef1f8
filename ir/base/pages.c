#include "ir/base/pages.h"

#include "ir/base/memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

void memory_return_to_system(void *memory)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = memory ? malloc_usable_size(memory) : 0;
    const size_t lead = -(uintptr_t)memory & (page - 1);
    if (bytes >= lead + page)
        (void)madvise((char *)memory + lead, (bytes - lead) / page * page, MADV_DONTNEED);
    memory_free(memory);
}
