/* A small file that users may edit: a line with its format and version, and then lines of a key and a value. "#" starts
 * a comment. It is ASCII, but may be saved as UTF-8 or UTF-16 and with any system's line ends. */
#ifndef BASE_KEYWORD_FILE_H
#define BASE_KEYWORD_FILE_H

#include "base/platform/file.h"

struct keyword_format {
    const char *name;
    int version;
    uint64_t most_bytes;
    const char *noun, *writer; /* "a machine profile", "restride calibrate" */
    /* The value has no blanks around it. The two are the reader's to change, and last only during the call. */
    restride_status (*read_entry)(void *context, const char *key, char *value);
};

/* A failure names the line, and not the file. */
restride_status keyword_file_read(const struct byte_source *source, const struct keyword_format *format, void *context);

#endif
