#include "base/platform/file.h"

#include "base/memory.h"
#include "base/platform/descriptor_pool.h"
#include "base/platform/descriptors.h"
#include "base/platform/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct byte_source {
    atomic_size_t references;
    int descriptor;               /* -1 unless the source holds a file open */
    struct pooled_file *pooled;   /* of an adopted source */
    struct descriptor_pool *pool; /* of a model: for the sources that it has adopted */
    struct file_identity file;
    int64_t change_time;
    const char *memory;
    void *owned; /* the memory of a copy, or the context of `read` */
    source_read_function *read;
    bool is_lasting;
    uint64_t size;
    char name[];
};

restride_status file_error(const char *path, const char *action)
{
    return FAIL(RESTRIDE_IO_ERROR, "%s: cannot %s: %s", path, action, strerror(errno));
}

restride_status source_from_memory(const char *name, const void *bytes, size_t size, struct byte_source **source)
{
    const size_t name_bytes = strlen(name) + 1;
    TRY_ALLOC(*source = memory_zeroed(1, sizeof **source + name_bytes));
    atomic_init(&(*source)->references, 1);
    (*source)->descriptor = -1;
    (*source)->memory = bytes;
    (*source)->size = size;
    memcpy((*source)->name, name, name_bytes);
    return RESTRIDE_OK;
}

restride_status source_of_zeros(const char *name, size_t size, struct byte_source **source)
{
    return source_from_memory(name, NULL, size, source);
}

/* The descriptor stays the caller's. */
static restride_status source_for_file(const char *path, int descriptor, struct stat *facts,
                                       struct byte_source **source)
{
    if (fstat(descriptor, facts) != 0)
        return file_error(path, "read it");
    if (!S_ISREG(facts->st_mode))
        return FAIL(RESTRIDE_IO_ERROR, "%s: it is %s", path,
                    S_ISDIR(facts->st_mode) ? "a folder, not a file" : "not a regular file");
    TRY(source_from_memory(path, NULL, (size_t)facts->st_size, source));
    (*source)->file = (struct file_identity){facts->st_dev, facts->st_ino, (uint64_t)facts->st_size,
                                             facts->st_mtim.tv_sec, facts->st_mtim.tv_nsec};
    (*source)->change_time = nanoseconds_of(facts->st_ctim);
    return RESTRIDE_OK;
}

restride_status source_open(const char *path, struct byte_source **source)
{
    const int descriptor = open(path, FILE_READING_FLAGS);
    if (descriptor < 0)
        return file_error(path, "open it");
    struct stat facts;
    const restride_status status = source_for_file(path, descriptor, &facts, source);
    if (status == RESTRIDE_OK)
        (*source)->descriptor = descriptor;
    else
        (void)close(descriptor);
    return status;
}

restride_status source_adopt(struct byte_source *model, const char *path, int descriptor, struct byte_source **source)
{
    struct stat facts;
    *source = NULL;
    restride_status status = model->pool ? RESTRIDE_OK : descriptor_pool_create(&model->pool);
    if (status == RESTRIDE_OK)
        status = source_for_file(path, descriptor, &facts, source);
    if (status == RESTRIDE_OK)
        status = pooled_file_create(model->pool, (*source)->name, descriptor, &facts, &(*source)->pooled);
    if (status != RESTRIDE_OK) {
        (void)close(descriptor);
        source_release(*source);
        *source = NULL;
    }
    return status;
}

restride_status source_copy(const struct byte_source *original, uint64_t offset, size_t bytes,
                            struct byte_source **source)
{
    void *memory = memory_aligned(bytes);
    TRY_ALLOC(memory);
    restride_status status = source_read(original, offset, bytes, memory);
    if (status == RESTRIDE_OK)
        status = source_from_lasting_memory(original->name, memory, bytes, source);
    if (status == RESTRIDE_OK)
        (*source)->owned = memory;
    else
        memory_free(memory);
    return status;
}

restride_status source_from_lasting_memory(const char *name, const void *bytes, size_t size,
                                           struct byte_source **source)
{
    TRY(source_from_memory(name, bytes, size, source));
    (*source)->is_lasting = true;
    return RESTRIDE_OK;
}

restride_status source_from_function(const char *name, size_t size, source_read_function *read, void *context,
                                     struct byte_source **source)
{
    const restride_status status = source_from_lasting_memory(name, NULL, size, source);
    if (status != RESTRIDE_OK) {
        memory_free(context);
        return status;
    }
    (*source)->read = read;
    (*source)->owned = context;
    return RESTRIDE_OK;
}

bool source_is_lasting(const struct byte_source *source)
{
    return source->is_lasting;
}

struct byte_source *source_retain(struct byte_source *source)
{
    atomic_fetch_add(&source->references, 1);
    return source;
}

void source_release(struct byte_source *source)
{
    if (!source || atomic_fetch_sub(&source->references, 1) != 1)
        return;
    if (source->descriptor >= 0)
        (void)close(source->descriptor);
    pooled_file_free(source->pooled);
    descriptor_pool_release(source->pool);
    memory_free(source->owned);
    memory_free(source);
}

const char *source_name(const struct byte_source *source)
{
    return source->name;
}

uint64_t source_size(const struct byte_source *source)
{
    return source->size;
}

bool source_is_in_memory(const struct byte_source *source)
{
    return source->memory != NULL;
}

const void *source_memory(const struct byte_source *source)
{
    return source->memory;
}

static bool are_one_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

bool source_is_file_at(const struct byte_source *source, int folder, const char *name)
{
    struct stat own, other;
    return fstat(source->descriptor, &own) == 0 &&
           (*name ? fstatat(folder, name, &other, 0) : fstat(folder, &other)) == 0 && are_one_file(&own, &other);
}

const struct file_identity *source_file(const struct byte_source *source)
{
    return source->descriptor >= 0 || source->pooled ? &source->file : NULL;
}

int64_t source_change_time(const struct byte_source *source)
{
    return source->change_time;
}

int64_t source_change_time_now(const struct byte_source *source)
{
    int descriptor = source->descriptor;
    if (source->pooled && pooled_file_pin(source->pooled, &descriptor) != RESTRIDE_OK)
        return -1;
    struct stat facts;
    const int64_t time = fstat(descriptor, &facts) == 0 ? nanoseconds_of(facts.st_ctim) : -1;
    if (source->pooled)
        pooled_file_unpin(source->pooled);
    return time;
}

bool sources_are_same(const struct byte_source *a, const struct byte_source *b)
{
    if (source_file(a) && source_file(b))
        return memcmp(&a->file, &b->file, sizeof a->file) == 0;
    return a->memory && a->memory == b->memory && a->size == b->size;
}

static restride_status cut_short(const struct byte_source *source)
{
    return FAIL(RESTRIDE_IO_ERROR, "%s: the file ends too early", source->name);
}

static restride_status read_file(const struct byte_source *source, int descriptor, uint64_t offset, size_t bytes,
                                 char *to)
{
    for (size_t done = 0; done < bytes;) {
        const size_t wanted = bytes - done < MOST_BYTES_AT_ONCE ? bytes - done : MOST_BYTES_AT_ONCE;
        const ssize_t count = pread(descriptor, to + done, wanted, (off_t)(offset + done));
        if (count == 0)
            return cut_short(source);
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return file_error(source->name, "read it");
    }
    return RESTRIDE_OK;
}

static restride_status read_pooled(const struct byte_source *source, uint64_t offset, size_t bytes, char *to)
{
    int descriptor;
    TRY(pooled_file_pin(source->pooled, &descriptor));
    const restride_status status = read_file(source, descriptor, offset, bytes, to);
    pooled_file_unpin(source->pooled);
    return status;
}

restride_status source_read(const struct byte_source *source, uint64_t offset, size_t bytes, void *to)
{
    if (offset > source->size || bytes > source->size - offset)
        return cut_short(source);
    if (source->read)
        return source->read(source->owned, offset, bytes, to);
    if (source->pooled)
        return read_pooled(source, offset, bytes, to);
    if (source->descriptor >= 0)
        return read_file(source, source->descriptor, offset, bytes, to);
    if (bytes && source->memory)
        memcpy(to, source->memory + offset, bytes);
    else if (bytes)
        memset(to, 0, bytes);
    return RESTRIDE_OK;
}

restride_status source_read_all(const struct byte_source *source, char **contents)
{
    TRY_ALLOC(*contents = memory_zeroed(source->size + 1, 1));
    const restride_status status = source_read(source, 0, source->size, *contents);
    if (status != RESTRIDE_OK) {
        memory_free(*contents);
        *contents = NULL;
    }
    return status;
}

restride_status source_refuse_lfs_pointer(const struct byte_source *source, restride_status refusal)
{
    static const char mark[] = "version https://git-lfs";
    char start[sizeof mark - 1];
    if (source->size < sizeof start)
        return RESTRIDE_OK;
    TRY(source_read(source, 0, sizeof start, start));
    if (memcmp(start, mark, sizeof start) != 0)
        return RESTRIDE_OK;
    return FAIL(refusal, "%s: it is a Git LFS pointer; fetch the file itself with \"git lfs pull\"", source->name);
}

restride_status path_resolve(struct arena *arena, const char *path, const char **real_path)
{
    char resolved[PATH_MAX];
    *real_path = NULL;
    if (realpath(path, resolved))
        TRY_ALLOC(*real_path = arena_string(arena, resolved));
    return RESTRIDE_OK;
}
