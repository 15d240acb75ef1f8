#include "plugin_cpu/kernels/parts.h"

#include "plugin_cpu/cost.h"

/* In barriers. Taking a shorter item would show, and what a longer one touches would not stay in the cache. */
enum { SHORTEST_ITEM = 3, LONGEST_ITEM = 40 };

/* Up to so many, items are the shortest. From there on, their number and their length grow alike. */
enum { MANY_ITEMS = 64 };

enum { ITEMS_PER_THREAD = 4 };

int64_t items_wanted(const restride_device *device, double cost)
{
    const double barriers = fmin(cost / cost_of(device, BARRIERS, 1), 0x1p52), most = barriers / SHORTEST_ITEM;
    return (int64_t)fmax(1, fmin(most, fmax(sqrt(most * MANY_ITEMS), barriers / LONGEST_ITEM)));
}

int64_t items_for_threads(const restride_device *device, double cost)
{
    /* These items take longer to start, so they are twice as long, unless that would leave many threads without one. */
    const int64_t items = min_i64(items_wanted(device, cost / 2), (int64_t)ITEMS_PER_THREAD * device->threads);
    if (device->threads == 1)
        return 1;
    if (device->threads > 2 && items < device->threads)
        return min_i64(items_wanted(device, cost), device->threads);
    return items > device->threads ? items - items % device->threads : items;
}
