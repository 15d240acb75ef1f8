/* Element types, and single elements of any type. */
#ifndef IR_TENSOR_ELEMENT_H
#define IR_TENSOR_ELEMENT_H

#include "restride/types.h"

/* "float32", "int64" and so on; "undefined" for a number that is no type. */
const char *type_name(restride_type type);
restride_type type_named(const char *name);

/* 0 for a number that is no type. */
size_t type_bits(restride_type type);

/* The room for one element on its own. For more than one, ask elements_bytes. */
size_t type_bytes(restride_type type);

/* Whether several elements share a byte, with the first in the lowest bits. Such tensors are always dense, and two
 * threads must not write neighbouring elements. */
bool type_is_packed(restride_type type);

/* The bytes of so many dense elements, of a shape that shape_bytes has accepted. */
size_t elements_bytes(restride_type type, int64_t count);

/* Zeroes the bits that follow the last of so many packed elements in its byte. Other types have none. */
void clear_spare_bits(restride_type type, void *data, int64_t count);

bool type_is_float(restride_type type);
bool type_is_signed_integer(restride_type type);
bool type_is_unsigned_integer(restride_type type);
bool type_is_integer(restride_type type);

float float16_to_float(uint16_t bits);
float bfloat16_to_float(uint16_t bits);

/* To the nearest, ties to even. */
static inline uint16_t float_to_bfloat16(float number)
{
    const uint32_t bits = ((union {
                              float number;
                              uint32_t bits;
                          }){number})
                              .bits,
                   quiet = 0x400000;
    const bool is_nan = (bits & INT32_MAX) > 0x7f800000;
    return (uint16_t)((is_nan ? bits | quiet : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* From float16 or bfloat16 to float32, at any alignment. The halves may lie in the back half of `floats`. */
void halves_to_floats(restride_type type, const void *halves, void *floats, size_t count);

/* These convert as Cast does by default: a float truncates towards zero, an integer wraps, and the floats of up to 8
 * bits saturate. uint64 travels as its bits. A string reads as NaN, and is set to the empty one. */
double element_get_double(restride_type type, const void *data, int64_t index);
int64_t element_get_int(restride_type type, const void *data, int64_t index);
void element_set_double(restride_type type, void *data, int64_t index, double value);
void element_set_int(restride_type type, void *data, int64_t index, int64_t value);

static inline const char *element_get_string(const void *data, int64_t index)
{
    const char *string = ((const char *const *)data)[index];
    return string ? string : "";
}

/* In the order of Cast's round_mode. */
enum power_rounding { ROUND_POWER_UP, ROUND_POWER_DOWN, ROUND_POWER_NEAREST };

/* How a number becomes a float of 8 bits. */
struct narrowing {
    bool saturates;                     /* or else what is out of range becomes infinity or NaN */
    enum power_rounding power_rounding; /* for float8e8m0 */
};

void element_set_narrowed(restride_type type, void *data, int64_t index, double value, struct narrowing narrowing);

/* The bits of an element of up to 16 bits, as they are stored. */
unsigned element_get_code(restride_type type, const void *data, int64_t index);
void element_set_code(restride_type type, void *data, int64_t index, unsigned code);

#endif
