/* Element types, and single elements of any type. */
#ifndef IR_BASE_ELEMENT_H
#define IR_BASE_ELEMENT_H

#include "restride/types.h"

/* "float32", "int64" and so on; "undefined" for a number that is no type. */
const char *type_name(restride_type type);
restride_type type_named(const char *name);

/* 0 for a number that is no type. */
size_t type_bits(restride_type type);
size_t type_bytes(restride_type type);

bool type_is_float(restride_type type);
bool type_is_signed_integer(restride_type type);
bool type_is_unsigned_integer(restride_type type);
bool type_is_integer(restride_type type);

float float16_to_float(uint16_t bits);
float bfloat16_to_float(uint16_t bits);

/* These round to the nearest, ties to even. */
uint16_t float16_from_double(double value);
uint16_t bfloat16_from_double(double value);

/* These convert as Cast does: a float truncates towards zero, and an integer wraps. uint64 travels as its bits. */
double element_get_double(restride_type type, const void *data, int64_t index);
int64_t element_get_int(restride_type type, const void *data, int64_t index);
void element_set_double(restride_type type, void *data, int64_t index, double value);
void element_set_int(restride_type type, void *data, int64_t index, int64_t value);

#endif
