/* The copy from dense float32 to dense bfloat16. */
#include "plugin_cpu/kernels/copy/copy.h"

#include "plugin_cpu/kernels/gemm/gemm.h"
#include "plugin_cpu/kernels/parts.h"

struct rounding {
    const struct microkernel *kernel;
    struct parts elements;
};

double rounding_copy_cost(const restride_device *device, const restride_desc *from)
{
    return traffic_cost(device, 1.5 * (double)desc_bytes(from)) +
           rounding_cost(device, (double)shape_count(&from->shape));
}

static restride_status round_part(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct rounding *rounding = state;
    const struct part part = part_at(&rounding->elements, (int64_t)item);
    /* The micro-kernel would fill up its last step. */
    const int64_t whole = part.end - (part.end - part.first) % rounding->kernel->depth_step;
    const float *from = operands[0];
    uint16_t *to = operands[1];
    rounding->kernel->round_row(from + part.first, NULL, whole - part.first, to + part.first);
    for (int64_t i = whole; i < part.end; i++)
        to[i] = float_to_bfloat16(from[i]);
    return RESTRIDE_OK;
}

restride_status bind_rounding_copy(const restride_device *device, const restride_desc *from,
                                   const restride_binder *binder)
{
    if (!isa_multiplies_bfloat16(device->isa))
        return UNSUPPORTED("%s does not round to bfloat16", isa_name(device->isa));
    struct rounding *rounding;
    TRY_BIND_NEW(rounding, binder, 1);
    const double cost = rounding_copy_cost(device, from);
    *rounding = (struct rounding){microkernel_for(device->isa, GEMM_ROUNDED),
                                  parts_of(shape_count(&from->shape), 2 * PANEL, items_wanted(device, cost))};
    return binder->add_task(binder->host,
                            &(restride_task){round_part, rounding, (size_t)rounding->elements.count, 0, cost});
}
