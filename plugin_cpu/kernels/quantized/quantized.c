#include "plugin_cpu/kernels/quantized/quantized.h"

restride_status offer_quantized(restride_device *device, const restride_node *node, const restride_offers *offers)
{
    (void)device, (void)node, (void)offers;
    return RESTRIDE_OK;
}
