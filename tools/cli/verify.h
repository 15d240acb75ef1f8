/* Running a converted model against its source. */
#ifndef TOOLS_CLI_VERIFY_H
#define TOOLS_CLI_VERIFY_H

#include "inputs/settings.h"

struct verification {
    const char *source, *result;
    restride_options source_options;
    const restride_convert_options *conversion;
    const struct string_list *input_files;
    const struct input_settings *input_settings;
    bool is_lossy;
    double tolerance; /* 0: what rounding, or a harmless compression, explains */
};

/* Prints the largest difference and a verdict. One beyond the tolerance is a finding. IR also runs in OpenVINO, if the
 * user has it. */
enum exit_status verify_conversion(const struct verification *verification);

#endif
