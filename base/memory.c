#include "base/memory.h"

#include "base/budget.h"
#include "base/platform/heap.h"
#include "base/sizes.h"

static const size_t huge_page_bytes = (size_t)2 << 20;

static bool may_take(size_t bytes)
{
    return bytes <= PTRDIFF_MAX && budget_take(bytes);
}

/* The budget is asked first, and then corrected by what the C library gave. */
static void *settle(void *memory, size_t taken)
{
    budget_adjust(budget_cost(memory) - (int64_t)taken);
    return memory;
}

void *memory_zeroed(size_t count, size_t size)
{
    size_t bytes;
    if (!checked_mul(count, size, &bytes) || !may_take(bytes))
        return NULL;
    return settle(heap_zeroed(bytes ? bytes : 1), bytes);
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    size_t bytes;
    if (!checked_mul(count, size, &bytes) || !may_take(bytes))
        return NULL;
    const int64_t old_cost = budget_cost(memory);
    void *moved = settle(heap_resize(memory, bytes ? bytes : 1), bytes);
    if (moved)
        budget_adjust(-old_cost);
    return moved;
}

void *memory_aligned(size_t bytes)
{
    if (!may_take(bytes))
        return NULL;
    const bool huge = bytes >= huge_page_bytes;
    void *memory = heap_aligned(bytes ? bytes : 1, huge ? huge_page_bytes : CACHE_LINE_BYTES);
    if (memory && huge)
        heap_use_huge_pages(memory, bytes - bytes % huge_page_bytes);
    return settle(memory, bytes);
}

void memory_free(void *memory)
{
    budget_adjust(-budget_cost(memory));
    heap_free(memory);
}
