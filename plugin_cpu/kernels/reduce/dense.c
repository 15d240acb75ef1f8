/* The reductions of integers and bools, and ReduceLogSumExp, on dense tensors. Neighbouring axes that all stay, or all
 * go, merge into one. Where there are few results, the runs are cut into slices, whose totals a second task joins. */
#include "plugin_cpu/kernels/reduce/reduce.h"

#include "ir/tensor/element.h"
#include "plugin_cpu/kernels/dense_candidate.h"
#include "plugin_cpu/kernels/reduce/typed.h"

#include <math.h>

enum { MOST_TOTALS = 512, NARROWEST_PART = 64, LEAST_SLICE = 64 };

enum ending { ENDS_AS_IT_IS, ENDS_AS_MEAN, ENDS_AS_LOGARITHM };

static const struct dense_reduction {
    restride_op_id op;
    enum typed_operation operation;
    enum ending ending;
} reductions[] = {
    {RESTRIDE_OP_REDUCE_SUM, TYPED_ADD},
    {RESTRIDE_OP_REDUCE_PROD, TYPED_MULTIPLY},
    {RESTRIDE_OP_REDUCE_MIN, TYPED_MIN},
    {RESTRIDE_OP_REDUCE_MAX, TYPED_MAX},
    {RESTRIDE_OP_REDUCE_MEAN, TYPED_ADD, ENDS_AS_MEAN},
    {RESTRIDE_OP_REDUCE_LOG_SUM_EXP, TYPED_MAX, ENDS_AS_LOGARITHM},
};

/* The innermost comes first, and is there even if its size is 1. */
struct merged_axes {
    int rank;
    int64_t sizes[RESTRIDE_MAX_RANK], strides[RESTRIDE_MAX_RANK];
    int64_t outer_count; /* the product of the other sizes */
};

struct dense_reduce {
    enum ending ending;
    restride_type type;
    int64_t bytes, total_bytes;
    typed_fold_function *fold, *join, *sum_exponentials;
    struct merged_axes kept, folded;
    struct parts columns, rows, slices; /* of the innermost kept axis, the other kept axes, and the innermost folded */
};

static void merge_axes(const restride_shape *shape, unsigned mask, struct merged_axes *merged)
{
    *merged = (struct merged_axes){.sizes = {1}, .outer_count = 1};
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; stride *= shape->dims[axis--]) {
        if (!(mask >> axis & 1) || shape->dims[axis] == 1)
            continue;
        if (!merged->rank || merged->strides[merged->rank - 1] * merged->sizes[merged->rank - 1] != stride) {
            merged->strides[merged->rank] = stride;
            merged->sizes[merged->rank++] = 1;
        }
        merged->sizes[merged->rank - 1] *= shape->dims[axis];
        merged->outer_count *= merged->rank > 1 ? shape->dims[axis] : 1;
    }
}

static int64_t outer_offset(const struct merged_axes *axes, int64_t index)
{
    int64_t offset = 0;
    for (int axis = 1; index; index /= axes->sizes[axis++])
        offset += index % axes->sizes[axis] * axes->strides[axis];
    return offset;
}

static void fold_all_runs(const struct dense_reduce *reduce, typed_fold_function *function, struct typed_fold fold)
{
    const char *first = fold.from;
    for (int64_t i = 0; i < reduce->folded.outer_count; i++) {
        fold.from = first + outer_offset(&reduce->folded, i) * reduce->bytes;
        fold.is_first = i == 0;
        function(&fold);
    }
}

static void write_results(const struct dense_reduce *reduce, const void *totals, int64_t count, void *to)
{
    if (reduce->ending == ENDS_AS_IT_IS) {
        memcpy(to, totals, (size_t)(count * reduce->bytes));
        return;
    }
    const int64_t folded = reduce->folded.sizes[0] * reduce->folded.outer_count;
    for (int64_t i = 0; i < count; i++)
        element_set_int(reduce->type, to, i, ((const int64_t *)totals)[i] / folded);
}

/* `fold` has found the greatest elements. */
static void write_logarithms(const struct dense_reduce *reduce, struct typed_fold fold, float *to)
{
    fold.shifts = fold.totals;
    fold.totals = to;
    fold_all_runs(reduce, reduce->sum_exponentials, fold);
    for (int64_t i = 0; i < fold.count; i++)
        to[i] = isfinite(fold.shifts[i]) ? fold.shifts[i] + logf(to[i]) : fold.shifts[i];
}

static restride_status run_part(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct dense_reduce *reduce = state;
    const struct part columns = parts_take(&reduce->columns, &item), rows = parts_take(&reduce->rows, &item);
    const int64_t slice = (int64_t)item;
    const struct part run = parts_take(&reduce->slices, &item);
    struct typed_fold fold = {scratch,
                              NULL,
                              columns.end - columns.first,
                              reduce->kept.strides[0],
                              run.end - run.first,
                              reduce->folded.strides[0]};
    for (int64_t row = rows.first; row < rows.end; row++) {
        const int64_t first =
            outer_offset(&reduce->kept, row) + columns.first * fold.stride + run.first * fold.run_stride;
        const int64_t place = (slice * reduce->rows.total + row) * reduce->columns.total + columns.first;
        fold.from = (const char *)operands[0] + first * reduce->bytes;
        if (reduce->slices.count > 1)
            fold.totals = (char *)operands[2] + place * reduce->total_bytes;
        fold_all_runs(reduce, reduce->fold, fold);
        if (reduce->ending == ENDS_AS_LOGARITHM)
            write_logarithms(reduce, fold, (float *)operands[1] + place);
        else if (reduce->slices.count == 1)
            write_results(reduce, scratch, fold.count, (char *)operands[1] + place * reduce->bytes);
    }
    return RESTRIDE_OK;
}

static restride_status join_totals(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)item;
    const struct dense_reduce *reduce = state;
    const int64_t count = reduce->rows.total * reduce->columns.total;
    reduce->join(&(struct typed_fold){scratch, operands[2], count, 1, reduce->slices.count, count, true});
    write_results(reduce, scratch, count, operands[1]);
    return RESTRIDE_OK;
}

static double dense_cost(const restride_device *device, const restride_node *node, enum ending ending)
{
    const double count = (double)shape_count(&node->inputs[0]->shape);
    const double operations = ending == ENDS_AS_LOGARITHM ? 20 : 3;
    return traffic_cost(device, count * (double)type_bytes(node->inputs[0]->type)) +
           cost_of(device, VECTOR_OPERATIONS, operations * count / isa_lanes(device->isa)) +
           cost_of(device, SCALAR_OPERATIONS, 20 * (double)shape_count(&node->outputs[0]->shape));
}

static void cut_parts(const restride_device *device, struct dense_reduce *reduce, double cost)
{
    int64_t wanted = items_wanted(device, cost);
    reduce->rows = parts_cut(reduce->kept.outer_count, 1, &wanted);
    wanted = max_i64(wanted, ceil_div(reduce->kept.sizes[0], MOST_TOTALS));
    reduce->columns = parts_cut(reduce->kept.sizes[0], reduce->kept.strides[0] == 1 ? NARROWEST_PART : 1, &wanted);
    if (reduce->ending == ENDS_AS_LOGARITHM || reduce->rows.total * reduce->columns.total > MOST_TOTALS)
        wanted = 1;
    reduce->slices = parts_cut(reduce->folded.sizes[0], LEAST_SLICE, &wanted);
}

static restride_status bind_dense(restride_device *device, const struct candidate *candidate,
                                  const restride_desc *operands, const restride_binder *binder)
{
    const struct dense_reduction *reduction = &reductions[candidate->variant];
    const struct typed_kernels *kernels = typed_kernels_for(device->isa);
    unsigned mask;
    if (!folded_axes(candidate->nodes[0], &mask))
        return UNSUPPORTED("the axes of the reduction are no longer known");
    struct dense_reduce *reduce;
    TRY_BIND_NEW(reduce, binder, 1);
    reduce->ending = reduction->ending;
    reduce->type = operands[0].type;
    reduce->total_bytes = reduce->bytes = (int64_t)type_bytes(reduce->type);
    reduce->join = reduce->fold =
        kernels->of[typed_kind_of(reduce->type, reduction->operation)][reduction->operation].fold;
    reduce->sum_exponentials = kernels->sum_exponentials;
    if (reduce->ending == ENDS_AS_MEAN && reduce->type == RESTRIDE_INT32) {
        reduce->total_bytes = sizeof(int64_t);
        reduce->fold = kernels->sum_widened;
        reduce->join = kernels->of[TYPED_INT64][TYPED_ADD].fold;
    }
    merge_axes(&operands[0].shape, ~mask, &reduce->kept);
    merge_axes(&operands[0].shape, mask, &reduce->folded);
    const double cost = dense_cost(device, candidate->nodes[0], reduce->ending);
    cut_parts(device, reduce, cost);

    const size_t items = (size_t)(reduce->columns.count * reduce->rows.count * reduce->slices.count);
    const size_t scratch_bytes = MOST_TOTALS * sizeof(int64_t);
    TRY(binder->add_task(binder->host, &(restride_task){run_part, reduce, items, scratch_bytes, cost}));
    if (reduce->slices.count == 1)
        return RESTRIDE_OK;
    const int64_t totals = reduce->slices.count * reduce->rows.total * reduce->columns.total;
    binder->reserve_shared_scratch(binder->host, (size_t)(totals * reduce->total_bytes));
    return binder->add_task(binder->host, &(restride_task){join_totals, reduce, 1, scratch_bytes,
                                                           cost_of(device, VECTOR_OPERATIONS, (double)totals)});
}

static const struct kernel dense_kernel = {"reduce_dense", bind_dense};

static bool takes_type(const struct dense_reduction *reduction, restride_type type)
{
    if (reduction->ending == ENDS_AS_MEAN)
        return type == RESTRIDE_INT32 || type == RESTRIDE_INT64;
    return typed_kind_of(type, reduction->operation) != TYPED_KIND_COUNT &&
           (type == RESTRIDE_FLOAT32) == (reduction->ending == ENDS_AS_LOGARITHM);
}

restride_status offer_dense_reduce(restride_device *device, const restride_node *node, const struct offers *offers)
{
    for (size_t i = 0; i < COUNT_OF(reductions); i++) {
        unsigned mask;
        if (!node_is(node, reductions[i].op) || !takes_type(&reductions[i], node->inputs[0]->type) ||
            !folded_axes(node, &mask))
            continue;
        struct candidate candidate =
            dense_candidate(&dense_kernel, node, 1, dense_cost(device, node, reductions[i].ending));
        candidate.variant = (int32_t)i;
        return offers->add(offers->host, &candidate);
    }
    return RESTRIDE_OK;
}
