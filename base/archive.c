#include "base/archive.h"

#include "base/sizes.h"

#include <string.h>

static int64_t give_up(struct archive *archive)
{
    archive->is_malformed = true;
    archive->next = archive->end;
    return 0;
}

restride_status archive_status(const struct archive *archive)
{
    if (archive->written.failed)
        return OUT_OF_MEMORY();
    return archive->is_malformed ? INVALID_MODEL("its index is malformed") : RESTRIDE_OK;
}

restride_status archive_require(struct archive *archive, bool condition)
{
    if (!condition)
        give_up(archive);
    return archive_status(archive);
}

/* Seven bits to a byte, with the sign in the lowest bit. */
int64_t archive_number(struct archive *archive, int64_t number)
{
    if (!archive->is_reading) {
        unsigned char bytes[10];
        size_t count = 0;
        uint64_t bits = (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0);
        for (; bits >= 0x80; bits >>= 7)
            bytes[count++] = (unsigned char)(bits | 0x80);
        bytes[count++] = (unsigned char)bits;
        text_append_bytes(&archive->written, (const char *)bytes, count);
        return number;
    }
    uint64_t bits = 0;
    for (int shift = 0; shift < 64 && archive->next < archive->end; shift += 7) {
        const unsigned char byte = (unsigned char)*archive->next++;
        bits |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return (int64_t)(bits >> 1 ^ (bits & 1 ? UINT64_MAX : 0));
    }
    return give_up(archive);
}

size_t archive_up_to(struct archive *archive, size_t number, size_t most)
{
    const size_t result = (size_t)archive_number(archive, (int64_t)number);
    return result <= most || !archive->is_reading ? result : (size_t)give_up(archive);
}

size_t archive_count(struct archive *archive, size_t count)
{
    return archive_up_to(archive, count, archive->is_reading ? (size_t)(archive->end - archive->next) : SIZE_MAX);
}

const char *archive_bytes(struct archive *archive, const void *bytes, size_t count)
{
    if (!archive->is_reading) {
        if (count)
            text_append_bytes(&archive->written, bytes, count);
        return bytes;
    }
    if (count > (size_t)(archive->end - archive->next)) {
        give_up(archive);
        return NULL;
    }
    archive->next += count;
    return archive->next - count;
}

const char *archive_string(struct archive *archive, const char *string)
{
    const size_t count = archive_count(archive, string && !archive->is_reading ? strlen(string) + 1 : 0);
    const char *chars = count ? archive_bytes(archive, string, count) : NULL;
    if (!chars || !chars[count - 1])
        return chars;
    give_up(archive);
    return NULL;
}

const char *archive_name(struct archive *archive, const char *name)
{
    const char *string = archive_string(archive, name);
    return string ? string : "";
}

restride_status archive_array(struct archive *archive, struct arena *arena, const void **items, size_t count,
                              size_t size)
{
    size_t bytes;
    TRY(archive_require(archive, checked_mul(count, size, &bytes)));
    const char *found = archive_bytes(archive, *items, bytes);
    TRY(archive_status(archive));
    if (archive->is_reading && count)
        TRY_ALLOC(*items = arena_copy(arena, found, count, size));
    return RESTRIDE_OK;
}
