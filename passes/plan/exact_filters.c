#include "passes/plan/exact_filters.h"

#include "ir/base/shape.h"
#include "ir/base/sizes.h"

#include <math.h>

enum { CHUNK_FLOATS = 256 };

struct weight_reader {
    const struct constant *constant;
    int64_t first, end; /* of the chunk */
    float chunk[CHUNK_FLOATS];
};

static restride_status read_weight(struct weight_reader *reader, int64_t index, float *weight)
{
    if (index >= reader->end) {
        reader->first = index;
        reader->end = min_i64(index + CHUNK_FLOATS, (int64_t)(reader->constant->bytes / sizeof(float)));
        TRY(constant_read(reader->constant, (size_t)index * sizeof(float),
                          (size_t)(reader->end - index) * sizeof(float), reader->chunk));
    }
    *weight = reader->chunk[index - reader->first];
    return RESTRIDE_OK;
}

/* A filter of zeros gives zeros however it is applied. */
static restride_status check_filter(struct weight_reader *reader, int64_t first, int64_t end, bool *is_exact)
{
    bool has_nonzero = false;
    for (int64_t index = first; index < end; index++) {
        float weight;
        TRY(read_weight(reader, index, &weight));
        if (!(fabsf(weight) <= 0x1p16F) || weight * 256 != truncf(weight * 256))
            return RESTRIDE_OK;
        has_nonzero |= weight != 0;
    }
    *is_exact = has_nonzero;
    return RESTRIDE_OK;
}

restride_status find_exact_filter(const struct value *weights, bool *found)
{
    const restride_shape *shape = &weights->tensor.shape;
    *found = false;
    if (!weights->constant || weights->tensor.type != RESTRIDE_FLOAT32 || shape_product(shape, 2, shape->rank) <= 1)
        return RESTRIDE_OK;
    const int64_t filter_floats = shape_product(shape, 1, shape->rank);
    struct weight_reader reader = {weights->constant};
    for (int64_t filter = 0; filter_floats && filter < shape->dims[0] && !*found; filter++)
        TRY(check_filter(&reader, filter * filter_floats, (filter + 1) * filter_floats, found));
    return RESTRIDE_OK;
}
