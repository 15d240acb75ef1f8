/* A command is one file that defines one of these, and one row of the table in main.c. */
#ifndef TOOLS_CLI_COMMAND_H
#define TOOLS_CLI_COMMAND_H

#include "files.h"
#include "inputs/settings.h"
#include "standard_output.h"

struct invocation {
    struct string_list operands; /* as many as the command asks for */
    struct string_list input_files;
    struct input_settings input_settings;
    restride_options options;
    struct string_list compile_words; /* those options as a command line, for another process */
    const void *settings;             /* the command's own, zero where no option set them */
};

struct command {
    const char *name;
    const char *operand;   /* "MODEL", "OLD NEW" for two, "DIR..." for any number, or "" */
    bool may_lack_operand; /* since an option can stand for it */
    const char *summary;
    const char *details;
    const char *example;
    void (*print_more_help)(void); /* optional */

    const struct option *options; /* its own, or NULL */
    size_t settings_size;
    void (*free_settings)(void *settings);        /* optional: frees what the options allocated */
    bool compiles;                                /* takes --threads, --layout and the like */
    bool takes_inputs;                            /* takes -i, and the options for images */
    bool takes_image_options;                     /* only those, for an -i of its own */
    bool (*lists_inputs)(char *const *arguments); /* optional: whether the words after -i FILE are more files */

    enum exit_status (*run)(const struct invocation *invocation);
};

extern const struct command run_command, bench_command, dump_command, explain_command, convert_command, info_command,
    test_command, compare_command, diff_command, calibrate_command, cache_command, tune_command;

#endif
