/* A folder for a test program's files, which is removed when the program ends. */
#ifndef TESTS_SUPPORT_TEMP_FOLDER_H
#define TESTS_SUPPORT_TEMP_FOLDER_H

#include <stddef.h>

/* The paths last as long as the program. */
const char *temp_path(const char *name);
const char *temp_file(const char *name, const void *bytes, size_t count);

/* It also makes the folders on the way. */
const char *temp_text(const char *name, const char *text);

struct found_files {
    const char *start;
    size_t count;
    char paths[200][300]; /* in order */
};

/* Those whose paths start so. The result lasts until the next call. */
const struct found_files *find_files(const char *start);

#endif
