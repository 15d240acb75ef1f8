/* A Range that is too long to be evaluated while binding. */
#include "plugin_cpu/kernels/generate/generate.h"

#include "plugin_cpu/kernels/dense_candidate.h"

enum { START, LIMIT, DELTA, RESULT };

/* Each element comes from its index, so errors do not add up, and the cut into items plays no part. */
/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define DEFINE_RANGE(name, type, wide_type) \
    static restride_status name(const void *state, void *const *operands, size_t item, void *scratch) \
    { \
        (void)scratch; \
        const struct part part = parts_take(state, &item); \
        const wide_type start = *(const type *)operands[START], delta = *(const type *)operands[DELTA]; \
        type *result = operands[RESULT]; \
        for (int64_t i = part.first; i < part.end; i++) \
            result[i] = (type)(start + (wide_type)i * delta); \
        return RESTRIDE_OK; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_RANGE(count_float32, float, double)
DEFINE_RANGE(count_int32, uint32_t, uint32_t)
DEFINE_RANGE(count_int64, uint64_t, uint64_t)
/* clang-format on */

static restride_item_function counter_for(restride_type type)
{
    if (type == RESTRIDE_INT32 || type == RESTRIDE_INT64)
        return type == RESTRIDE_INT32 ? count_int32 : count_int64;
    return type == RESTRIDE_FLOAT32 ? count_float32 : NULL;
}

static double range_cost(const restride_device *device, const restride_node *node)
{
    return cost_of(device, SCALAR_OPERATIONS, 2 * (double)node->outputs[0]->shape.dims[0]);
}

static restride_status bind_range(restride_device *device, const struct candidate *candidate,
                                  const restride_desc *operands, const restride_binder *binder)
{
    const double cost = range_cost(device, candidate->nodes[0]);
    struct parts *parts;
    TRY_BIND_NEW(parts, binder, 1);
    *parts = parts_of(operands[RESULT].shape.dims[0], 1, items_wanted(device, cost));
    return binder->add_task(binder->host,
                            &(restride_task){counter_for(operands[RESULT].type), parts, (size_t)parts->count, 0, cost});
}

static const struct kernel range_kernel = {"range", bind_range};

restride_status offer_range(restride_device *device, const restride_node *node, const struct offers *offers)
{
    if (!node_is(node, RESTRIDE_OP_RANGE) || !counter_for(node->outputs[0]->type))
        return RESTRIDE_OK;
    const struct candidate candidate = dense_candidate(&range_kernel, node, RESULT, range_cost(device, node));
    return offers->add(offers->host, &candidate);
}
