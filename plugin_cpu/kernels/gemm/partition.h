/* Cuts products into work items. The cut follows the number of threads, and changes no result. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_PARTITION_H
#define PLUGIN_CPU_KERNELS_GEMM_PARTITION_H

#include "plugin_cpu/kernels/gemm/gemm.h"

/* `batches` products alike. Rows and columns are counted in the units in which they can be cut. */
struct product_size {
    int64_t batches;
    int64_t row_units, rows_per_unit;
    int64_t column_units, columns_per_unit;
    int64_t a_floats_per_row, depth;
    double cost;
};

struct partition {
    int64_t batches;
    int64_t row_units, row_blocks;
    int64_t column_units, column_blocks;
    bool columns_outermost; /* so that each thread streams its own share of the weights */
};

/* In units. */
struct block {
    int64_t batch;
    int64_t first_row, end_row;
    int64_t first_column, end_column;
};

/* Enough items to balance the threads, unless they would be too small to be worth handing out. */
int64_t items_for_threads(const restride_device *device, double cost);

/* Columns are cut at the width of a tile, or more finely if that would leave threads without an item. */
int64_t unit_of_columns(const restride_device *device, int64_t tile_columns, int64_t rows, int64_t columns);

struct partition partition_product(const restride_device *device, const struct product_size *size);

static inline size_t partition_items(const struct partition *partition)
{
    return (size_t)(partition->batches * partition->row_blocks * partition->column_blocks);
}

/* Where part `index` starts when `total` is cut into `parts` that differ by at most 1. */
static inline int64_t share_start(int64_t total, int64_t parts, int64_t index)
{
    return total / parts * index + total % parts * index / parts;
}

struct block partition_block(const struct partition *partition, size_t item);

#endif
