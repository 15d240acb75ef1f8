/* MatMul, with NumPy's rules for vectors and batches. */
#include "base/sizes.h"
#include "ir/ops/epilogue.h"
#include "ir/ops/walk.h"

#include <string.h>

/* [rows, depth] times [depth, columns], as dims. A vector is one row on the left and one column on the right. */
struct matmul {
    bool transpose_b;
    int64_t rows, depth, b_depth, columns;
    restride_shape a_batch, b_batch;
};

static struct matmul matmul_of(const struct op_call *call)
{
    const restride_shape *a = &call->inputs[0]->shape;
    const restride_shape *b = &call->inputs[1]->shape;
    const bool transpose_b = attr_int_or(call->attrs, "transpose_b", 0);
    struct matmul matmul = {
        .transpose_b = transpose_b,
        .rows = a->rank > 1 ? a->dims[a->rank - 2] : 1,
        .depth = a->dims[a->rank - 1],
        .b_depth = b->dims[b->rank > 1 && !transpose_b ? b->rank - 2 : b->rank - 1],
        .columns = b->rank > 1 ? b->dims[b->rank - 1 - transpose_b] : 1,
        .a_batch = *a,
        .b_batch = *b,
    };
    matmul.a_batch.rank = a->rank > 1 ? a->rank - 2 : 0;
    matmul.b_batch.rank = b->rank > 1 ? b->rank - 2 : 0;
    return matmul;
}

static restride_status matmul_types(const struct op_call *call)
{
    if (!type_is_float(call->inputs[0]->type) && attr_int(call->attrs, "activation") != ACTIVATION_NONE)
        return INVALID_MODEL("an activation needs floats, but the inputs are %s", type_name(call->inputs[0]->type));
    return types_all_numbers(call);
}

static restride_status matmul_shapes(const struct op_call *call)
{
    const struct tensor *a = call->inputs[0];
    const struct tensor *b = call->inputs[1];
    TRY(require_rank(a, 1, "the first input"));
    TRY(require_rank(b, call_input(call, 2) || attr_int_or(call->attrs, "transpose_b", 0) ? 2 : 1, "the second input"));
    const struct matmul matmul = matmul_of(call);
    if (dims_conflict(matmul.depth, matmul.b_depth))
        return INVALID_MODEL("the inner dims of %s and %s differ: %" PRId64 " and %" PRId64,
                             shape_text(&a->shape).chars, shape_text(&b->shape).chars, matmul.depth, matmul.b_depth);
    restride_shape *output = &call->outputs[0]->shape;
    TRY_IN(broadcast_shapes(call->dims, &matmul.a_batch, &matmul.b_batch, output), "the batch axes");
    if (a->shape.rank > 1)
        output->dims[output->rank++] = matmul.rows;
    if (b->shape.rank > 1)
        output->dims[output->rank++] = matmul.columns;
    return check_epilogue(call, matmul.columns);
}

/* One row of `a` against one matrix of `b`, and where the row of results goes. */
struct row_job {
    const struct tensor *a, *b;
    int64_t a_first, b_first, output_first;
    int64_t depth_step, column_step; /* in b */
};

static double dot(const struct row_job *job, int64_t b_first, int64_t depth)
{
    double sum = 0;
    for (int64_t k = 0; k < depth; k++)
        sum += real_at(job->a, job->a_first + k) * real_at(job->b, b_first + k);
    return sum;
}

static void multiply_real_row(const struct matmul *matmul, const struct epilogue *epilogue, const struct row_job *job)
{
    for (int64_t column = 0; column < matmul->columns; column += SUMS_AT_ONCE) {
        double sums[SUMS_AT_ONCE];
        const int64_t count = min_i64(SUMS_AT_ONCE, matmul->columns - column);
        /* Either way, the inner loop reads `b` in the order of its memory. */
        if (job->depth_step == 1) {
            for (int64_t i = 0; i < count; i++)
                sums[i] = dot(job, job->b_first + (column + i) * job->column_step, matmul->depth);
        } else {
            memset(sums, 0, (size_t)count * sizeof *sums);
            for (int64_t k = 0; k < matmul->depth; k++)
                accumulate_run(sums, 1, (struct run){job->b, job->b_first + k * job->depth_step + column, 1}, count,
                               real_at(job->a, job->a_first + k));
        }
        epilogue_store(epilogue, sums, count, job->output_first + column, column, 1);
    }
}

static void multiply_integer_row(const struct matmul *matmul, const struct epilogue *epilogue,
                                 const struct row_job *job)
{
    for (int64_t column = 0; column < matmul->columns; column++) {
        int64_t sum = epilogue->bias ? integer_at(epilogue->bias, column) : 0;
        if (epilogue->residual)
            sum = wrapping_add(sum, integer_at(epilogue->residual, job->output_first + column));
        for (int64_t k = 0; k < matmul->depth; k++) {
            const int64_t b = integer_at(job->b, job->b_first + k * job->depth_step + column * job->column_step);
            sum = wrapping_add(sum, wrapping_mul(integer_at(job->a, job->a_first + k), b));
        }
        set_integer(epilogue->output, job->output_first + column, sum);
    }
}

static restride_status matmul_reference(const struct op_call *call)
{
    const struct matmul matmul = matmul_of(call);
    const struct epilogue epilogue = epilogue_of(call);
    const struct tensor a_matrices = {.shape = matmul.a_batch};
    const struct tensor b_matrices = {.shape = matmul.b_batch};
    restride_shape batch;
    TRY(broadcast_shapes(call->dims, &matmul.a_batch, &matmul.b_batch, &batch));
    struct walk_axis axes[RESTRIDE_MAX_RANK];
    broadcast_axes(&batch, (const struct tensor *const[]){&a_matrices, &b_matrices}, 2, axes);

    struct row_job job = {.a = call->inputs[0],
                          .b = call->inputs[1],
                          .depth_step = matmul.transpose_b ? 1 : matmul.columns,
                          .column_step = matmul.transpose_b ? matmul.depth : 1};
    const bool is_float = type_is_float(job.a->type);
    struct walk walk;
    for (walk_start(&walk, axes, batch.rank); walk.has_row; walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++)
            for (int64_t row = 0; row < matmul.rows; row++) {
                TRY(check_cancelled(call->is_cancelled));
                job.a_first = (walk_offset(&walk, 0, i) * matmul.rows + row) * matmul.depth;
                job.b_first = walk_offset(&walk, 1, i) * matmul.depth * matmul.columns;
                (is_float ? multiply_real_row : multiply_integer_row)(&matmul, &epilogue, &job);
                job.output_first += matmul.columns;
            }
    return RESTRIDE_OK;
}

static const struct attr_schema matmul_attrs[] = {INT_SCHEMA("transpose_b", 0), INT_SCHEMA("accuracy_level", 0),
                                                  EPILOGUE_SCHEMAS};

const struct op_def matmul_op = {"MatMul", TRAIT_HAS_EPILOGUE, ARITY(2, 4), ATTRS(matmul_attrs),
                                 RULES(matmul_types, matmul_shapes, matmul_reference, matmul_work)};
