/* Arithmetic on sizes. The checked forms return false on overflow. */
#ifndef BASE_SIZES_H
#define BASE_SIZES_H

#include "restride/types.h"

#define checked_add(a, b, sum) (!__builtin_add_overflow(a, b, sum))
#define checked_sub(a, b, difference) (!__builtin_sub_overflow(a, b, difference))
#define checked_mul(a, b, product) (!__builtin_mul_overflow(a, b, product))

static inline int64_t min_i64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp_i64(int64_t value, int64_t low, int64_t high)
{
    return max_i64(low, min_i64(value, high));
}

/* For a >= 0 and b > 0. */
static inline int64_t ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline int64_t round_up(int64_t a, int64_t multiple)
{
    return ceil_div(a, multiple) * multiple;
}

#endif
