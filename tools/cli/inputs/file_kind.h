/* What an input file is, by its first bytes. */
#ifndef TOOLS_CLI_INPUTS_FILE_KIND_H
#define TOOLS_CLI_INPUTS_FILE_KIND_H

#include "../files.h"

/* A TensorProto and raw data have no mark, and so are among the others. So is what cannot be read. */
enum file_kind { FILE_OTHER, FILE_NPY, FILE_ZIP, FILE_PNG, FILE_JPEG, FILE_BMP };

enum file_kind find_file_kind(const char *path);
bool is_image_kind(enum file_kind kind);

/* The paths of the files in a folder that could be inputs, without the outputs that ONNX's test data and `run` put
 * beside them. The list owns them. `others` counts the files that are neither. */
struct string_list list_input_files(const char *folder, size_t *others);

#endif
