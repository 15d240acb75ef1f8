/* The format of every file in a cache: a header, an index and a payload. Opening a file checks the first two against
 * their digests. The payload has one too, but only a verification reads all of it. */
#ifndef RUNTIME_SHARING_CACHE_FILE_H
#define RUNTIME_SHARING_CACHE_FILE_H

#include "base/archive.h"
#include "base/digest.h"
#include "base/platform/private_folder.h"
#include "restride/cache.h"

enum { CACHE_FORMAT_VERSION = 1 };

struct cache_header {
    char magic[12];
    uint32_t format_version; /* these two come first in every version */
    struct digest build, key, index_digest, payload_digest;
    uint64_t index_bytes, payload_bytes;
    struct digest own_digest; /* of the fields before it */
};

struct cache_file {
    struct mapping mapping;
    struct cache_header header;
    struct archive index;
    const char *payload;
};

/* Fills in the rest from the mapping, if it is sound. */
restride_cache_state cache_file_parse(struct cache_file *file);
bool cache_file_has_sound_payload(const struct cache_file *file);

/* Fails unless the payload has such a piece. */
restride_status cache_file_piece(struct cache_file *file, size_t offset, size_t bytes, const void **piece);

struct payload_piece {
    const void *data;
    size_t bytes;
};

/* What a new file is to hold. A zeroed one is empty. */
struct cache_contents {
    struct archive index;
    struct arena arena;
    LIST(struct payload_piece) pieces;
    size_t payload_bytes;
};

/* The piece is not copied. It will start on a cache line, at this offset in the payload. */
restride_status cache_contents_add(struct cache_contents *contents, const void *data, size_t bytes, size_t *offset);
uint64_t cache_contents_file_bytes(const struct cache_contents *contents);
void cache_contents_free(struct cache_contents *contents);

/* A file that is there already stays. */
restride_status cache_file_write(const struct private_folder *folder, const char *name, struct digest key,
                                 const struct cache_contents *contents);

#endif
