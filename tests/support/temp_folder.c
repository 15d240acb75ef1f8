#include "tests/support/temp_folder.h"

#include "base/arena.h"
#include "base/platform/paths.h"
#include "tests/support/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct arena paths;
static char *folder;
static pid_t owner; /* a forked child leaves the folder to it */

static void remove_folder(void)
{
    if (getpid() == owner)
        remove_tree(folder);
    arena_free(&paths);
}

const char *temp_path(const char *name)
{
    if (!folder) {
        owner = getpid();
        folder = arena_format(&paths, "%s/restride-test-XXXXXX", temporary_folder());
        REQUIRE(folder && mkdtemp(folder) && atexit(remove_folder) == 0);
    }
    const char *path = arena_format(&paths, "%s/%s", folder, name);
    REQUIRE(path);
    return path;
}

const char *temp_file(const char *name, const void *bytes, size_t count)
{
    const char *path = temp_path(name);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && (!count || fwrite(bytes, 1, count, file) == count) && fclose(file) == 0);
    return path;
}

const char *temp_text(const char *name, const char *text)
{
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));) {
        char parent[128];
        (void)snprintf(parent, sizeof parent, "%.*s", (int)(slash - name), name);
        (void)mkdir(temp_path(parent), 0700);
    }
    return temp_file(name, text, strlen(text));
}

static bool add_if_starting(void *context, const char *name)
{
    struct found_files *found = context;
    if (strncmp(name, path_name(found->start), strlen(path_name(found->start))) != 0)
        return true;
    REQUIRE(found->count < COUNT_OF(found->paths));
    size_t at = found->count++;
    char path[sizeof *found->paths];
    REQUIRE(snprintf(path, sizeof path, "%.*s%s", (int)(path_name(found->start) - found->start), found->start, name) <
            (int)sizeof path);
    for (; at && strcmp(found->paths[at - 1], path) > 0; at--)
        memcpy(found->paths[at], found->paths[at - 1], sizeof path);
    memcpy(found->paths[at], path, sizeof path);
    return true;
}

const struct found_files *find_files(const char *start)
{
    static struct found_files found;
    found.start = start;
    found.count = 0;
    char parent[sizeof *found.paths];
    (void)snprintf(parent, sizeof parent, "%.*s.", (int)(path_name(start) - start), start);
    REQUIRE(list_names(parent, add_if_starting, &found));
    return &found;
}
