/* The paths of the files that are read and written. */
#ifndef SERIALIZE_PATHS_H
#define SERIALIZE_PATHS_H

#include "base/status.h"

#include <string.h>
#include <strings.h>

/* In any letter case. */
static inline bool path_ends_with(const char *path, const char *ending)
{
    const size_t length = strlen(path);
    return length >= strlen(ending) && strcasecmp(path + length - strlen(ending), ending) == 0;
}

/* Puts the path before the message of a failure, unless it is there already. */
static inline restride_status path_context(const char *path, restride_status status)
{
    const size_t length = strlen(path);
    if (strncmp(status_message(), path, length) == 0 && status_message()[length] == ':')
        return status;
    return WITH_CONTEXT(status, "%s", path);
}

#endif
