/* Det, by elimination with partial pivoting. */
#include "base/memory.h"
#include "ir/ops/rules.h"

static restride_status det_shapes(const struct op_call *call)
{
    restride_shape shape = call->inputs[0]->shape;
    TRY(require_rank(call->inputs[0], 2, "the input"));
    if (dims_conflict(shape.dims[shape.rank - 1], shape.dims[shape.rank - 2]))
        return INVALID_MODEL("the matrices of %s are not square", shape_text(&shape).chars);
    shape.rank -= 2;
    call->outputs[0]->shape = shape;
    return RESTRIDE_OK;
}

/* Gives the factor by which that changes the determinant. */
static double move_up_best_row(double *matrix, int64_t size, int64_t column)
{
    int64_t best = column;
    for (int64_t row = column + 1; row < size; row++)
        if (isnan(matrix[row * size + column]) ||
            fabs(matrix[row * size + column]) > fabs(matrix[best * size + column]))
            best = row;
    for (int64_t i = column; i < size; i++) {
        const double moved = matrix[best * size + i];
        matrix[best * size + i] = matrix[column * size + i];
        matrix[column * size + i] = moved;
    }
    return best == column ? 1 : -1;
}

static restride_status store_determinant(const struct op_call *call, int64_t item, double *matrix, int64_t size)
{
    double product = 1;
    for (int64_t column = 0; column < size; column++) {
        TRY(check_cancelled(call->is_cancelled));
        product *= move_up_best_row(matrix, size, column);
        const double *pivots = matrix + column * size;
        product *= pivots[column];
        for (int64_t row = column + 1; row < size && pivots[column] != 0; row++) {
            const double factor = matrix[row * size + column] / pivots[column];
            for (int64_t i = column + 1; i < size; i++)
                matrix[row * size + i] -= factor * pivots[i];
        }
    }
    set_real(call->outputs[0], item, product);
    return RESTRIDE_OK;
}

static restride_status det_reference(const struct op_call *call)
{
    const struct tensor *x = call->inputs[0];
    const int64_t size = x->shape.dims[x->shape.rank - 1];
    double *matrix = memory_zeroed((size_t)(size * size), sizeof *matrix);
    TRY_ALLOC(matrix);
    restride_status status = RESTRIDE_OK;
    for (int64_t item = 0, count = tensor_count(call->outputs[0]); status == RESTRIDE_OK && item < count; item++) {
        for (int64_t i = 0; i < size * size; i++)
            matrix[i] = real_at(x, item * size * size + i);
        status = store_determinant(call, item, matrix, size);
    }
    memory_free(matrix);
    return status;
}

const struct op_def det_op = {"Det", ARITY(1, 1), RULES(types_all_floats, det_shapes, det_reference, row_squared_work)};
