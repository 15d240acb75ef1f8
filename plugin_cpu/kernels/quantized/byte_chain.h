/* A chain of elementwise nodes from bytes to bytes, of which any part may be missing:
 *
 *   Lookup -> (QuantizedAdd | DequantizeLinear [Mul] [Add], by channel) [Relu | Clip] QuantizeLinear -> Lookup
 *
 * It runs as a step of its own, after a GEMM, or while a convolution's input is staged. Its results are the
 * reference's, bit for bit. */
#ifndef PLUGIN_CPU_KERNELS_QUANTIZED_BYTE_CHAIN_H
#define PLUGIN_CPU_KERNELS_QUANTIZED_BYTE_CHAIN_H

#include "plugin_cpu/kernels/quantized/quant_params.h"

enum { LONGEST_BYTE_CHAIN = 7 };

struct byte_chain {
    const restride_node *nodes[LONGEST_BYTE_CHAIN];
    size_t length;
    const restride_value *input;
    const restride_value *addend, *scale, *shift; /* each may be NULL */
    const restride_node *tables[2], *quantize;    /* likewise */
    struct quant_params terms[2], result;
    float low, high;
};

/* The longest one of at most so many nodes from `first` on, which may be NULL. It enters that by `input`, or with NULL
 * by the first input. */
bool byte_chain_match(const restride_node *first, const restride_value *input, size_t most, struct byte_chain *chain);

/* Of so many elements that are in the cache. */
double byte_chain_cost(const restride_device *device, const struct byte_chain *chain, double elements);

/* Strides count bytes. The result may take the place of the source. */
struct byte_rows {
    const uint8_t *from, *addend;
    uint8_t *to;
    int64_t from_stride, addend_stride, to_stride;
    const float *scale, *shift; /* for each column */
    int64_t rows, width;
};

struct byte_program {
    _Alignas(TABLE_BYTES / 4) uint8_t tables[2][TABLE_BYTES];
    bool has_table[2], computes;
    struct quant_params terms[2], result;
    float low, high;
    const struct lookup_kernels *lookup;
    const struct quantize_kernels *kernels;
};

restride_status byte_program_bind(const restride_device *device, const restride_binder *binder,
                                  const struct byte_chain *chain, const struct byte_program **program);
void byte_program_run(const struct byte_program *program, struct byte_rows rows);

struct lookup_kernels {
    void (*look_up)(const uint8_t *table, const struct byte_rows *rows);
};

DECLARE_PER_EXTENSION(lookup_kernels);

#endif
