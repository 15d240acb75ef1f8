#include "ir/base/file.h"

#include "ir/base/element.h"
#include "ir/base/memory.h"
#include "ir/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct byte_source {
    atomic_size_t references;
    int descriptor; /* -1 for memory */
    const char *memory;
    struct byte_source *narrow; /* of a widening source */
    uint64_t narrow_offset;
    uint64_t size;
    char name[];
};

struct file_writer {
    int descriptor;  /* -1 once finished */
    char *temporary; /* NULL once committed, and for a device or a pipe, which is written directly */
    char path[];
};

static restride_status system_error(const char *path, const char *action)
{
    char buffer[128];
    return FAIL(RESTRIDE_IO_ERROR, "%s: cannot %s: %s", path, action, strerror_r(errno, buffer, sizeof buffer));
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

restride_status source_open(const char *path, struct byte_source **source)
{
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return system_error(path, "open it");
    struct stat facts;
    restride_status status;
    if (fstat(descriptor, &facts) != 0)
        status = system_error(path, "read it");
    else if (!S_ISREG(facts.st_mode))
        status = FAIL(RESTRIDE_IO_ERROR, "%s: it is %s", path,
                      S_ISDIR(facts.st_mode) ? "a folder, not a file" : "not a regular file");
    else
        status = source_from_memory(path, NULL, (size_t)facts.st_size, source);
    if (status == RESTRIDE_OK)
        (*source)->descriptor = descriptor;
    else
        (void)close(descriptor);
    return status;
}

restride_status source_widening(struct byte_source *narrow, uint64_t offset, size_t count, struct byte_source **source)
{
    TRY(source_from_memory(narrow->name, NULL, count * sizeof(float), source));
    (*source)->narrow = source_retain(narrow);
    (*source)->narrow_offset = offset;
    return RESTRIDE_OK;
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
    source_release(source->narrow);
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

static restride_status cut_short(const struct byte_source *source)
{
    return FAIL(RESTRIDE_IO_ERROR, "%s: the file ends too early", source->name);
}

static restride_status read_widened(const struct byte_source *source, uint64_t offset, size_t bytes, char *to)
{
    if (offset % sizeof(float) || bytes % sizeof(float))
        return INTERNAL_ERROR("%s: a read of widened elements starts or ends inside one", source->name);
    TRY(source_read(source->narrow, source->narrow_offset + offset / 2, bytes / 2, to + bytes / 2));
    halves_to_floats(RESTRIDE_FLOAT16, to + bytes / 2, to, bytes / sizeof(float));
    return RESTRIDE_OK;
}

restride_status source_read(const struct byte_source *source, uint64_t offset, size_t bytes, void *to)
{
    if (offset > source->size || bytes > source->size - offset)
        return cut_short(source);
    if (source->narrow)
        return read_widened(source, offset, bytes, to);
    if (source->descriptor < 0) {
        if (bytes)
            memcpy(to, source->memory + offset, bytes);
        return RESTRIDE_OK;
    }
    for (size_t done = 0; done < bytes;) {
        const ssize_t count = pread(source->descriptor, (char *)to + done, bytes - done, (off_t)(offset + done));
        if (count == 0)
            return cut_short(source);
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return system_error(source->name, "read it");
    }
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

static restride_status open_temporary(struct file_writer *writer)
{
    static atomic_uint serial;
    do {
        struct text name = {0};
        text_format(&name, "%s.%ld-%u.part", writer->path, (long)getpid(), atomic_fetch_add(&serial, 1));
        char *path;
        TRY(text_finish(&name, &path));
        writer->descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (writer->descriptor >= 0) {
            writer->temporary = path;
            return RESTRIDE_OK;
        }
        memory_free(path);
    } while (errno == EEXIST);
    return system_error(writer->path, "write it");
}

restride_status file_writer_open(const char *path, struct file_writer **writer)
{
    struct stat facts;
    char target[PATH_MAX];
    const bool is_link = lstat(path, &facts) == 0 && S_ISLNK(facts.st_mode);
    const bool exists = stat(path, &facts) == 0;
    /* A link may lead to a file that has no name any more, as /dev/stdout can. */
    const bool is_replaced = exists && S_ISREG(facts.st_mode) && (!is_link || realpath(path, target));
    if (is_replaced && is_link)
        path = target;
    const size_t path_bytes = strlen(path) + 1;
    TRY_ALLOC(*writer = memory_zeroed(1, sizeof **writer + path_bytes));
    memcpy((*writer)->path, path, path_bytes);
    (*writer)->descriptor = -1;

    restride_status status = RESTRIDE_OK;
    if (!exists || is_replaced)
        status = open_temporary(*writer);
    else if (((*writer)->descriptor = open(path, O_WRONLY | O_CLOEXEC)) < 0)
        status = system_error(path, "write it");
    if (status != RESTRIDE_OK) {
        file_writer_free(*writer);
        *writer = NULL;
    } else if (is_replaced) {
        /* Some file systems have no permissions. */
        (void)fchmod((*writer)->descriptor, facts.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
    }
    return status;
}

restride_status file_writer_write(struct file_writer *writer, const void *bytes, size_t count)
{
    for (size_t done = 0; done < count;) {
        const ssize_t written = write(writer->descriptor, (const char *)bytes + done, count - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return system_error(writer->path, "write it");
    }
    return RESTRIDE_OK;
}

const char *file_writer_temporary_path(const struct file_writer *writer)
{
    return writer->temporary;
}

static restride_status close_written(struct file_writer *writer)
{
    const int descriptor = writer->descriptor;
    writer->descriptor = -1;
    return descriptor < 0 || close(descriptor) == 0 ? RESTRIDE_OK : system_error(writer->path, "write it");
}

restride_status file_writer_commit(struct file_writer *writer)
{
    TRY(close_written(writer));
    if (writer->temporary && rename(writer->temporary, writer->path) != 0)
        return system_error(writer->path, "write it");
    memory_free(writer->temporary);
    writer->temporary = NULL;
    return RESTRIDE_OK;
}

static restride_status prepare_commit(struct file_writer *writer, char **aside)
{
    /* Earlier contents are given up only for ones that would survive a crash. */
    if (writer->temporary && access(writer->path, F_OK) == 0) {
        if (writer->descriptor >= 0 && fdatasync(writer->descriptor) != 0 && errno != EINVAL)
            return system_error(writer->path, "write it");
        struct text name = {0};
        text_format(&name, "%s.old", writer->temporary);
        TRY(text_finish(&name, aside));
    }
    return close_written(writer);
}

/* The old second file goes first and the new one comes last, so that even a process that is killed in between leaves
 * no file beside a partner that it does not belong to. Freeing the old contents, which is slow, comes after. */
static restride_status swap_pair(struct file_writer *const *writers, char *const *asides)
{
    bool is_aside[2] = {false, false};
    bool is_new[2] = {false, false};
    restride_status status = RESTRIDE_OK;
    for (int i = 1; i >= 0 && status == RESTRIDE_OK; i--)
        if (asides[i] && !(is_aside[i] = rename(writers[i]->path, asides[i]) == 0))
            status = system_error(writers[i]->path, "replace it");
    for (int i = 0; i < 2 && status == RESTRIDE_OK; i++) {
        const bool is_renamed = writers[i]->temporary != NULL;
        status = file_writer_commit(writers[i]);
        is_new[i] = is_renamed && status == RESTRIDE_OK;
    }
    for (int i = 0; i < 2; i++) {
        if (is_aside[i])
            (void)(status == RESTRIDE_OK ? unlink(asides[i]) : rename(asides[i], writers[i]->path));
        else if (is_new[i] && status != RESTRIDE_OK)
            (void)unlink(writers[i]->path);
    }
    return status;
}

restride_status file_writers_commit(struct file_writer *const *writers, size_t count)
{
    char *asides[2] = {NULL, NULL};
    restride_status status = prepare_commit(writers[0], &asides[0]);
    if (status == RESTRIDE_OK && count > 1)
        status = prepare_commit(writers[1], &asides[1]);
    if (status == RESTRIDE_OK)
        status = count > 1 ? swap_pair(writers, asides) : file_writer_commit(writers[0]);
    memory_free(asides[0]);
    memory_free(asides[1]);
    return status;
}

bool paths_are_same_file(const char *path, const char *other_path)
{
    struct stat facts[2];
    return stat(path, &facts[0]) == 0 && stat(other_path, &facts[1]) == 0 && facts[0].st_dev == facts[1].st_dev &&
           facts[0].st_ino == facts[1].st_ino;
}

void file_writer_free(struct file_writer *writer)
{
    if (!writer)
        return;
    if (writer->descriptor >= 0)
        (void)close(writer->descriptor);
    if (writer->temporary)
        (void)unlink(writer->temporary);
    memory_free(writer->temporary);
    memory_free(writer);
}
