/* Pooling planar data, one axis after another through buffers that stay in L1. */
#ifndef PLUGIN_CPU_KERNELS_POOL_PLANAR_H
#define PLUGIN_CPU_KERNELS_POOL_PLANAR_H

#include "plugin_cpu/kernels/parts.h"
#include "plugin_cpu/kernels/pool/pool.h"

/* Floats after the last buffered row: for aligning the rows, and for lanes that are loaded but reach no result. */
#define POOL_BUFFER_SLACK 64

struct plane_strides {
    int64_t batch, plane, row;
};

/* The channels of 1-D data count as the rows of one plane, under a window of one row. */
struct planar_pool {
    struct pool_window window;
    int64_t planes; /* in one image */
    struct plane_strides input, output;
    struct parts layers, rows, columns; /* of the output; the layers are those of all planes of all images */
    bool goes_by_strips;
    int64_t band_rows;         /* the output rows that pass through the buffers at once */
    int64_t row_buffer_floats; /* the buffer of combined layers follows it */
};

/* Where the input rows of a band are. */
struct pool_source {
    const float *data; /* row `first_row` */
    int64_t first_row, pitch;
};

struct pool_band {
    struct pool_source source;
    struct part rows;
    float *output; /* the layer's first row */
    float scale;
};

/* For 3 by 3 windows at a stride of 1 or 2 that have at most one tap in the padding on each side. */
struct pool_strip_kernels {
    void (*pool_strips)(const struct pool_window *window, const struct pool_band *band);
};

DECLARE_PER_ISA(pool_strip_kernels);

struct pool_planar_kernels {
    restride_item_function run;
};

DECLARE_PER_ISA(pool_planar_kernels);

#endif
