#include "runtime/spans.h"

#include <stdlib.h>

void spans_add(struct spans *spans, const void *data, size_t bytes, size_t owner)
{
    if (data && bytes)
        spans->items[spans->count++] = (struct span){(uintptr_t)data, (uintptr_t)data + bytes, owner};
}

static int compare_starts(const void *left, const void *right)
{
    const struct span *first = left, *second = right;
    return (first->start > second->start) - (first->start < second->start);
}

void spans_sort(struct spans *spans)
{
    struct span *items = spans->items;
    if (spans->count > 1)
        qsort(items, spans->count, sizeof *items, compare_starts);
    for (size_t i = 0, furthest = 0; i < spans->count; i++) {
        if (items[i].end > items[furthest].end)
            furthest = i;
        items[i].furthest = furthest;
    }
}

/* Of the first `count` spans, one that ends after `start`. */
static const struct span *reaching(const struct spans *spans, size_t count, uintptr_t start)
{
    const struct span *furthest = count ? &spans->items[spans->items[count - 1].furthest] : NULL;
    return furthest && furthest->end > start ? furthest : NULL;
}

const struct span *spans_find(const struct spans *spans, const void *data, size_t bytes)
{
    if (!data || !bytes)
        return NULL;
    size_t before_end = 0;
    for (size_t past = spans->count; before_end < past;) {
        const size_t middle = before_end + (past - before_end) / 2;
        if (spans->items[middle].start < (uintptr_t)data + bytes)
            before_end = middle + 1;
        else
            past = middle;
    }
    return reaching(spans, before_end, (uintptr_t)data);
}

const struct span *spans_find_pair(const struct spans *spans, const struct span **other)
{
    for (size_t i = 1; i < spans->count; i++) {
        *other = reaching(spans, i, spans->items[i].start);
        if (*other)
            return &spans->items[i];
    }
    return NULL;
}
