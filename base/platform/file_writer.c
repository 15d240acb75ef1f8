#include "base/platform/file.h"

#include "base/memory.h"
#include "base/platform/descriptors.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct file_writer {
    int descriptor;  /* -1 once finished */
    char *temporary; /* NULL once committed, and for a device or a pipe, which is written directly */
    char path[];
};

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
    return file_error(writer->path, "write it");
}

static restride_status open_writer(const char *path, bool replaces_file, bool is_direct, int direct_flags,
                                   struct file_writer **writer)
{
    const size_t path_bytes = strlen(path) + 1;
    TRY_ALLOC(*writer = memory_zeroed(1, sizeof **writer + path_bytes));
    memcpy((*writer)->path, path, path_bytes);
    (*writer)->descriptor = -1;

    restride_status status = RESTRIDE_OK;
    if (!is_direct)
        status = open_temporary(*writer);
    else if (((*writer)->descriptor = open(path, O_WRONLY | O_CLOEXEC | direct_flags)) < 0)
        status = file_error(path, "write it");
    if (status != RESTRIDE_OK) {
        file_writer_free(*writer);
        *writer = NULL;
    } else if (replaces_file && !is_direct) {
        descriptor_copy_permissions((*writer)->descriptor, path);
    }
    return status;
}

restride_status file_writer_open_replacing_link(const char *path, struct file_writer **writer)
{
    struct stat facts;
    const bool exists = lstat(path, &facts) == 0 && !S_ISLNK(facts.st_mode);
    return open_writer(path, exists, exists && !S_ISREG(facts.st_mode), O_NOFOLLOW, writer);
}

restride_status file_writer_open(const char *path, struct file_writer **writer)
{
    struct stat facts;
    char target[PATH_MAX];
    if (!path_is_link(path) || stat(path, &facts) != 0)
        return file_writer_open_replacing_link(path, writer);
    /* A link may lead to a file that has no name any more, as /dev/stdout can. */
    if (!S_ISREG(facts.st_mode) || !realpath(path, target))
        return open_writer(path, false, true, 0, writer);
    return file_writer_open_replacing_link(path_leads_to_shared_blob(path) ? path : target, writer);
}

bool write_fully(int descriptor, const void *bytes, size_t count)
{
    for (size_t done = 0; done < count;) {
        const size_t part = count - done < MOST_BYTES_AT_ONCE ? count - done : MOST_BYTES_AT_ONCE;
        const ssize_t written = write(descriptor, (const char *)bytes + done, part);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

restride_status file_writer_write(struct file_writer *writer, const void *bytes, size_t count)
{
    return write_fully(writer->descriptor, bytes, count) ? RESTRIDE_OK : file_error(writer->path, "write it");
}

const char *file_writer_temporary_path(const struct file_writer *writer)
{
    return writer->temporary;
}

static restride_status close_written(struct file_writer *writer)
{
    const int descriptor = writer->descriptor;
    writer->descriptor = -1;
    return descriptor < 0 || close(descriptor) == 0 ? RESTRIDE_OK : file_error(writer->path, "write it");
}

restride_status file_writer_commit(struct file_writer *writer)
{
    TRY(close_written(writer));
    if (writer->temporary && rename(writer->temporary, writer->path) != 0)
        return file_error(writer->path, "write it");
    memory_free(writer->temporary);
    writer->temporary = NULL;
    return RESTRIDE_OK;
}

static restride_status prepare_commit(struct file_writer *writer, char **aside)
{
    /* Earlier contents are given up only for ones that would survive a crash. */
    if (writer->temporary && path_is_taken(writer->path)) {
        if (writer->descriptor >= 0 && !descriptor_flush(writer->descriptor) && errno != EINVAL)
            return file_error(writer->path, "write it");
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
            status = file_error(writers[i]->path, "replace it");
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
