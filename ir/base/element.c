#include "ir/base/element.h"

#include "ir/base/status.h"

#include <math.h>
#include <string.h>

enum type_kind { KIND_NONE, KIND_FLOAT, KIND_SIGNED, KIND_UNSIGNED, KIND_BOOL };

static const struct type_row {
    const char *name;
    size_t bits;
    enum type_kind kind;
} types[] = {
    [RESTRIDE_UNDEFINED] = {"undefined", 0, KIND_NONE}, [RESTRIDE_FLOAT32] = {"float32", 32, KIND_FLOAT},
    [RESTRIDE_UINT8] = {"uint8", 8, KIND_UNSIGNED},     [RESTRIDE_INT8] = {"int8", 8, KIND_SIGNED},
    [RESTRIDE_UINT16] = {"uint16", 16, KIND_UNSIGNED},  [RESTRIDE_INT16] = {"int16", 16, KIND_SIGNED},
    [RESTRIDE_INT32] = {"int32", 32, KIND_SIGNED},      [RESTRIDE_INT64] = {"int64", 64, KIND_SIGNED},
    [RESTRIDE_BOOL] = {"bool", 8, KIND_BOOL},           [RESTRIDE_FLOAT16] = {"float16", 16, KIND_FLOAT},
    [RESTRIDE_FLOAT64] = {"float64", 64, KIND_FLOAT},   [RESTRIDE_UINT32] = {"uint32", 32, KIND_UNSIGNED},
    [RESTRIDE_UINT64] = {"uint64", 64, KIND_UNSIGNED},  [RESTRIDE_BFLOAT16] = {"bfloat16", 16, KIND_FLOAT},
};

static const struct type_row *row_of(restride_type type)
{
    return (size_t)type < COUNT_OF(types) && types[type].name ? &types[type] : &types[RESTRIDE_UNDEFINED];
}

const char *type_name(restride_type type)
{
    return row_of(type)->name;
}

restride_type type_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].name && strcmp(types[i].name, name) == 0)
            return (restride_type)i;
    return RESTRIDE_UNDEFINED;
}

size_t type_bits(restride_type type)
{
    return row_of(type)->bits;
}

size_t type_bytes(restride_type type)
{
    return row_of(type)->bits / 8;
}

bool type_is_float(restride_type type)
{
    return row_of(type)->kind == KIND_FLOAT;
}

bool type_is_signed_integer(restride_type type)
{
    return row_of(type)->kind == KIND_SIGNED;
}

bool type_is_unsigned_integer(restride_type type)
{
    return row_of(type)->kind == KIND_UNSIGNED;
}

bool type_is_integer(restride_type type)
{
    return type_is_signed_integer(type) || type_is_unsigned_integer(type);
}

static float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

float float16_to_float(uint16_t bits)
{
    const uint32_t sign = (uint32_t)(bits & 0x8000U) << 16;
    const uint32_t magnitude = bits & 0x7fffU;
    if (magnitude >= 0x7c00U)
        return float_from_bits(sign | 0x7f800000U | magnitude << 13);
    if (magnitude < 0x400U)
        return (sign ? -0x1p-24F : 0x1p-24F) * (float)magnitude;
    return float_from_bits(sign | ((magnitude << 13) + ((127U - 15U) << 23)));
}

float bfloat16_to_float(uint16_t bits)
{
    return float_from_bits((uint32_t)bits << 16);
}

/* Rounds in one step, since going through float32 would round twice. */
static uint16_t narrow_to_16_bits(double value, int fraction_bits)
{
    const int bias = (1 << (14 - fraction_bits)) - 1;
    const uint64_t infinity = (uint64_t)(2 * bias + 1) << fraction_bits;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint64_t sign = bits >> 48 & 0x8000U;
    if (isnan(value))
        return (uint16_t)(sign | infinity | 1U << (fraction_bits - 1));

    const int exponent = (int)(bits >> 52 & 0x7ffU) - 1023 + bias;
    const int dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 54)
        return (uint16_t)sign;
    const uint64_t significand = (bits & 0xfffffffffffffU) | (uint64_t)1 << 52;
    const uint64_t half = (uint64_t)1 << (dropped - 1);
    const uint64_t kept = (significand + half - 1 + (significand >> dropped & 1)) >> dropped;
    const uint64_t magnitude = kept + (exponent < 1 ? 0 : (uint64_t)(exponent - 1) << fraction_bits);
    return (uint16_t)(sign | (magnitude < infinity ? magnitude : infinity));
}

uint16_t float16_from_double(double value)
{
    return narrow_to_16_bits(value, 10);
}

uint16_t bfloat16_from_double(double value)
{
    return narrow_to_16_bits(value, 7);
}

/* C leaves a conversion out of range undefined; this gives what x86 does. */
static int64_t truncated(double value)
{
    return value >= -0x1p63 && value < 0x1p63 ? (int64_t)value : INT64_MIN;
}

static double get_float(restride_type type, const void *data, int64_t index)
{
    switch (type) {
    case RESTRIDE_FLOAT32:
        return ((const float *)data)[index];
    case RESTRIDE_FLOAT64:
        return ((const double *)data)[index];
    case RESTRIDE_FLOAT16:
        return float16_to_float(((const uint16_t *)data)[index]);
    default:
        return bfloat16_to_float(((const uint16_t *)data)[index]);
    }
}

static void set_float(restride_type type, void *data, int64_t index, double value)
{
    if (type == RESTRIDE_FLOAT32)
        ((float *)data)[index] = (float)value;
    else if (type == RESTRIDE_FLOAT64)
        ((double *)data)[index] = value;
    else
        ((uint16_t *)data)[index] = type == RESTRIDE_FLOAT16 ? float16_from_double(value) : bfloat16_from_double(value);
}

int64_t element_get_int(restride_type type, const void *data, int64_t index)
{
    switch (type) {
    case RESTRIDE_BOOL:
        return ((const uint8_t *)data)[index] != 0;
    case RESTRIDE_UINT8:
        return ((const uint8_t *)data)[index];
    case RESTRIDE_INT8:
        return ((const int8_t *)data)[index];
    case RESTRIDE_UINT16:
        return ((const uint16_t *)data)[index];
    case RESTRIDE_INT16:
        return ((const int16_t *)data)[index];
    case RESTRIDE_UINT32:
        return ((const uint32_t *)data)[index];
    case RESTRIDE_INT32:
        return ((const int32_t *)data)[index];
    case RESTRIDE_UINT64:
    case RESTRIDE_INT64:
        return ((const int64_t *)data)[index];
    default:
        return truncated(get_float(type, data, index));
    }
}

double element_get_double(restride_type type, const void *data, int64_t index)
{
    if (type_is_float(type))
        return get_float(type, data, index);
    const int64_t value = element_get_int(type, data, index);
    return type == RESTRIDE_UINT64 ? (double)(uint64_t)value : (double)value;
}

void element_set_int(restride_type type, void *data, int64_t index, int64_t value)
{
    if (type == RESTRIDE_FLOAT32)
        ((float *)data)[index] = (float)value;
    else if (type_is_float(type))
        set_float(type, data, index, (double)value);
    else if (type_bits(type) == 8)
        ((uint8_t *)data)[index] = type == RESTRIDE_BOOL ? value != 0 : (uint8_t)value;
    else if (type_bits(type) == 16)
        ((uint16_t *)data)[index] = (uint16_t)value;
    else if (type_bits(type) == 32)
        ((uint32_t *)data)[index] = (uint32_t)value;
    else
        ((int64_t *)data)[index] = value;
}

void element_set_double(restride_type type, void *data, int64_t index, double value)
{
    if (type_is_float(type))
        set_float(type, data, index, value);
    else if (type == RESTRIDE_BOOL)
        element_set_int(type, data, index, value != 0);
    else if (type == RESTRIDE_UINT64 && value >= 0x1p63 && value < 0x1p64)
        ((uint64_t *)data)[index] = (uint64_t)value;
    else
        element_set_int(type, data, index, truncated(value));
}
