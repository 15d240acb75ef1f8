#include "base/platform/hub_cache.h"

#include "base/status.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The last `count` names of an absolute path; NULL if it has fewer. */
static const char *last_names(const char *path, int count)
{
    for (const char *at = path + strlen(path); at > path; at--)
        if (at[-1] == '/' && --count == 0)
            return at;
    return NULL;
}

/* The paths below are relative to the cache. */

static bool is_in_repository(const char *path)
{
    static const char *const kinds[] = {"models--", "datasets--", "spaces--", "kernels--"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (starts_with(path, kinds[i]))
            return true;
    return false;
}

static bool is_in_shared_blobs(const char *path)
{
    if (!starts_with(path, "blobs/"))
        return false;
    const unsigned char *prefix = (const unsigned char *)path + strlen("blobs/");
    return isxdigit(prefix[0]) && isxdigit(prefix[1]) && (!prefix[2] || prefix[2] == '/');
}

static bool has_shared_blobs(const char *cache, size_t cache_length)
{
    char marker[PATH_MAX];
    struct stat facts;
    const int length = snprintf(marker, sizeof marker, "%.*sblobs/.huggingface-shared-blobs", (int)cache_length, cache);
    return length < (int)sizeof marker && lstat(marker, &facts) == 0 && S_ISREG(facts.st_mode);
}

bool hub_cache_serves(const char *file, const char *folder)
{
    /* Blobs of either kind lie three names deep. */
    const char *blob = last_names(file, 3);
    const size_t cache_length = blob ? (size_t)(blob - file) : 0;
    if (!blob || strncmp(file, folder, cache_length) != 0)
        return false;
    const char *holder = folder + cache_length;
    if (!is_in_repository(holder) && !(is_in_shared_blobs(holder) && has_shared_blobs(file, cache_length)))
        return false;
    if (is_in_shared_blobs(blob))
        return has_shared_blobs(file, cache_length);
    const size_t repository_length = strcspn(blob, "/");
    const bool is_own_repository = strncmp(blob, holder, repository_length + 1) == 0 && is_in_repository(blob);
    return (is_own_repository || starts_with(blob, "models--")) && starts_with(blob + repository_length, "/blobs/");
}
