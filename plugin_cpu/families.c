#include "plugin_cpu/families.h"

#include "plugin_cpu/kernels/pointwise/pointwise.h"

static offer_function *const families[] = {
    offer_pointwise,
};

restride_status offer_from_families(restride_device *device, const restride_node *node, const restride_offers *offers)
{
    for (size_t i = 0; i < COUNT_OF(families); i++)
        TRY(families[i](device, node, offers));
    return RESTRIDE_OK;
}
