/* "-" as the name of a file to write, which stands for the standard output. */
#ifndef TOOLS_CLI_STANDARD_OUTPUT_H
#define TOOLS_CLI_STANDARD_OUTPUT_H

#include "options.h"

bool is_standard_output(const char *path); /* which may be NULL */

/* For every option that names a file to write: a const char *. After a "-", all that the command prints goes to the
 * standard error instead, so that the file arrives alone. */
option_parser parse_output_path;

/* It complains if it fails. */
bool write_standard_output(const void *bytes, size_t size);

#endif
