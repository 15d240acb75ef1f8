#ifndef PLUGIN_CPU_KERNELS_QUANTIZED_ROWS_H
#define PLUGIN_CPU_KERNELS_QUANTIZED_ROWS_H

#include "plugin_cpu/kernels/matmul/product.h"

/* Matrices that follow each other in every operand, and share their weights, are one taller matrix. */
static inline void merge_batch_into_rows(struct product_shape *shape, struct matrix_strides *a,
                                         struct matrix_strides *c, struct matrix_strides *residual)
{
    struct matrix_strides *operands[] = {a, c, residual};
    for (; shape->batch.rank > 0; shape->batch.rank--) {
        const int axis = shape->batch.rank - 1;
        for (size_t i = 0; i < COUNT_OF(operands) && shape->batch.dims[axis] > 1; i++) {
            if (shape->rows == 1)
                operands[i]->row = operands[i]->batch[axis];
            if (operands[i]->batch[axis] != shape->rows * operands[i]->row)
                return;
        }
        shape->rows *= shape->batch.dims[axis];
    }
}

#endif
