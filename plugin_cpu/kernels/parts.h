/* How every task is cut into work items: how many there should be, and each axis's parts. */
#ifndef PLUGIN_CPU_KERNELS_PARTS_H
#define PLUGIN_CPU_KERNELS_PARTS_H

#include "base/sizes.h"
#include "plugin_cpu/device.h"

/* How many items a task of this cost should have. It does not depend on the threads, so it may order a sum. */
int64_t items_wanted(const restride_device *device, double cost);

/* No more of those than balance the threads, for a task whose items repeat work, such as reading all the weights. */
int64_t items_for_threads(const restride_device *device, double cost);

/* `total` things in `count` parts, which are whole multiples of `grain` but for the last, and differ by at most one. */
struct parts {
    int64_t total, grain, count;
};

struct part {
    int64_t first, end;
};

/* At most `count` parts. */
static inline struct parts parts_of(int64_t total, int64_t grain, int64_t count)
{
    return (struct parts){total, grain, min_i64(count, ceil_div(total, grain))};
}

static inline struct parts parts_of_size(int64_t total, int64_t size)
{
    return parts_of(total, size, total);
}

/* Cuts an axis into at most `*wanted` parts, and leaves in `*wanted` how many the further axes should add to each. */
static inline struct parts parts_cut(int64_t total, int64_t grain, int64_t *wanted)
{
    const struct parts parts = parts_of(total, grain, *wanted);
    *wanted = max_i64(1, (*wanted + parts.count / 2) / parts.count);
    return parts;
}

static inline int64_t largest_part(const struct parts *parts)
{
    return min_i64(parts->total, ceil_div(ceil_div(parts->total, parts->grain), parts->count) * parts->grain);
}

static inline struct part part_at(const struct parts *parts, int64_t index)
{
    if (parts->count == 1)
        return (struct part){0, parts->total};
    const int64_t grains = ceil_div(parts->total, parts->grain);
    const int64_t each = grains / parts->count, spare = grains % parts->count;
    const int64_t first = each * index + spare * index / parts->count;
    const int64_t end = each * (index + 1) + spare * (index + 1) / parts->count;
    return (struct part){first * parts->grain, min_i64(parts->total, end * parts->grain)};
}

/* Takes an axis's part off an item's number, beginning with the axis that varies fastest. */
static inline struct part parts_take(const struct parts *parts, size_t *item)
{
    const int64_t index = (int64_t)(*item % (size_t)parts->count);
    *item /= (size_t)parts->count;
    return part_at(parts, index);
}

/* For a kernel that cuts by the size of its tiles. */
static inline int64_t elements_per_item(const restride_device *device, int64_t elements, double cost)
{
    return ceil_div(elements, items_wanted(device, cost));
}

#endif
