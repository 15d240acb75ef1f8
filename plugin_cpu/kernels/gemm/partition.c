#include "plugin_cpu/kernels/gemm/partition.h"

enum { MOST_ROWS = 256, ENOUGH_ROWS = 24 };

int64_t unit_of_columns(const restride_device *device, int64_t tile_columns, int64_t rows, int64_t columns)
{
    int64_t unit = round_up(tile_columns, PANEL);
    while (unit > PANEL && ceil_div(rows, 2 * TILE_ROWS) * ceil_div(columns, unit) < device->threads)
        unit /= 2;
    return unit;
}

struct partition partition_gemm(const restride_device *device, const struct gemm_size *size)
{
    const int64_t rows = size->row_units * size->rows_per_unit;
    const int64_t weights = size->depth * size->column_units * size->columns_per_unit;
    const int64_t wanted = ceil_div(items_for_threads(device, size->cost), size->batches);

    /* A block of `a` is read again for each strip of columns, so it has to stay in the L2 cache. */
    const int64_t cached_floats = (int64_t)(device->machine.l2_bytes / 2 / sizeof(float));
    const int64_t most_rows = clamp_i64(cached_floats / min_i64(size->a_floats_per_row, 1024), ENOUGH_ROWS, MOST_ROWS);
    struct partition partition = {
        .batches = size->batches,
        .rows = {size->row_units, 1, ceil_div(size->row_units, max_i64(1, most_rows / size->rows_per_unit))},
        .columns = {size->column_units, 1},
        .columns_outermost = weights > size->batches * rows * size->a_floats_per_row,
    };
    if (!partition.columns_outermost) {
        const int64_t comfortable = clamp_i64(rows / ENOUGH_ROWS, 1, size->row_units);
        const int64_t balanced = round_up(max_i64(partition.rows.count, min_i64(wanted, comfortable)),
                                          size->batches == 1 ? min_i64(wanted, device->threads) : 1);
        partition.rows.count =
            min_i64(size->row_units, max_i64(partition.rows.count, min_i64(balanced, ceil_div(rows, TILE_ROWS))));
    }
    partition.columns.count = min_i64(size->column_units, ceil_div(wanted, partition.rows.count));
    if (partition.columns_outermost && wanted >= device->threads)
        partition.columns.count = min_i64(size->column_units, round_up(partition.columns.count, device->threads));
    if (partition.rows.count * partition.columns.count < wanted)
        partition.rows.count =
            max_i64(partition.rows.count, min_i64(ceil_div(wanted, partition.columns.count),
                                                  min_i64(size->row_units, ceil_div(rows, 2 * TILE_ROWS))));
    return partition;
}

struct block partition_block(const struct partition *partition, size_t item)
{
    struct part columns = {0};
    if (!partition->columns_outermost)
        columns = parts_take(&partition->columns, &item);
    const struct part rows = parts_take(&partition->rows, &item);
    if (partition->columns_outermost)
        columns = part_at(&partition->columns, (int64_t)item / partition->batches);
    return (struct block){(int64_t)item % partition->batches, rows.first, rows.end, columns.first, columns.end};
}
