#include "plugin_cpu/kernels/gemm/gemm.h"

#include <math.h>

double gemm_cost(enum isa isa, int64_t rows, int64_t columns, int64_t depth)
{
    /* A core needs about eight independent sums to keep its multiply-add units busy. */
    const double busy_sums = 8;
    const double epilogue_operations = 5;
    const int64_t tile_vectors = gemm_kernels_for(isa)->tile_columns / isa_lanes(isa);
    const int64_t vectors = ceil_div(columns, isa_lanes(isa));
    const double tile_rows = (double)rows / (double)ceil_div(rows, TILE_ROWS);
    const int64_t whole_tiles = vectors / tile_vectors;
    double sums = (double)whole_tiles * fmax(busy_sums, tile_rows * (double)tile_vectors);
    if (vectors % tile_vectors)
        sums += fmax(busy_sums, tile_rows * (double)(vectors % tile_vectors));
    return vector_cost((double)ceil_div(rows, TILE_ROWS) * sums * ((double)depth + epilogue_operations));
}

double overlapped_cost(double compute_cost, double memory_cost)
{
    return fmax(compute_cost, memory_cost) + 0.2 * fmin(compute_cost, memory_cost);
}
