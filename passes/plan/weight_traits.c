#include "passes/plan/weight_traits.h"

#include "base/sizes.h"
#include "ir/tensor/shape.h"

#include <math.h>
#include <string.h>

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

static restride_status find_exact_filter(const struct value *weights, bool *found)
{
    const restride_shape *shape = &weights->tensor.shape;
    if (shape_product(shape, 2, shape->rank) <= 1)
        return RESTRIDE_OK;
    const int64_t filter_floats = shape_product(shape, 1, shape->rank);
    struct weight_reader reader = {weights->constant};
    for (int64_t filter = 0; filter_floats && filter < shape->dims[0] && !*found; filter++)
        TRY(check_filter(&reader, filter * filter_floats, (filter + 1) * filter_floats, found));
    return RESTRIDE_OK;
}

/* The last place of 0.5 is that of float16's subnormals. */
static uint32_t misses_float16(float weight, uint32_t bits)
{
    const float size = fabsf(weight);
    return (bits & 0x1fff) | !(size <= 65504) | ((size < 0x1p-14F) & (size + 0.5F - 0.5F != size));
}

static restride_status find_narrowest_type(const struct constant *constant, restride_type *type)
{
    enum { SCANNED_FLOATS = 4096 };
    uint32_t past_float16 = 0, past_bfloat16 = 0;
    float chunk[SCANNED_FLOATS] = {0};
    for (size_t done = 0; done < constant->bytes && !(past_float16 && past_bfloat16); done += sizeof chunk) {
        TRY(constant_read(constant, done, (size_t)min_i64(sizeof chunk, (int64_t)(constant->bytes - done)), chunk));
        for (int i = 0; i < SCANNED_FLOATS; i++) {
            uint32_t bits;
            memcpy(&bits, &chunk[i], sizeof bits);
            past_float16 |= misses_float16(chunk[i], bits);
            past_bfloat16 |= bits & 0xffff;
        }
    }
    *type = !past_float16 ? RESTRIDE_FLOAT16 : !past_bfloat16 ? RESTRIDE_BFLOAT16 : RESTRIDE_FLOAT32;
    return RESTRIDE_OK;
}

static restride_status note_narrowest_type(const struct constant *constant, restride_type *type)
{
    /* Smaller weights stay in the caches. */
    const size_t least_narrowed_bytes = 64 << 10;
    if (constant->bytes >= least_narrowed_bytes && !constant->narrow_type)
        return find_narrowest_type(constant, type);
    *type = constant->bytes < least_narrowed_bytes ? RESTRIDE_FLOAT32 : constant->narrow_type;
    return RESTRIDE_OK;
}

restride_status find_weight_traits(const struct node *node, restride_value *shown)
{
    const struct value *weights = node->inputs[1];
    if (!weights->constant || weights->tensor.type != RESTRIDE_FLOAT32)
        return RESTRIDE_OK;
    struct constant_notes *notes = constant_notes(weights->constant);
    if (node->op == OP_CONV && !notes->filters_are_checked) {
        TRY(find_exact_filter(weights, &notes->has_exact_filter));
        notes->filters_are_checked = true;
    }
    if (!notes->narrowest_type)
        TRY(note_narrowest_type(weights->constant, &notes->narrowest_type));
    shown->has_exact_filter |= node->op == OP_CONV && notes->has_exact_filter;
    shown->narrowest_type = notes->narrowest_type;
    return RESTRIDE_OK;
}
