/* A .bin file, which holds a tensor's elements and nothing else. */
#ifndef TOOLS_CLI_INPUTS_RAW_FILE_H
#define TOOLS_CLI_INPUTS_RAW_FILE_H

#include "../support.h"

/* Whether the file has just the bytes of the tensor's type and shape. If so, the open dims get their sizes: the file's
 * size decides the last of them, and a batch before it is 1. */
bool fits_raw_file(const char *path, restride_tensor *tensor);

/* Into a tensor that fits. It complains if it fails. */
bool read_raw_file(const char *path, restride_tensor *tensor);

/* Says why the tensor does not fit, and returns false. */
bool complain_of_raw_file(const char *path, const char *input, const restride_tensor *tensor);

#endif
