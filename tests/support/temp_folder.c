#include "tests/support/temp_folder.h"

#include "base/arena.h"
#include "tests/support/suite.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct arena paths;
static char *folder;
static pid_t owner; /* a forked child leaves the folder to it */

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts;
    (void)kind;
    (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    if (getpid() == owner)
        (void)nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    arena_free(&paths);
}

const char *temp_path(const char *name)
{
    if (!folder) {
        owner = getpid();
        const char *parent = getenv("TMPDIR");
        folder = arena_format(&paths, "%s/restride-test-XXXXXX", parent ? parent : "/tmp");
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
