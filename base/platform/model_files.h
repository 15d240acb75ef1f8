/* Opens the files that a model names, and only those that are the model's own. */
#ifndef BASE_PLATFORM_MODEL_FILES_H
#define BASE_PLATFORM_MODEL_FILES_H

#include "base/platform/file.h"

struct model_place {
    struct byte_source *model;
    const char *path;           /* where it lies, or would lie if it is in memory; else NULL */
    const char *weights_folder; /* one that the user has named; NULL only if there is a path */
};

/* `location` is relative, and has no "." or "..". It is looked for beside the model, and then in the weights folder.
 * With all links resolved, the file must lie under one of those two folders, under that of the resolved model file, or
 * among the blobs of a Hugging Face cache that holds one of the three. */
restride_status model_file_open(const struct model_place *place, const char *location, struct byte_source **source);

#endif
