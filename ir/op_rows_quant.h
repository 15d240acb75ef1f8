/* clang-format off */
/* ops/quantize.c, ops/quantized_product.c */
#define QUANT_OP_ROWS(X) \
    X(QUANTIZE, quantize) X(DEQUANTIZE, dequantize) X(DYNAMIC_QUANTIZE, dynamic_quantize) \
    X(QUANTIZED_ADD, quantized_add) X(MATMUL_INTEGER, matmul_integer) X(CONV_INTEGER, conv_integer) \
    X(QUANTIZED_MATMUL, quantized_matmul) X(QUANTIZED_CONV, quantized_conv) X(WEIGHT_ONLY_MATMUL, weight_only_matmul)
/* clang-format on */
