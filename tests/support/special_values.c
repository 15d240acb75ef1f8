#include "tests/support/special_values.h"

#include "ir/base/shape.h"

#include <math.h>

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
