/* Every file is opened along a path on which no link is followed. So the path that was judged is the real path of what
 * is read, also if links change meanwhile, and a file that is refused is never opened. */
#include "base/platform/model_files.h"

#include "base/arena.h"
#include "base/platform/descriptors.h"
#include "base/platform/hub_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COMPARED_BYTES = 4096 };

struct search {
    const struct model_place *place;
    const char *model_folder, *model_name; /* the folder is empty or ends in a slash; NULL without a path */
    struct arena arena;
};

static void close_keeping_errno(int descriptor)
{
    const int error = errno;
    (void)close(descriptor);
    errno = error;
}

/* Closes the folder. Gives -1 and sets errno, which a link makes ELOOP or ENOTDIR. */
static int open_without_links(int folder, const char *relative_path)
{
    for (const char *rest = relative_path; folder >= 0; rest++) {
        char name[NAME_MAX + 2] = {0};
        const size_t length = strcspn(rest, "/");
        /* A name that is cut is still too long for the system. */
        memcpy(name, rest, length < sizeof name ? length : sizeof name - 1);
        rest += length;
        const int next = openat(folder, name, O_NOFOLLOW | (*rest ? folder_passing_flags : FILE_READING_FLAGS));
        close_keeping_errno(folder);
        if (!*rest)
            return next;
        folder = next;
    }
    return -1;
}

static int open_real_path(const char *real_path)
{
    char root[PATH_MAX];
    const int length = snprintf(root, sizeof root, "%.*s", (int)path_root_length(real_path), real_path);
    return open_without_links(open(root, folder_passing_flags), real_path + length);
}

static const char *or_working_folder(const char *folder)
{
    return *folder ? folder : ".";
}

/* A link on the way to the model's folder may have been turned elsewhere since the model was opened. */
static bool holds_model(const struct search *search, int folder)
{
    const struct byte_source *model = search->place->model;
    return source_is_in_memory(model) || source_is_file_at(model, folder, search->model_name);
}

static bool is_in_or_served_to(const char *real_path, const char *real_folder)
{
    size_t length = strlen(real_folder);
    length -= length && real_folder[length - 1] == '/';
    return (strncmp(real_path, real_folder, length) == 0 && real_path[length] == '/') ||
           hub_cache_serves(real_path, real_folder);
}

static bool belongs_to_weights_folder(const struct search *search, const char *real_path)
{
    char folder[PATH_MAX];
    const char *named = search->place->weights_folder;
    return named && realpath(named, folder) && is_in_or_served_to(real_path, folder);
}

static bool belongs_to_model_folder(const struct search *search, const char *real_path)
{
    char folder[PATH_MAX];
    if (!realpath(or_working_folder(search->model_folder), folder) || !is_in_or_served_to(real_path, folder))
        return false;
    const int descriptor = open(folder, folder_passing_flags);
    if (descriptor < 0)
        return false;
    const bool is_there = holds_model(search, descriptor);
    (void)close(descriptor);
    return is_there;
}

static bool has_same_contents(int descriptor, const struct byte_source *source)
{
    struct stat facts;
    const uint64_t size = source_size(source);
    if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode) || (uint64_t)facts.st_size != size)
        return false;
    for (uint64_t at = 0; at < size; at += COMPARED_BYTES) {
        char expected[COMPARED_BYTES], found[COMPARED_BYTES];
        const size_t count = size - at < COMPARED_BYTES ? (size_t)(size - at) : COMPARED_BYTES;
        if (source_read(source, at, count, expected) != RESTRIDE_OK ||
            pread(descriptor, found, count, (off_t)at) != (ssize_t)count || memcmp(expected, found, count) != 0)
            return false;
    }
    return true;
}

/* Otherwise a link at the model's path would open up the folder of any file that it leads to. */
static bool is_the_model(const struct byte_source *model, const char *real_path)
{
    const int descriptor = open_real_path(real_path);
    if (descriptor < 0)
        return false;
    const bool is_model =
        source_is_in_memory(model) ? has_same_contents(descriptor, model) : source_is_file_at(model, descriptor, "");
    (void)close(descriptor);
    return is_model;
}

static bool belongs_to_resolved_model(const struct search *search, const char *real_path)
{
    char resolved[PATH_MAX];
    if (!realpath(search->place->path, resolved))
        return false;
    char *slash = strrchr(resolved, '/');
    *slash = '\0';
    const bool is_near = is_in_or_served_to(real_path, resolved);
    *slash = '/';
    return is_near && is_the_model(search->place->model, resolved);
}

static restride_status open_through_links(const struct search *search, const char *path, int *descriptor)
{
    char real_path[PATH_MAX];
    if (!realpath(path, real_path))
        return file_error(path, "open it");
    const bool is_own = search->place->path &&
                        (belongs_to_model_folder(search, real_path) || belongs_to_resolved_model(search, real_path));
    if (!is_own && !belongs_to_weights_folder(search, real_path))
        return INVALID_MODEL("%s: a symbolic link leads to %s, which lies outside the model's folder; if the model may "
                             "read that file, name its folder with --weights-folder (weights_folder in C and Python)",
                             path, real_path);
    *descriptor = open_real_path(real_path);
    return *descriptor < 0 ? file_error(path, "open it") : RESTRIDE_OK;
}

/* `folder` is empty or ends in a slash. */
static restride_status open_in(struct search *search, const char *folder, const char *location,
                               struct byte_source **source)
{
    const char *path = arena_format(&search->arena, "%s%s", folder, location);
    TRY_ALLOC(path);
    int descriptor = open(or_working_folder(folder), folder_passing_flags);
    if (descriptor >= 0 && folder == search->model_folder && !holds_model(search, descriptor)) {
        (void)close(descriptor);
        return FAIL(RESTRIDE_IO_ERROR, "the model was moved or replaced while it was being read");
    }
    descriptor = open_without_links(descriptor, location);
    if (descriptor < 0 && errno != ELOOP && errno != ENOTDIR)
        return file_error(path, "open it");
    if (descriptor < 0)
        TRY(open_through_links(search, path, &descriptor));
    return source_adopt(search->place->model, path, descriptor, source);
}

static restride_status find_and_open(struct search *search, const char *location, struct byte_source **source)
{
    const struct model_place *place = search->place;
    const char *beside = NULL;
    if (place->path) {
        search->model_name = path_name(place->path);
        TRY_ALLOC(search->model_folder =
                      arena_format(&search->arena, "%.*s", (int)(search->model_name - place->path), place->path));
        TRY_ALLOC(beside = arena_format(&search->arena, "%s%s", search->model_folder, location));
    }
    if (beside && (!place->weights_folder || path_is_taken(beside)))
        return open_in(search, search->model_folder, location, source);
    const char *folder = arena_format(&search->arena, "%s/", place->weights_folder);
    TRY_ALLOC(folder);
    const restride_status status = open_in(search, folder, location, source);
    return beside ? WITH_CONTEXT(status, "there is no %s, so the weights folder was tried", beside) : status;
}

restride_status model_file_open(const struct model_place *place, const char *location, struct byte_source **source)
{
    struct search search = {place};
    const restride_status status = find_and_open(&search, location, source);
    arena_free(&search.arena);
    return status;
}
