/* Recognises the files that people mistake for models. */
#ifndef FRONTEND_FOREIGN_FILE_H
#define FRONTEND_FOREIGN_FILE_H

#include "base/platform/file.h"

/* What the source looks like from its first bytes, such as "a safetensors file"; NULL if nothing familiar. Ask only
 * after it failed to parse. */
const char *foreign_file_kind(const struct byte_source *source);

#endif
