#include "tests/support/special_values.h"

#include "ir/tensor/shape.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

void sprinkle_special_values(size_t index, restride_tensor *tensor)
{
    static const float values[] = {NAN, INFINITY, -INFINITY, NAN, 0};
    uint64_t random = index + 1;
    for (int64_t i = 0; tensor->type == RESTRIDE_FLOAT32 && i < shape_count(&tensor->shape); i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        const uint64_t choice = (random >> 33) % 300;
        if (choice < COUNT_OF(values))
            ((float *)tensor->data)[i] = values[choice];
    }
}

void scatter_special_values(uint64_t seed, restride_tensor *tensor)
{
    static const float values[] = {NAN, INFINITY, -INFINITY, -FLT_MAX, 1e30F, -1e30F, 1e7F, -1e7F, FLT_MAX, 1e20F, 300};
    const int64_t count = tensor->type == RESTRIDE_FLOAT32 ? shape_count(&tensor->shape) : 0;
    const uint64_t mixed = seed * 0x9e3779b97f4a7c15U;
    unsigned short random[] = {(uint16_t)(mixed >> 48), (uint16_t)(mixed >> 32), (uint16_t)(mixed >> 16)};
    /* Mostly few, and of few kinds: a NaN in every window would hide all else. */
    const int64_t places = nrand48(random) % 4 ? 1 + nrand48(random) % 3 : 1 + count / 60;
    const int64_t length = nrand48(random) % 5 ? 1 : 1 + nrand48(random) % (1 + count / 4 / places);
    const size_t first_kind = (size_t)nrand48(random), kind_count = (size_t)(1 + nrand48(random) % 3);
    for (int64_t place = 0; count && place < places; place++) {
        const float value = values[(first_kind + (size_t)nrand48(random) % kind_count) % COUNT_OF(values)];
        /* Kernels treat the ends apart, and pad with them. */
        const int64_t first = nrand48(random) % 8 ? nrand48(random) % count : nrand48(random) % 2 * (count - 1);
        for (int64_t i = first; i < first + length && i < count; i++)
            ((float *)tensor->data)[i] = value;
    }
}
