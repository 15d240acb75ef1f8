/* A MatMul's operands as batches of matrices, whatever their ranks and strides. */
#ifndef PLUGIN_CPU_KERNELS_MATMUL_OPERANDS_H
#define PLUGIN_CPU_KERNELS_MATMUL_OPERANDS_H

#include "plugin_cpu/kernels/gemm/epilogue.h"
#include "plugin_cpu/kernels/gemm/weights.h"

offer_function offer_matmul, offer_sparse_row, offer_expert_matmul;

struct matmul_shape {
    restride_shape batch;
    int64_t rows, columns, depth;
};

/* Strides of 0 broadcast. */
struct matrix_strides {
    int64_t batch[RESTRIDE_MAX_RANK];
    int64_t row, column;
};

/* Of a MatMul or one of its quantised kin. */
struct matmul_shape any_matmul_shape(const restride_node *node);

/* Whether its input 1 is a constant that the whole batch shares. */
bool has_constant_matrix(const restride_node *node);

/* That matrix, and an ExpertMatMul's, without a micro-kernel. */
struct weight_matrix matmul_weights(const restride_node *node);
struct weight_matrix expert_weights(const restride_node *node);

/* Whether the micro-kernels can take a WeightOnlyMatMul's weights, and an ExpertMatMul's. */
bool has_blocks_in_words(const restride_node *node, int64_t depth);
bool has_packable_experts(const restride_node *node);

/* False unless the node is a float32 MatMul. */
bool float_matmul_shape_of(const restride_node *node, struct matmul_shape *shape);

/* For a tensor that broadcasts to the batch. A vector operand, and the result of one, lacks its rows or its columns. */
struct matrix_strides matrix_strides_of(const restride_desc *desc, const restride_shape *batch, bool has_rows,
                                        bool has_columns);

/* Of input 1, with its rows along the depth also under transpose_b. */
struct matrix_strides b_strides_of(const restride_node *node, const restride_desc *desc, const restride_shape *batch);

/* Matrices that follow each other in every operand, and share their weights, are one taller matrix. */
void merge_batch_into_rows(struct matmul_shape *shape, struct matrix_strides *a, struct matrix_strides *c,
                           struct matrix_strides *residual);

int64_t batch_offset(const restride_shape *batch, const struct matrix_strides *strides, int64_t index);

static inline double matmul_flops(const struct matmul_shape *shape)
{
    return 2.0 * (double)shape_count(&shape->batch) * (double)(shape->rows * shape->columns) * (double)shape->depth;
}

/* Whether a single row can meet `b` where it lies. */
static inline bool needs_no_packing(const struct matmul_shape *shape, const struct matrix_strides *b)
{
    return shape->rows == 1 && (b->row == 1 || b->column == 1);
}

/* With `b` packed on every run. */
double unpacked_matmul_cost(const restride_device *device, const struct matmul_shape *shape);

#endif
