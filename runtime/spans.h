/* Stretches of memory, sorted so that finding an overlap stays quick for a model with thousands of inputs. */
#ifndef RUNTIME_SPANS_H
#define RUNTIME_SPANS_H

#include "restride/types.h"

struct span {
    uintptr_t start, end;
    size_t owner;
    size_t furthest; /* the position, up to its own, of the span that ends last */
};

/* The items have room for all that will be added. */
struct spans {
    struct span *items;
    size_t count;
};

/* An empty stretch overlaps nothing, here and below. */
void spans_add(struct spans *spans, const void *data, size_t bytes, size_t owner);
void spans_sort(struct spans *spans);

/* These need sorted spans, and give NULL if there is no overlap. */
const struct span *spans_find(const struct spans *spans, const void *data, size_t bytes);
const struct span *spans_find_pair(const struct spans *spans, const struct span **other);

#endif
