#include "plugin_cpu/cost.h"

double traffic_cost(const restride_device *device, double bytes)
{
    const double bytes_per_nanosecond = bytes <= (double)device->l2_bytes ? 60 : 35;
    return bytes / bytes_per_nanosecond;
}

double weight_cost(double bytes)
{
    return bytes / 18;
}
