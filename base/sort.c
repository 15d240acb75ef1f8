#include "base/sort.h"

#include <stdlib.h>

static _Thread_local struct order {
    comparison_in_context *compare;
    void *context;
} current;

static int compare_in_current_order(const void *one, const void *other)
{
    const struct order order = current;
    return order.compare(one, other, order.context);
}

void sort_in_context(void *items, size_t count, size_t size, comparison_in_context *compare, void *context)
{
    current = (struct order){compare, context};
    qsort(items, count, size, compare_in_current_order);
}
