/* Pools of channels-last bytes: their largest, or the mean of what they stand for. */
#ifndef PLUGIN_CPU_KERNELS_POOL_BYTES_H
#define PLUGIN_CPU_KERNELS_POOL_BYTES_H

#include "plugin_cpu/kernels/pool/pool.h"
#include "plugin_cpu/kernels/quantized/quant_params.h"

struct byte_pool {
    struct pool_window window;
    const struct byte_pool_kernels *kernels;
    struct quant_params input, result;
    bool gives_floats;
};

/* One row of the output. The addresses are at the first of some channels. */
struct byte_pool_row {
    const uint8_t *const *inputs; /* the window's rows that are inside */
    int64_t input_count, input_stride;
    void *output;
    int64_t output_stride, channels;
    float scale; /* the factor of 1 / divisor that is not the width's */
};

struct byte_pool_kernels {
    void (*pool_row)(const struct byte_pool *pool, const struct byte_pool_row *row);
};

DECLARE_PER_ISA(byte_pool_kernels);

bool is_byte_max_pool(const restride_node *node);
double byte_max_pool_cost(const restride_device *device, const restride_node *node);
restride_status byte_max_pool_bind(const restride_device *device, const restride_binder *binder,
                                   const restride_node *node, struct byte_pool *pool);

static inline size_t byte_pool_scratch_bytes(const struct byte_pool *pool)
{
    return (size_t)(pool->window.depth.window.kernel * pool->window.height.window.kernel) * sizeof(void *);
}

/* The rows are counted over the output's depth and height. `output` is the whole image's, at channel 0. */
void byte_pool_run(const struct byte_pool *pool, const struct byte_image *image, struct part rows, struct part channels,
                   void *output, int64_t output_stride, void *scratch);

#endif
