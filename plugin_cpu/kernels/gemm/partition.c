#include "plugin_cpu/kernels/gemm/partition.h"

#include <math.h>

enum { ITEMS_PER_THREAD = 4, MOST_ROWS = 256, ENOUGH_ROWS = 24 };

static const double least_item_cost = 3000;

int64_t items_for_threads(const restride_device *device, double cost)
{
    const int64_t affordable = (int64_t)fmin(cost / least_item_cost, ITEMS_PER_THREAD * device->threads);
    if (device->threads == 1)
        return 1;
    return affordable > device->threads ? affordable - affordable % device->threads : max_i64(1, affordable);
}

int64_t unit_of_columns(const restride_device *device, int64_t tile_columns, int64_t rows, int64_t columns)
{
    int64_t unit = round_up(tile_columns, PANEL);
    while (unit > PANEL && ceil_div(rows, 2 * TILE_ROWS) * ceil_div(columns, unit) < device->threads)
        unit /= 2;
    return unit;
}

struct partition partition_product(const restride_device *device, const struct product_size *size)
{
    const int64_t rows = size->row_units * size->rows_per_unit;
    const int64_t weights = size->depth * size->column_units * size->columns_per_unit;
    const int64_t wanted = ceil_div(items_for_threads(device, size->cost), size->batches);

    /* A block of `a` is read again for each strip of columns, so it has to stay in the L2 cache. */
    const int64_t cached_floats = (int64_t)(device->l2_bytes / 2 / sizeof(float));
    const int64_t most_rows = clamp_i64(cached_floats / min_i64(size->a_floats_per_row, 1024), ENOUGH_ROWS, MOST_ROWS);
    struct partition partition = {
        .batches = size->batches,
        .row_units = size->row_units,
        .column_units = size->column_units,
        .row_blocks = ceil_div(size->row_units, max_i64(1, most_rows / size->rows_per_unit)),
        .columns_outermost = weights > size->batches * rows * size->a_floats_per_row,
    };
    if (!partition.columns_outermost) {
        const int64_t comfortable = clamp_i64(rows / ENOUGH_ROWS, 1, size->row_units);
        const int64_t balanced = round_up(max_i64(partition.row_blocks, min_i64(wanted, comfortable)),
                                          size->batches == 1 ? min_i64(wanted, device->threads) : 1);
        partition.row_blocks =
            min_i64(size->row_units, max_i64(partition.row_blocks, min_i64(balanced, ceil_div(rows, TILE_ROWS))));
    }
    partition.column_blocks = min_i64(size->column_units, ceil_div(wanted, partition.row_blocks));
    if (partition.columns_outermost && wanted >= device->threads)
        partition.column_blocks = min_i64(size->column_units, round_up(partition.column_blocks, device->threads));
    if (partition.row_blocks * partition.column_blocks < wanted)
        partition.row_blocks =
            max_i64(partition.row_blocks, min_i64(ceil_div(wanted, partition.column_blocks),
                                                  min_i64(size->row_units, ceil_div(rows, 2 * TILE_ROWS))));
    return partition;
}

struct block partition_block(const struct partition *partition, size_t item)
{
    const int64_t row_items = partition->batches * partition->row_blocks;
    const int64_t row_item =
        partition->columns_outermost ? (int64_t)item % row_items : (int64_t)item / partition->column_blocks;
    const int64_t column =
        partition->columns_outermost ? (int64_t)item / row_items : (int64_t)item % partition->column_blocks;
    const int64_t row = row_item % partition->row_blocks;
    return (struct block){
        .batch = row_item / partition->row_blocks,
        .first_row = share_start(partition->row_units, partition->row_blocks, row),
        .end_row = share_start(partition->row_units, partition->row_blocks, row + 1),
        .first_column = share_start(partition->column_units, partition->column_blocks, column),
        .end_column = share_start(partition->column_units, partition->column_blocks, column + 1),
    };
}
