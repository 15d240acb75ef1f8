/* Cutting a task into work items along several axes. */
#ifndef PLUGIN_CPU_KERNELS_PARTS_H
#define PLUGIN_CPU_KERNELS_PARTS_H

#include "ir/base/sizes.h"

/* `total` things in `count` parts of `size`, of which the last may be smaller. */
struct parts {
    int64_t total, size, count;
};

struct part {
    int64_t first, end;
};

/* How many items a task of this cost should have: enough for many cores, and none so short that taking it shows. */
static inline int64_t items_wanted(double cost)
{
    const double shortest_item = 1500;
    const int64_t most_items = 96;
    return cost >= shortest_item * (double)most_items ? most_items : max_i64(1, (int64_t)(cost / shortest_item));
}

static inline struct parts parts_of_size(int64_t total, int64_t size)
{
    return (struct parts){total, min_i64(size, total), ceil_div(total, size)};
}

/* Cuts an axis into about `*wanted` parts whose size is a multiple of `grain`, and leaves in `*wanted` how many parts
 * the further axes should add to each. */
static inline struct parts parts_cut(int64_t total, int64_t grain, int64_t *wanted)
{
    const struct parts parts = parts_of_size(total, round_up(ceil_div(total, *wanted), grain));
    *wanted = max_i64(1, (*wanted + parts.count / 2) / parts.count);
    return parts;
}

/* Takes an axis's part off an item's number, beginning with the axis that varies fastest. */
static inline struct part parts_take(const struct parts *parts, size_t *item)
{
    const int64_t first = (int64_t)(*item % (size_t)parts->count) * parts->size;
    *item /= (size_t)parts->count;
    return (struct part){first, min_i64(parts->total, first + parts->size)};
}

#endif
