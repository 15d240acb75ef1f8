#include "ir/base/file.h"

#include "ir/base/memory.h"
#include "ir/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct byte_source {
    atomic_size_t references;
    int descriptor; /* -1 for memory */
    const char *memory;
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

restride_status source_read(const struct byte_source *source, uint64_t offset, size_t bytes, void *to)
{
    if (offset > source->size || bytes > source->size - offset)
        return cut_short(source);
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
    const size_t path_bytes = strlen(path) + 1;
    TRY_ALLOC(*writer = memory_zeroed(1, sizeof **writer + path_bytes));
    memcpy((*writer)->path, path, path_bytes);
    (*writer)->descriptor = -1;

    struct stat facts;
    restride_status status = RESTRIDE_OK;
    if (stat(path, &facts) != 0 || S_ISREG(facts.st_mode))
        status = open_temporary(*writer);
    else if (((*writer)->descriptor = open(path, O_WRONLY | O_CLOEXEC)) < 0)
        status = system_error(path, "write it");
    if (status != RESTRIDE_OK) {
        file_writer_free(*writer);
        *writer = NULL;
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

restride_status file_writer_finish(struct file_writer *writer)
{
    const int descriptor = writer->descriptor;
    writer->descriptor = -1;
    return descriptor < 0 || close(descriptor) == 0 ? RESTRIDE_OK : system_error(writer->path, "write it");
}

restride_status file_writer_commit(struct file_writer *writer)
{
    TRY(file_writer_finish(writer));
    if (writer->temporary && rename(writer->temporary, writer->path) != 0)
        return system_error(writer->path, "write it");
    memory_free(writer->temporary);
    writer->temporary = NULL;
    return RESTRIDE_OK;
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
