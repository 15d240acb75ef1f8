/* Chooses the parts of a GEMM's rows and columns. They follow the number of threads, and change no result. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_PARTITION_H
#define PLUGIN_CPU_KERNELS_GEMM_PARTITION_H

#include "plugin_cpu/kernels/gemm/gemm.h"

/* `batches` GEMMs alike. Rows and columns are counted in the units in which they can be cut. */
struct gemm_size {
    int64_t batches;
    int64_t row_units, rows_per_unit;
    int64_t column_units, columns_per_unit;
    int64_t a_floats_per_row, depth;
    double cost;
};

struct partition {
    int64_t batches;
    struct parts rows, columns; /* of units */
    bool columns_outermost;     /* so that each thread streams its own share of the weights */
};

/* In units. */
struct block {
    int64_t batch;
    int64_t first_row, end_row;
    int64_t first_column, end_column;
};

/* Columns are cut at the width of a tile, or more finely if that would leave threads without an item. */
int64_t unit_of_columns(const restride_device *device, int64_t tile_columns, int64_t rows, int64_t columns);

struct partition partition_gemm(const restride_device *device, const struct gemm_size *size);

static inline size_t partition_items(const struct partition *partition)
{
    return (size_t)(partition->batches * partition->rows.count * partition->columns.count);
}

struct block partition_block(const struct partition *partition, size_t item);

#endif
