#include "base/platform/private_folder.h"

#include "base/platform/file.h"
#include "base/platform/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC, HUGE_PAGE_BYTES = 2 << 20 };

/* The administrator can write anywhere, and often fills an image that another user runs. An access control list that
 * lets anyone else write shows in the group's bits. */
static bool is_ours_alone(const struct stat *facts)
{
    return (facts->st_uid == geteuid() || facts->st_uid == 0) && !(facts->st_mode & (S_IWGRP | S_IWOTH));
}

/* Sets errno by the last one. */
static bool make_folders(const char *path)
{
    char parent[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/')) && slash - path < PATH_MAX;) {
        (void)snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        (void)mkdir(parent, S_IRWXU);
    }
    return mkdir(path, S_IRWXU) == 0 || errno == EEXIST;
}

restride_status private_folder_open(const char *path, bool creates, struct private_folder *folder)
{
    *folder = (struct private_folder){path, open(path, FOLDER_FLAGS)};
    if (folder->descriptor < 0 && errno == ENOENT && creates) {
        if (!make_folders(path))
            return file_error(path, "make the folder");
        folder->descriptor = open(path, FOLDER_FLAGS);
    }
    if (folder->descriptor < 0)
        return errno == ENOTDIR ? INVALID_ARGUMENT("%s: it is not a folder", path) : file_error(path, "open it");
    struct stat facts;
    if (fstat(folder->descriptor, &facts) == 0 && is_ours_alone(&facts))
        return RESTRIDE_OK;
    private_folder_close(folder);
    return INVALID_ARGUMENT("%s: other users can write to it, and so could replace a model's weights; name a folder "
                            "of your own, or a new one inside this, or run \"chmod go-w\" on it",
                            path);
}

void private_folder_close(struct private_folder *folder)
{
    if (folder->descriptor >= 0)
        (void)close(folder->descriptor);
    folder->descriptor = -1;
}

static enum map_outcome map_descriptor(int descriptor, struct mapping *mapping)
{
    struct stat facts;
    if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode) || !is_ours_alone(&facts))
        return UNTRUSTED;
    const size_t size = (size_t)facts.st_size;
    void *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : NULL;
    if (bytes == MAP_FAILED)
        return UNAVAILABLE;
    if (size >= HUGE_PAGE_BYTES)
        (void)madvise(bytes, size, MADV_HUGEPAGE);
    *mapping = (struct mapping){bytes, size};
    return MAPPED;
}

enum map_outcome private_folder_map(const struct private_folder *folder, const char *name, struct mapping *mapping)
{
    *mapping = (struct mapping){0};
    const int descriptor = openat(folder->descriptor, name, FILE_READING_FLAGS | O_NOFOLLOW);
    if (descriptor < 0)
        return errno == ELOOP ? UNTRUSTED : UNAVAILABLE;
    const enum map_outcome outcome = map_descriptor(descriptor, mapping);
    (void)close(descriptor);
    return outcome;
}

void mapping_close(struct mapping *mapping)
{
    if (mapping->bytes)
        (void)munmap((void *)mapping->bytes, mapping->size);
    *mapping = (struct mapping){0};
}

void mapping_prefetch(const struct mapping *mapping, size_t bytes)
{
    enum { POPULATE_FOR_READING = 22 }; /* MADV_POPULATE_READ, which older headers lack */
    if (mapping->bytes)
        (void)madvise((void *)mapping->bytes, bytes, POPULATE_FOR_READING);
}

bool private_folder_has(const struct private_folder *folder, const char *name)
{
    struct stat facts;
    return fstatat(folder->descriptor, name, &facts, AT_SYMLINK_NOFOLLOW) == 0;
}

void private_folder_touch(const struct private_folder *folder, const char *name)
{
    if (utimensat(folder->descriptor, name, NULL, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT)
        return;
    const int descriptor = openat(folder->descriptor, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    if (descriptor >= 0)
        (void)close(descriptor);
}

restride_status private_folder_remove(const struct private_folder *folder, const char *name)
{
    return unlinkat(folder->descriptor, name, 0) == 0 || errno == ENOENT
               ? RESTRIDE_OK
               : file_error(folder->path, "remove a file from it");
}

restride_status private_folder_list(const struct private_folder *folder,
                                    restride_status (*visit)(void *context, const struct listed_file *file),
                                    void *context)
{
    const int descriptor = openat(folder->descriptor, ".", FOLDER_FLAGS);
    DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);
    restride_status status = listing ? RESTRIDE_OK : file_error(folder->path, "list it");
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): the listing is this call's own */
    for (const struct dirent *entry; listing && status == RESTRIDE_OK && (entry = readdir(listing));) {
        struct stat facts;
        const uint64_t block_bytes = 4096;
        if (fstatat(descriptor, entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(facts.st_mode))
            status = visit(
                context, &(struct listed_file){entry->d_name,
                                               ((uint64_t)facts.st_size + block_bytes - 1) / block_bytes * block_bytes,
                                               nanoseconds_of(facts.st_mtim)});
    }
    if (listing)
        (void)closedir(listing);
    else if (descriptor >= 0)
        (void)close(descriptor);
    return status;
}

restride_status draft_open(const struct private_folder *folder, const char *final_name, uint64_t bytes,
                           struct draft *draft)
{
    /* Writing past it would end the process with a signal. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur)
        return FAIL(RESTRIDE_IO_ERROR, "%s: the process may not write a file of %" PRIu64 " bytes", folder->path,
                    bytes);
    *draft = (struct draft){folder, final_name};
    do {
        (void)snprintf(draft->name, sizeof draft->name, "%s.%" PRId64 DRAFT_ENDING, final_name,
                       monotonic_nanoseconds());
        draft->descriptor = openat(folder->descriptor, draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    } while (draft->descriptor < 0 && errno == EEXIST);
    if (draft->descriptor < 0)
        return file_error(folder->path, "write to it");
    /* The lock ends with the writer, however that ends. */
    (void)flock(draft->descriptor, LOCK_EX);
    return RESTRIDE_OK;
}

restride_status draft_write(const struct draft *draft, const void *bytes, size_t count)
{
    return write_fully(draft->descriptor, bytes, count) ? RESTRIDE_OK : file_error(draft->folder->path, "write to it");
}

restride_status draft_commit(struct draft *draft, bool flushes)
{
    const int folder = draft->folder->descriptor;
    if (flushes && !private_folder_has(draft->folder, draft->final_name) && fdatasync(draft->descriptor) != 0)
        return file_error(draft->folder->path, "write to it");
    /* Those who have mapped the first writer's file should share it with those who come later. */
    if (private_folder_has(draft->folder, draft->final_name))
        return RESTRIDE_OK;
    if (renameat(folder, draft->name, folder, draft->final_name) != 0)
        return file_error(draft->folder->path, "write to it");
    draft->name[0] = '\0';
    return RESTRIDE_OK;
}

void draft_close(struct draft *draft)
{
    if (draft->name[0])
        (void)unlinkat(draft->folder->descriptor, draft->name, 0);
    (void)close(draft->descriptor);
}

bool draft_is_abandoned(const struct private_folder *folder, const char *name)
{
    const int descriptor = openat(folder->descriptor, name, FILE_READING_FLAGS | O_NOFOLLOW);
    if (descriptor < 0)
        return false;
    const bool is_free = flock(descriptor, LOCK_SH | LOCK_NB) == 0;
    (void)close(descriptor);
    return is_free;
}
