#ifndef PLUGIN_CPU_KERNELS_QUANTIZED_QUANTIZED_H
#define PLUGIN_CPU_KERNELS_QUANTIZED_QUANTIZED_H

#include "plugin_cpu/kernels/kernel.h"

offer_function offer_requantize, offer_byte_chain, offer_dynamic_quantize;

/* Whether the node is a QuantizeLinear or a DequantizeLinear between float32 and bytes, with one scale for them all. */
bool is_plain_quantize(const restride_node *node);
bool is_plain_dequantize(const restride_node *node);

/* Adds those of the node's inputs from `first` to `last` that are there and no single constants, as dense
 * operands. */
void candidate_reads_parameters(struct candidate *candidate, const restride_node *node, size_t first, size_t last);

/* Where among the candidate's inputs a value is read densely; NO_OPERAND for NULL. */
int parameter_operand(const struct candidate *candidate, const restride_value *value);

#endif
