#include "base/platform/private_folder.h"

#include "base/platform/descriptors.h"
#include "base/platform/file.h"
#include "base/platform/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

restride_status private_folder_open(const char *path, bool creates, struct private_folder *folder)
{
    *folder = (struct private_folder){path, open(path, FOLDER_FLAGS)};
    if (folder->descriptor < 0 && errno == ENOENT && creates) {
        if (!make_folders(path, S_IRWXU))
            return file_error(path, "make the folder");
        folder->descriptor = open(path, FOLDER_FLAGS);
    }
    if (folder->descriptor < 0)
        return errno == ENOTDIR ? INVALID_ARGUMENT("%s: it is not a folder", path) : file_error(path, "open it");
    if (descriptor_is_private(folder->descriptor))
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
    if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode) || !descriptor_is_private(descriptor))
        return UNTRUSTED;
    const size_t size = (size_t)facts.st_size;
    const void *bytes = size ? descriptor_map(descriptor, size) : NULL;
    if (size && !bytes)
        return UNAVAILABLE;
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
        unmap_file(mapping->bytes, mapping->size);
    *mapping = (struct mapping){0};
}

void mapping_prefetch(const struct mapping *mapping, size_t bytes)
{
    if (mapping->bytes)
        prefetch_mapped(mapping->bytes, bytes);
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

struct listing {
    int folder;
    restride_status (*visit)(void *context, const struct listed_file *file);
    void *context;
    restride_status status;
};

static bool visit_name(void *context, const char *name)
{
    struct listing *listing = context;
    struct stat facts;
    if (fstatat(listing->folder, name, &facts, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(facts.st_mode))
        return true;
    const uint64_t block_bytes = 4096, blocks = ((uint64_t)facts.st_size + block_bytes - 1) / block_bytes;
    listing->status = listing->visit(listing->context,
                                     &(struct listed_file){name, blocks * block_bytes, nanoseconds_of(facts.st_mtim)});
    return listing->status == RESTRIDE_OK;
}

restride_status private_folder_list(const struct private_folder *folder,
                                    restride_status (*visit)(void *context, const struct listed_file *file),
                                    void *context)
{
    struct listing listing = {folder->descriptor, visit, context, RESTRIDE_OK};
    return descriptor_list(folder->descriptor, visit_name, &listing) ? listing.status
                                                                     : file_error(folder->path, "list it");
}

restride_status draft_open(const struct private_folder *folder, const char *final_name, uint64_t bytes,
                           struct draft *draft)
{
    if (bytes > largest_file_bytes())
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
    descriptor_lock(draft->descriptor);
    return RESTRIDE_OK;
}

restride_status draft_write(const struct draft *draft, const void *bytes, size_t count)
{
    return write_fully(draft->descriptor, bytes, count) ? RESTRIDE_OK : file_error(draft->folder->path, "write to it");
}

restride_status draft_commit(struct draft *draft, bool flushes)
{
    const int folder = draft->folder->descriptor;
    if (flushes && !private_folder_has(draft->folder, draft->final_name) && !descriptor_flush(draft->descriptor))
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
    const bool is_free = descriptor_is_unlocked(descriptor);
    (void)close(descriptor);
    return is_free;
}
