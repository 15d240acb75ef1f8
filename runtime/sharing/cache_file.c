#include "runtime/sharing/cache_file.h"

#include "base/memory.h"
#include "base/sizes.h"
#include "runtime/sharing/build_digest.h"

#include <string.h>

/* A file that is written in whole huge pages can be mapped with them. */
enum { BLOCK_BYTES = 2 << 20 };

static const char magic[12] = "restride\r\n\x1a";
static const char zeros[CACHE_LINE_BYTES];

static size_t padding_after(size_t bytes)
{
    return -bytes % CACHE_LINE_BYTES;
}

static size_t payload_start(size_t index_bytes)
{
    return sizeof(struct cache_header) + index_bytes + padding_after(sizeof(struct cache_header) + index_bytes);
}

static struct digest digest_of_header(const struct cache_header *header)
{
    return digest_of(header, offsetof(struct cache_header, own_digest));
}

restride_cache_state cache_file_parse(struct cache_file *file)
{
    struct cache_header *header = &file->header;
    const size_t size = file->mapping.size;
    if (size < sizeof *header)
        return RESTRIDE_CACHE_DAMAGED;
    memcpy(header, file->mapping.bytes, sizeof *header);
    if (memcmp(header->magic, magic, sizeof magic) != 0)
        return RESTRIDE_CACHE_DAMAGED;
    if (header->format_version != CACHE_FORMAT_VERSION)
        return RESTRIDE_CACHE_FOREIGN;
    const char *index = file->mapping.bytes + sizeof *header;
    if (!digests_are_equal(header->own_digest, digest_of_header(header)) || header->index_bytes > size ||
        payload_start(header->index_bytes) > size ||
        header->payload_bytes != size - payload_start(header->index_bytes) ||
        !digests_are_equal(header->index_digest, digest_of(index, header->index_bytes)))
        return RESTRIDE_CACHE_DAMAGED;
    file->index = archive_to_read(index, header->index_bytes);
    file->payload = file->mapping.bytes + payload_start(header->index_bytes);
    return digests_are_equal(header->build, build_digest) ? RESTRIDE_CACHE_SOUND : RESTRIDE_CACHE_FOREIGN;
}

bool cache_file_has_sound_payload(const struct cache_file *file)
{
    return digests_are_equal(file->header.payload_digest, digest_of(file->payload, file->header.payload_bytes));
}

restride_status cache_file_piece(struct cache_file *file, size_t offset, size_t bytes, const void **piece)
{
    const size_t size = file->header.payload_bytes;
    TRY(archive_require(&file->index, offset % CACHE_LINE_BYTES == 0 && offset <= size && bytes <= size - offset));
    *piece = file->payload + offset;
    return RESTRIDE_OK;
}

restride_status cache_contents_add(struct cache_contents *contents, const void *data, size_t bytes, size_t *offset)
{
    TRY_PUSH(contents->pieces, &contents->arena, (struct payload_piece){data, bytes});
    *offset = contents->payload_bytes;
    contents->payload_bytes += bytes + padding_after(bytes);
    return RESTRIDE_OK;
}

uint64_t cache_contents_file_bytes(const struct cache_contents *contents)
{
    return payload_start(contents->index.written.length) + contents->payload_bytes;
}

void cache_contents_free(struct cache_contents *contents)
{
    text_free(&contents->index.written);
    arena_free(&contents->arena);
}

static struct cache_header header_for(struct digest key, const struct cache_contents *contents)
{
    const struct text *index = &contents->index.written;
    struct digester payload;
    digester_start(&payload, PUBLIC_KEY);
    for (size_t i = 0; i < contents->pieces.count; i++) {
        digester_add(&payload, contents->pieces.items[i].data, contents->pieces.items[i].bytes);
        digester_add(&payload, zeros, padding_after(contents->pieces.items[i].bytes));
    }
    struct cache_header header = {.format_version = CACHE_FORMAT_VERSION,
                                  .build = build_digest,
                                  .key = key,
                                  .index_digest = digest_of(index->chars, index->length),
                                  .payload_digest = digester_finish(&payload),
                                  .index_bytes = index->length,
                                  .payload_bytes = contents->payload_bytes};
    memcpy(header.magic, magic, sizeof magic);
    header.own_digest = digest_of_header(&header);
    return header;
}

struct block_writer {
    const struct draft *draft;
    char *block;
    size_t capacity, filled;
};

static restride_status append(struct block_writer *writer, const void *bytes, size_t count)
{
    for (size_t done = 0, part; done < count; done += part) {
        part = (size_t)min_i64((int64_t)(count - done), (int64_t)(writer->capacity - writer->filled));
        memcpy(writer->block + writer->filled, (const char *)bytes + done, part);
        writer->filled = (writer->filled + part) % writer->capacity;
        if (!writer->filled)
            TRY(draft_write(writer->draft, writer->block, writer->capacity));
    }
    return RESTRIDE_OK;
}

static restride_status write_blocks(struct block_writer *writer, struct digest key,
                                    const struct cache_contents *contents)
{
    const struct cache_header header = header_for(key, contents);
    TRY(append(writer, &header, sizeof header));
    TRY(append(writer, contents->index.written.chars, header.index_bytes));
    TRY(append(writer, zeros, padding_after(sizeof header + header.index_bytes)));
    for (size_t i = 0; i < contents->pieces.count; i++) {
        TRY(append(writer, contents->pieces.items[i].data, contents->pieces.items[i].bytes));
        TRY(append(writer, zeros, padding_after(contents->pieces.items[i].bytes)));
    }
    return draft_write(writer->draft, writer->block, writer->filled);
}

restride_status cache_file_write(const struct private_folder *folder, const char *name, struct digest key,
                                 const struct cache_contents *contents)
{
    const uint64_t bytes = cache_contents_file_bytes(contents);
    struct draft draft;
    TRY(archive_status(&contents->index));
    TRY(draft_open(folder, name, bytes, &draft));
    struct block_writer writer = {&draft, .capacity = (size_t)min_i64((int64_t)bytes, BLOCK_BYTES)};
    writer.block = memory_aligned(writer.capacity);
    restride_status status = writer.block ? write_blocks(&writer, key, contents) : OUT_OF_MEMORY();
    memory_free(writer.block);
    /* What a crash does to a header or an index shows in its digest. */
    if (status == RESTRIDE_OK)
        status = draft_commit(&draft, contents->payload_bytes > 0);
    draft_close(&draft);
    return status;
}
