/* Compression of float32 constants to float16, by the rules of OpenVINO's converter, except that none is clamped. */
#ifndef SERIALIZE_COMPRESS_H
#define SERIALIZE_COMPRESS_H

#include "restride/types.h"

/* What the elements of one constant would lose. Start from zeros. */
struct float16_survey {
    size_t count;
    size_t misfits;     /* too large, or too small for a normal float16 */
    bool loses_a_unit;  /* some finite element would move by more than 1 */
    bool first_is_lost; /* the first element would move by more than a ten-thousandth of itself */
};

void float16_survey_add(struct float16_survey *survey, const float *values, size_t count);
bool float16_suits(const struct float16_survey *survey);

/* Rounds to the nearest, ties to even. Finite values that are too large become 65504; infinities and NaNs stay. */
void float16_compress(uint16_t *to, const float *values, size_t count);

#endif
