#include "plugin_cpu/kernels/gemm/gemm.h"

static int products_in_a_lane(const struct microkernel *kernel)
{
    const bool has_bytes = kernel->type == GEMM_INT8 || kernel->quantize_row;
    return has_bytes ? 4 : kernel->round_row ? kernel->depth_step : 1;
}

double peak_cost(const restride_device *device, const struct microkernel *kernel, double flops)
{
    const int products = kernel->multiply_adds == TILE_MULTIPLIES ? 16 * 16 * CACHE_LINE_BYTES * 8 / kernel->weight_bits
                                                                  : kernel->lanes * products_in_a_lane(kernel);
    return cost_of(device, kernel->multiply_adds, flops / 2 / products);
}

double tiles_cost(const restride_device *device, const struct microkernel *kernel, int64_t rows, int64_t columns,
                  int64_t depth)
{
    /* A core needs about eight independent sums to keep its multiply-add units busy. */
    const double busy_sums = 8;
    const int64_t tile_vectors = kernel->tile_columns / kernel->lanes;
    const int64_t vectors = ceil_div(columns, kernel->lanes), row_tiles = ceil_div(rows, kernel->tile_rows);
    const double tile_rows = (double)rows / (double)row_tiles;
    const int64_t whole_tiles = vectors / tile_vectors;
    double sums = (double)whole_tiles * fmax(busy_sums, tile_rows * (double)tile_vectors);
    if (vectors % tile_vectors)
        sums += fmax(busy_sums, tile_rows * (double)(vectors % tile_vectors));
    sums *= (double)row_tiles;
    if (kernel->multiply_adds == TILE_MULTIPLIES) {
        const int64_t tiles = row_tiles * vectors * ceil_div(depth * kernel->weight_bits / 8, CACHE_LINE_BYTES);
        return cost_of(device, TILE_MULTIPLIES, (double)tiles) + cost_of(device, CALLS, (double)(whole_tiles + 1)) +
               cost_of(device, VECTOR_OPERATIONS, (double)(rows * vectors) * kernel->final_operations);
    }
    const int64_t steps = ceil_div(depth, products_in_a_lane(kernel));
    return cost_of(device, kernel->multiply_adds, sums * (double)steps) +
           cost_of(device, VECTOR_OPERATIONS, sums * kernel->final_operations);
}

double overlapped_cost(double compute_cost, double memory_cost)
{
    return fmax(compute_cost, memory_cost) + 0.2 * fmin(compute_cost, memory_cost);
}

double rounding_cost(const restride_device *device, double count)
{
    return cost_of(device, VECTOR_OPERATIONS, 4 * count / isa_lanes(device->isa));
}
