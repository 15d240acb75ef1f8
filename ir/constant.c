#include "ir/constant.h"

#include "base/memory.h"
#include "base/pages.h"
#include "base/sizes.h"
#include "ir/tensor/element.h"

#include <inttypes.h>
#include <string.h>

restride_status constant_allocate(struct constant *constant, size_t bytes)
{
    *constant = (struct constant){.bytes = bytes, .data = memory_aligned(bytes)};
    TRY_ALLOC(constant->data);
    return RESTRIDE_OK;
}

restride_status constant_in_source(struct constant *constant, struct byte_source *source, uint64_t offset, size_t bytes)
{
    const uint64_t size = source_size(source);
    if (offset > size || bytes > size - offset)
        return INVALID_MODEL("%zu bytes at offset %" PRIu64 " reach past the end of %s, which has %" PRIu64 " bytes",
                             bytes, offset, source_name(source), size);
    *constant = (struct constant){.bytes = bytes, .source = source_retain(source), .offset = offset};
    return bytes <= RESTRIDE_SMALL_CONSTANT_BYTES ? constant_load(constant) : RESTRIDE_OK;
}

restride_status constant_widening(struct constant *constant, const struct constant *narrow, restride_type narrow_type)
{
    *constant = (struct constant){.bytes = 2 * narrow->bytes, .narrow_type = narrow_type};
    if (narrow->source) {
        constant->source = source_retain(narrow->source);
        constant->offset = narrow->offset;
    } else if (!narrow->data) {
        return INTERNAL_ERROR("a constant was read after it was discarded");
    } else {
        TRY(source_from_memory("a constant", narrow->data, narrow->bytes, &constant->source));
    }
    if (constant->bytes <= RESTRIDE_SMALL_CONSTANT_BYTES)
        return constant_load(constant);
    return narrow->source ? RESTRIDE_OK : constant_hold_narrow(constant);
}

bool constant_is_held_encoded(const struct constant *constant)
{
    return constant->source && source_is_lasting(constant->source);
}

restride_status constant_hold_narrow(struct constant *constant)
{
    if (constant_is_held_encoded(constant))
        return RESTRIDE_OK;
    struct byte_source *copy;
    TRY(source_copy(constant->source, constant->offset, constant->bytes / 2, &copy));
    source_release(constant->source);
    constant->source = copy;
    constant->offset = 0;
    return RESTRIDE_OK;
}

struct unpacker {
    restride_unpack_function unpack;
    size_t element_bits, count;
    max_align_t state[];
};

static restride_status read_unpacked(const void *context, uint64_t offset, size_t bytes, void *to)
{
    const struct unpacker *unpacker = context;
    if (offset * 8 % unpacker->element_bits || bytes * 8 % unpacker->element_bits)
        return INTERNAL_ERROR("a read of packed elements starts or ends inside one");
    const size_t first = offset * 8 / unpacker->element_bits, count = bytes * 8 / unpacker->element_bits;
    unpacker->unpack(unpacker->state, first, (size_t)min_i64((int64_t)count, (int64_t)(unpacker->count - first)), to);
    return RESTRIDE_OK;
}

restride_status constant_replace(struct constant *constant, restride_type type, int64_t count,
                                 restride_unpack_function unpack, const void *state, size_t state_bytes)
{
    struct unpacker *unpacker = memory_zeroed(1, sizeof *unpacker + state_bytes);
    TRY_ALLOC(unpacker);
    *unpacker = (struct unpacker){unpack, type_bits(type), (size_t)count};
    memcpy(unpacker->state, state, state_bytes);
    struct byte_source *source;
    TRY(source_from_function("a packed constant", constant->bytes, read_unpacked, unpacker, &source));
    if (!constant->is_borrowed)
        memory_return_to_system(constant->data);
    constant->data = NULL;
    constant_discard(constant);
    constant->source = source;
    constant->offset = 0;
    constant->is_replaced = true;
    return RESTRIDE_OK;
}

restride_status constant_read_narrow(const struct constant *constant, void *to)
{
    return source_read(constant->source, constant->offset, constant->bytes / 2, to);
}

static restride_status read_widened(const struct constant *constant, size_t offset, size_t bytes, char *to)
{
    if (offset % sizeof(float) || bytes % sizeof(float))
        return INTERNAL_ERROR("a read of widened elements starts or ends inside one");
    TRY(source_read(constant->source, constant->offset + offset / 2, bytes / 2, to + bytes / 2));
    halves_to_floats(constant->narrow_type, to + bytes / 2, to, bytes / sizeof(float));
    return RESTRIDE_OK;
}

restride_status constant_load(struct constant *constant)
{
    if (constant->data)
        return RESTRIDE_OK;
    void *data = memory_aligned(constant->bytes);
    TRY_ALLOC(data);
    const restride_status status = constant_read(constant, 0, constant->bytes, data);
    if (status != RESTRIDE_OK) {
        memory_free(data);
        return status;
    }
    constant_discard(constant);
    constant->data = data;
    return RESTRIDE_OK;
}

restride_status constant_read(const struct constant *constant, size_t offset, size_t bytes, void *to)
{
    if (offset > constant->bytes || bytes > constant->bytes - offset)
        return INTERNAL_ERROR("a read reaches past the end of a constant");
    if (constant->narrow_type)
        return read_widened(constant, offset, bytes, to);
    if (constant->source)
        return source_read(constant->source, constant->offset + offset, bytes, to);
    if (!constant->data)
        return INTERNAL_ERROR("a constant was read after it was discarded");
    memcpy(to, (const char *)constant->data + offset, bytes);
    return RESTRIDE_OK;
}

void constant_discard(struct constant *constant)
{
    if (!constant->is_borrowed)
        memory_free(constant->data);
    source_release(constant->source);
    constant->is_borrowed = false;
    constant->data = NULL;
    constant->source = NULL;
    constant->narrow_type = RESTRIDE_UNDEFINED;
}
