#include "base/platform/paths.h"

#include "base/platform/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *path_name(const char *path)
{
    const char *name = path + path_root_length(path);
    for (const char *separator; (separator = strpbrk(name, path_separators));)
        name = separator + 1;
    return name;
}

bool paths_are_same_file(const char *path, const char *other_path)
{
    struct stat one, other;
    return stat(path, &one) == 0 && stat(other_path, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

bool path_is_taken(const char *path)
{
    struct stat facts;
    return lstat(path, &facts) == 0;
}

bool path_is_link(const char *path)
{
    struct stat facts;
    return lstat(path, &facts) == 0 && S_ISLNK(facts.st_mode);
}

/* Hugging Face's cache has them in folders called "blobs", or one deeper under two digits of the hash. git-annex, DVC
 * and Nix make them read-only. */
bool path_leads_to_shared_blob(const char *path)
{
    char target[PATH_MAX];
    struct stat facts;
    if (!path_is_link(path) || !realpath(path, target) || stat(target, &facts) != 0 || !S_ISREG(facts.st_mode))
        return false;
    const char *rest = NULL;
    for (const char *at = target; (at = strstr(at, "/blobs/")); at++)
        rest = at + strlen("/blobs/");
    if (rest && strspn(rest, "0123456789abcdef") == 2 && rest[2] == '/')
        rest += 3;
    return !(facts.st_mode & S_IWUSR) || (rest && !strchr(rest, '/'));
}

bool make_folders(const char *path, int mode)
{
    char partial[PATH_MAX];
    if (snprintf(partial, sizeof partial, "%s/", path) >= (int)sizeof partial) {
        errno = ENAMETOOLONG;
        return false;
    }
    int error = 0;
    for (char *end = partial + path_root_length(partial); (end = strpbrk(end, path_separators)); *end++ = '/') {
        *end = '\0';
        if (mkdir(partial, (mode_t)mode) != 0 && errno != EEXIST && !error)
            error = errno;
    }
    const bool is_there = path_is_taken(path);
    errno = error;
    return is_there;
}

bool list_names(const char *folder, bool (*visit)(void *context, const char *name), void *context)
{
    const int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    const bool is_listed = descriptor_list(descriptor, visit, context);
    (void)close(descriptor);
    return is_listed;
}

static bool remove_entry(void *folder, const char *name)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", (const char *)folder, name) < (int)sizeof path)
        remove_tree(path);
    return true;
}

void remove_tree(const char *path)
{
    if (!path_is_link(path))
        (void)list_names(path, remove_entry, (void *)path);
    (void)remove(path);
}
