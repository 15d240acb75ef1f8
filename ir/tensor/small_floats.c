#include "ir/tensor/small_floats.h"

#include <math.h>
#include <string.h>

/* What the codes past the highest number mean. */
enum specials {
    INFINITY_AND_NAN,  /* as in IEEE 754 */
    NAN_ONLY,          /* the highest code */
    NAN_AS_MINUS_ZERO, /* there is one zero */
    NO_SPECIALS,
};

static const struct format {
    int bits, fraction_bits, bias;
    unsigned highest; /* the code of the highest finite number */
    enum specials specials;
} formats[] = {
    [RESTRIDE_FLOAT16] = {16, 10, 15, 0x7bff, INFINITY_AND_NAN},
    [RESTRIDE_BFLOAT16] = {16, 7, 127, 0x7f7f, INFINITY_AND_NAN},
    [RESTRIDE_FLOAT8E4M3FN] = {8, 3, 7, 0x7e, NAN_ONLY},
    [RESTRIDE_FLOAT8E4M3FNUZ] = {8, 3, 8, 0x7f, NAN_AS_MINUS_ZERO},
    [RESTRIDE_FLOAT8E5M2] = {8, 2, 15, 0x7b, INFINITY_AND_NAN},
    [RESTRIDE_FLOAT8E5M2FNUZ] = {8, 2, 16, 0x7f, NAN_AS_MINUS_ZERO},
    [RESTRIDE_FLOAT6E2M3] = {6, 3, 1, 0x1f, NO_SPECIALS},
    [RESTRIDE_FLOAT6E3M2] = {6, 2, 3, 0x1f, NO_SPECIALS},
    [RESTRIDE_FLOAT4E2M1] = {4, 1, 1, 0x7, NO_SPECIALS},
};

/* float8e8m0 is an exponent alone. */
enum { POWER_BIAS = 127, HIGHEST_POWER_CODE = 0xfe, POWER_NAN = 0xff };

static double power_of_two(int exponent)
{
    const uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

double small_float_decode(restride_type type, unsigned code)
{
    if (type == RESTRIDE_FLOAT8E8M0)
        return code == POWER_NAN ? NAN : power_of_two((int)code - POWER_BIAS);
    const struct format *format = &formats[type];
    const unsigned sign_bit = 1U << (format->bits - 1);
    const unsigned magnitude = code & (sign_bit - 1);
    const double sign = code & sign_bit ? -1 : 1;
    if (format->specials == NAN_AS_MINUS_ZERO && code == sign_bit)
        return NAN;
    if (magnitude > format->highest)
        return copysign(format->specials == INFINITY_AND_NAN && magnitude == format->highest + 1 ? INFINITY : NAN,
                        sign);
    const unsigned one = 1U << format->fraction_bits;
    const int exponent = magnitude < one ? 1 : (int)(magnitude >> format->fraction_bits);
    const unsigned significand = magnitude < one ? magnitude : one | (magnitude & (one - 1));
    return sign * significand * power_of_two(exponent - format->bias - format->fraction_bits);
}

/* The code that the magnitude would have if exponents had no upper end. It rounds in one step, ties to even, since
 * going through float32 would round twice. */
static uint64_t rounded_magnitude(const struct format *format, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const int exponent = (int)(bits >> 52 & 0x7ffU) - 1023 + format->bias;
    const int dropped = 52 - format->fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 54)
        return 0;
    const uint64_t significand = (bits & 0xfffffffffffffU) | (uint64_t)1 << 52;
    const uint64_t half = (uint64_t)1 << (dropped - 1);
    const uint64_t kept = (significand + half - 1 + (significand >> dropped & 1)) >> dropped;
    return kept + (exponent < 1 ? 0 : (uint64_t)(exponent - 1) << format->fraction_bits);
}

/* A format without NaN gives the zero of the other sign, as ONNX's reference does. */
static unsigned nan_code(const struct format *format, unsigned sign)
{
    const unsigned sign_bit = 1U << (format->bits - 1);
    switch (format->specials) {
    case INFINITY_AND_NAN:
        return sign | (format->highest + 1) | 1U << (format->fraction_bits - 1);
    case NAN_ONLY:
        return sign | (format->highest + 1);
    case NAN_AS_MINUS_ZERO:
        return sign_bit;
    default:
        return sign ^ sign_bit;
    }
}

static unsigned encode_power(double value, struct narrowing narrowing)
{
    const double magnitude = fabs(value);
    if (isnan(value))
        return POWER_NAN;
    if (magnitude < power_of_two(-POWER_BIAS))
        return narrowing.saturates ? 0 : POWER_NAN;
    if (magnitude > power_of_two(HIGHEST_POWER_CODE - POWER_BIAS))
        return narrowing.saturates ? HIGHEST_POWER_CODE : POWER_NAN;
    int exponent;
    const double significand = 2 * frexp(magnitude, &exponent);
    const bool goes_up = narrowing.power_rounding == ROUND_POWER_UP
                             ? significand > 1
                             : narrowing.power_rounding == ROUND_POWER_NEAREST && significand >= 1.5;
    return (unsigned)(exponent - 1 + goes_up + POWER_BIAS);
}

unsigned small_float_encode(restride_type type, double value, struct narrowing narrowing)
{
    if (type == RESTRIDE_FLOAT8E8M0)
        return encode_power(value, narrowing);
    const struct format *format = &formats[type];
    const unsigned sign = signbit(value) ? 1U << (format->bits - 1) : 0;
    if (isnan(value))
        return nan_code(format, sign);
    const uint64_t magnitude = rounded_magnitude(format, value);
    if (magnitude <= format->highest)
        return magnitude || format->specials != NAN_AS_MINUS_ZERO ? sign | (unsigned)magnitude : 0;
    if (format->specials == NO_SPECIALS || (narrowing.saturates && format->bits == 8))
        return sign | format->highest;
    return format->specials == INFINITY_AND_NAN ? sign | (format->highest + 1) : nan_code(format, sign);
}
