/* NumPy's .npz, which is a zip archive of .npy files. Functions that fail have complained. */
#ifndef TOOLS_CLI_INPUTS_NPZ_H
#define TOOLS_CLI_INPUTS_NPZ_H

#include "../support.h"

/* At least one, in the archive's order. The list owns them, also after a failure. */
bool npz_list_keys(const char *path, struct string_list *keys);

/* For restride_tensor_free. */
bool npz_read_array(const char *path, const char *key, restride_tensor *tensor);

#endif
