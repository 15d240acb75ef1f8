/* Recognises the files that people mistake for models or for tensors. */
#ifndef SERIALIZE_FOREIGN_FILE_H
#define SERIALIZE_FOREIGN_FILE_H

#include "base/platform/file.h"

struct foreign_file {
    const char *kind;   /* such as "a safetensors file"; NULL if it is nothing familiar */
    const char *advice; /* for someone who wanted a model: "", or a text that starts with "; " */
};

/* What the source looks like from its first bytes. Ask only after it failed to parse. */
struct foreign_file identify_foreign_file(const struct byte_source *source);

/* What a folder looks like from the names in it. */
struct foreign_file identify_foreign_folder(const char *path);

#endif
