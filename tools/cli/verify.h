/* Running a converted model against its source. */
#ifndef TOOLS_CLI_VERIFY_H
#define TOOLS_CLI_VERIFY_H

#include "support.h"

struct verification {
    const char *source, *result;
    restride_options source_options;
    const restride_convert_options *conversion;
    const struct string_list *input_files;
    bool is_lossy;
};

/* Prints the largest difference. One beyond rounding is a finding, unless the conversion was lossy. IR also
 * runs in OpenVINO, if the user has it. */
enum exit_status verify_conversion(const struct verification *verification);

#endif
