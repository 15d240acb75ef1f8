#include "base/platform/paths.h"

#include <stdlib.h>

const char path_separators[] = "/";

size_t path_root_length(const char *path)
{
    return path[0] == '/';
}

bool is_plain_file_name(const char *name, size_t length)
{
    (void)name, (void)length;
    return true;
}

const char *temporary_folder(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/tmp";
}
