#ifndef BASE_SORT_H
#define BASE_SORT_H

#include <stddef.h>

/* As qsort, for an order that needs more than the items. Each system has another qsort_r. Equal items may change
 * places, and the comparison must not sort. */
typedef int comparison_in_context(const void *one, const void *other, void *context);
void sort_in_context(void *items, size_t count, size_t size, comparison_in_context *compare, void *context);

#endif
