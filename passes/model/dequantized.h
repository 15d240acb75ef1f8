/* Floats that are quantised values times a scale, in ONNX's spelling or in OpenVINO's. */
#ifndef PASSES_MODEL_DEQUANTIZED_H
#define PASSES_MODEL_DEQUANTIZED_H

#include "passes/model/match.h"

enum { NO_AXIS = -1 };

/* The quantised values have the elements of the matched value, in its order. The scale and the zero point each have one
 * element, or in row-major order one for each position along the axis, or one for each block. They may be of any type.
 */
struct dequantized {
    struct value *quantized, *scale, *zero; /* the zero point may be NULL */
    int axis;                               /* of the matched value; NO_AXIS if one scale and zero point serve it all */
    int64_t block;                          /* 0 unless the axis is cut into blocks */
};

/* For a float32 DequantizeLinear of integers; or a Cast, perhaps a Sub, a Mul, and perhaps a Reshape that joins blocks.
 */
bool match_dequantized(const struct value *value, struct dequantized *match);

/* For a Cast of bytes to int32, and perhaps a Sub of their zero point. There is no scale. */
bool match_centred_bytes(const struct value *value, struct dequantized *match);

/* Whether the quantised values are bytes that are not cut into blocks, and their type can hold the zero point. */
bool has_byte_values(const struct dequantized *factor);

/* What the bytes of a QuantizeLinear or a DequantizeLinear stand for. */
struct byte_meaning {
    restride_type type;
    double scale, zero;
};

/* For such a node, or NULL, between float32 and bytes, with a constant scale that is ordinary and one zero point. */
bool match_byte_meaning(const struct node *node, struct byte_meaning *meaning);

static inline bool same_byte_meaning(const struct byte_meaning *a, const struct byte_meaning *b)
{
    return a->type == b->type && a->scale == b->scale && a->zero == b->zero;
}

/* Whether constant folding will make a constant of it, as far as a few nodes tell. */
bool folds_to_constant(const struct value *value);

#endif
