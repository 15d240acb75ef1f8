/* CumSum and CumProd on [outer, size, inner]. Wide rows are combined one after another, and narrow ones lane by lane.
 */
#include "plugin_cpu/kernels/reduce/reduce.h"

#include "ir/tensor/element.h"
#include "plugin_cpu/kernels/dense_candidate.h"
#include "plugin_cpu/kernels/reduce/typed.h"

enum { NARROWEST_ROW = 8, NARROWEST_PART = 64 };

struct scan;
typedef void lane_function(const struct scan *scan, void *to, const void *from);

struct scan {
    restride_type type;
    bool multiplies, is_exclusive;
    int64_t bytes, size, inner;
    int64_t start, step; /* in elements, along the axis */
    lane_function *scan_lane;
    const struct typed_functions *functions;
    struct parts columns, planes;
};

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and operators */
#define DEFINE_LANE(name, type, total_type, operator) \
    static void name(const struct scan *scan, void *to, const void *from) \
    { \
        const int64_t step = scan->step; \
        const bool is_exclusive = scan->is_exclusive; \
        total_type total = scan->multiplies; \
        for (int64_t left = scan->size, at = 0; left; left--, at += step) { \
            const total_type next = total operator ((const type *)from)[at]; \
            ((type *)to)[at] = (type)(is_exclusive ? total : next); \
            total = next; \
        } \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_LANE(sum_float32, float, double, +)
DEFINE_LANE(multiply_float32, float, double, *)
DEFINE_LANE(sum_int32, uint32_t, uint32_t, +)
DEFINE_LANE(multiply_int32, uint32_t, uint32_t, *)
DEFINE_LANE(sum_int64, uint64_t, uint64_t, +)
DEFINE_LANE(multiply_int64, uint64_t, uint64_t, *)
/* clang-format on */

static lane_function *const lane_functions[TYPED_UINT8][2] = {
    {sum_float32, multiply_float32}, {sum_int32, multiply_int32}, {sum_int64, multiply_int64}};

static void scan_rows(const struct scan *scan, char *to, const char *from, int64_t width)
{
    const int64_t step = scan->step * scan->bytes;
    for (int64_t i = 0; scan->is_exclusive && i < width; i++)
        element_set_int(scan->type, to, i, scan->multiplies);
    if (!scan->is_exclusive)
        memcpy(to, from, (size_t)(width * scan->bytes));
    for (int64_t row = 1; row < scan->size; row++)
        scan->functions->combine(to + row * step, to + (row - 1) * step, from + (row - scan->is_exclusive) * step,
                                 width);
}

static restride_status run_scan(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct scan *scan = state;
    const struct part columns = parts_take(&scan->columns, &item), planes = parts_take(&scan->planes, &item);
    for (int64_t plane = planes.first; plane < planes.end; plane++) {
        const int64_t first = (plane * scan->size * scan->inner + scan->start + columns.first) * scan->bytes;
        const char *from = (const char *)operands[0] + first;
        char *to = (char *)operands[1] + first;
        if (scan->inner >= NARROWEST_ROW)
            scan_rows(scan, to, from, columns.end - columns.first);
        else
            for (int64_t lane = 0; lane < scan->inner; lane++)
                scan->scan_lane(scan, to + lane * scan->bytes, from + lane * scan->bytes);
    }
    return RESTRIDE_OK;
}

static double scan_cost(const restride_device *device, const restride_value *x)
{
    const double count = (double)shape_count(&x->shape);
    return traffic_cost(device, 2 * count * (double)type_bytes(x->type)) +
           cost_of(device, SCALAR_OPERATIONS, 2 * count);
}

static restride_status bind_scan(restride_device *device, const struct candidate *candidate,
                                 const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    const restride_shape *shape = &operands[0].shape;
    if (!node->inputs[1]->data)
        return UNSUPPORTED("the axis is no longer known");
    const int64_t given = element_get_int(node->inputs[1]->type, node->inputs[1]->data, 0);
    const int axis = (int)(given < 0 ? given + shape->rank : given);
    const bool is_reversed = attr_int(node->attrs, "reverse");
    struct scan *scan;
    TRY_BIND_NEW(scan, binder, 1);
    scan->type = operands[0].type;
    scan->multiplies = node_is(node, RESTRIDE_OP_CUM_PROD);
    scan->is_exclusive = attr_int(node->attrs, "exclusive");
    scan->bytes = (int64_t)type_bytes(scan->type);
    scan->size = shape->dims[axis];
    scan->inner = shape_product(shape, axis + 1, shape->rank);
    scan->start = is_reversed ? (scan->size - 1) * scan->inner : 0;
    scan->step = is_reversed ? -scan->inner : scan->inner;
    const enum typed_operation operation = scan->multiplies ? TYPED_MULTIPLY : TYPED_ADD;
    const enum typed_kind kind = typed_kind_of(scan->type, operation);
    scan->scan_lane = lane_functions[kind][operation];
    scan->functions = &typed_kernels_for(device->isa)->of[kind][operation];

    const double cost = scan_cost(device, node->inputs[0]);
    int64_t wanted = items_wanted(device, cost);
    scan->planes = parts_cut(shape_product(shape, 0, axis), 1, &wanted);
    wanted = min_i64(wanted, device->threads);
    scan->columns = parts_cut(scan->inner, NARROWEST_PART, &wanted);
    return binder->add_task(
        binder->host, &(restride_task){run_scan, scan, (size_t)(scan->planes.count * scan->columns.count), 0, cost});
}

static const struct kernel scan_kernel = {"scan", bind_scan};

restride_status offer_scan(restride_device *device, const restride_node *node, const struct offers *offers)
{
    if ((!node_is(node, RESTRIDE_OP_CUM_SUM) && !node_is(node, RESTRIDE_OP_CUM_PROD)) || !node->inputs[1]->data ||
        typed_kind_of(node->inputs[0]->type, TYPED_ADD) >= COUNT_OF(lane_functions))
        return RESTRIDE_OK;
    const struct candidate candidate = dense_candidate(&scan_kernel, node, 1, scan_cost(device, node->inputs[0]));
    return offers->add(offers->host, &candidate);
}
