#include "serialize/compress.h"

#include "ir/tensor/element.h"

#include <math.h>
#include <string.h>

/* The bits of float32 magnitudes, which compare as the numbers do. */
enum {
    LEAST_NORMAL_BITS = 0x38800000, /* 2^-14 */
    ONE_HALF_BITS = 0x3f000000,
    COARSE_BITS = 0x45800000,  /* 4096, from where on rounding can cost more than 1 */
    LARGEST_BITS = 0x477fe000, /* 65504 */
    INFINITY_BITS = 0x7f800000,
    MAGNITUDE_MASK = 0x7fffffff,
};

/* Loops over this many elements, without branches, are what compilers vectorise at -O2. */
enum { BLOCK = 64 };

static inline int32_t bits_of(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline int32_t choose(bool condition, int32_t yes, int32_t no)
{
    return no ^ ((yes ^ no) & -(int32_t)condition);
}

static inline uint16_t narrowed(float value)
{
    const int32_t magnitude = bits_of(value) & MAGNITUDE_MASK;
    const int32_t clamped = choose(magnitude > LARGEST_BITS, LARGEST_BITS, magnitude);
    const int32_t normal = (clamped - ((127 - 15) << 23) + 0xfff + (clamped >> 13 & 1)) >> 13;
    /* Beside 0.5, a float32's last digit is worth a subnormal float16's, so the addition does the rounding. */
    const int32_t subnormal = bits_of(fabsf(value) + 0.5F) - ONE_HALF_BITS;
    const int32_t finite = choose(magnitude < LEAST_NORMAL_BITS, subnormal, normal);
    const int32_t special = choose(magnitude > INFINITY_BITS, 0x7e00, 0x7c00);
    return (uint16_t)(choose(magnitude >= INFINITY_BITS, special, finite) | (bits_of(value) >> 16 & 0x8000));
}

void float16_compress(uint16_t *to, const float *values, size_t count)
{
    for (; count >= BLOCK; count -= BLOCK, values += BLOCK, to += BLOCK) {
        uint16_t block[BLOCK];
        for (int i = 0; i < BLOCK; i++)
            block[i] = narrowed(values[i]);
        memcpy(to, block, sizeof block);
    }
    for (size_t i = 0; i < count; i++)
        to[i] = narrowed(values[i]);
}

static float rounding_error(float value)
{
    return fabsf(float16_to_float(narrowed(value)) - value);
}

static void survey_block(struct float16_survey *survey, const float *values)
{
    int32_t misfits = 0;
    int32_t coarse = 0;
    for (int i = 0; i < BLOCK; i++) {
        const int32_t magnitude = bits_of(values[i]) & MAGNITUDE_MASK;
        misfits += (magnitude > LARGEST_BITS) | ((magnitude != 0) & (magnitude < LEAST_NORMAL_BITS));
        coarse += magnitude > COARSE_BITS;
    }
    survey->misfits += (size_t)misfits;
    for (int i = 0; coarse && i < BLOCK; i++)
        survey->loses_a_unit |= isfinite(values[i]) && rounding_error(values[i]) > 1;
}

void float16_survey_add(struct float16_survey *survey, const float *values, size_t count)
{
    if (count && !survey->count)
        survey->first_is_lost = rounding_error(values[0]) > 1e-4F * fabsf(values[0]);
    survey->count += count;
    for (; count >= BLOCK; count -= BLOCK, values += BLOCK)
        survey_block(survey, values);
    float rest[BLOCK] = {0};
    memcpy(rest, values, count * sizeof *values);
    survey_block(survey, rest);
}

bool float16_suits(const struct float16_survey *survey)
{
    /* A scalar's error is the same in every element that it touches, and does not average out. */
    if (survey->count == 1 && survey->first_is_lost)
        return false;
    return !survey->loses_a_unit && 4 * survey->misfits < 3 * survey->count;
}
