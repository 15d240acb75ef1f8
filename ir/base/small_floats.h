/* The float types of up to 16 bits, as codes. */
#ifndef IR_BASE_SMALL_FLOATS_H
#define IR_BASE_SMALL_FLOATS_H

#include "ir/base/element.h"

double small_float_decode(restride_type type, unsigned code);
unsigned small_float_encode(restride_type type, double value, struct narrowing narrowing);

#endif
