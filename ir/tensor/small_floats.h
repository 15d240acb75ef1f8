/* The float types of up to 16 bits, as codes. */
#ifndef IR_TENSOR_SMALL_FLOATS_H
#define IR_TENSOR_SMALL_FLOATS_H

#include "ir/tensor/element.h"

double small_float_decode(restride_type type, unsigned code);
unsigned small_float_encode(restride_type type, double value, struct narrowing narrowing);

#endif
