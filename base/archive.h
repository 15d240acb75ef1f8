/* Turns structures into bytes that only this build reads, and back. One function describes a structure for both
 * directions: each call below writes its argument, or sets it. After a failure, reading gives zeros. */
#ifndef BASE_ARCHIVE_H
#define BASE_ARCHIVE_H

#include "base/arena.h"
#include "base/text.h"

/* A zeroed one is ready for writing. */
struct archive {
    struct text written;
    const char *next, *end; /* of what is read */
    bool is_reading, is_malformed;
};

static inline struct archive archive_to_read(const char *bytes, size_t count)
{
    return (struct archive){.next = bytes, .end = bytes + count, .is_reading = true};
}

restride_status archive_status(const struct archive *archive);

/* Fails, and marks the archive, unless the condition holds. */
restride_status archive_require(struct archive *archive, bool condition);

int64_t archive_number(struct archive *archive, int64_t number);

/* From 0 to `most`. */
size_t archive_up_to(struct archive *archive, size_t number, size_t most);

/* Of items that follow, and that each take a byte or more. */
size_t archive_count(struct archive *archive, size_t count);

/* These two give pointers into the bytes that are read. A string may be NULL. */
const char *archive_bytes(struct archive *archive, const void *bytes, size_t count);
const char *archive_string(struct archive *archive, const char *string);

/* As archive_string, but never NULL. */
const char *archive_name(struct archive *archive, const char *name);

/* Items without pointers or padding. Reading copies them into the arena, and gives NULL for none. */
restride_status archive_array(struct archive *archive, struct arena *arena, const void **items, size_t count,
                              size_t size);

#define ARCHIVE_NUMBER(archive, field) ((field) = (__typeof__(field))archive_number(archive, (int64_t)(field)))
#define ARCHIVE_UP_TO(archive, field, most) ((field) = (__typeof__(field))archive_up_to(archive, (size_t)(field), most))

/* Reading makes room for so many items. */
#define TRY_ARCHIVE_ROOM(archive, pointer, arena, count)                                                               \
    do {                                                                                                               \
        if ((archive)->is_reading)                                                                                     \
            TRY_NEW(pointer, arena, count);                                                                            \
    } while (0)

/* The count of a LIST, whose items follow. */
#define TRY_ARCHIVE_LIST(archive, list, arena)                                                                         \
    do {                                                                                                               \
        const size_t count_ = archive_count(archive, (list).count);                                                    \
        if ((archive)->is_reading) {                                                                                   \
            TRY_NEW((list).items, arena, count_);                                                                      \
            (list).count = (list).capacity = count_;                                                                   \
        }                                                                                                              \
    } while (0)

#endif
