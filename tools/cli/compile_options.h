/* The options of every command that compiles a model. */
#ifndef TOOLS_CLI_COMPILE_OPTIONS_H
#define TOOLS_CLI_COMPILE_OPTIONS_H

#include "options.h"

struct shape_list {
    restride_input_shape *items;
    size_t count;
};

struct override_list {
    restride_node_override *items;
    size_t count;
};

struct precision_list {
    restride_node_precision *items;
    size_t count;
};

struct compile_settings {
    restride_options plain; /* without the lists below */
    struct shape_list shapes;
    struct override_list overrides;
    struct precision_list precisions;
    struct string_list extensions, plugins;
};

extern const struct option compile_options[];

/* "512M", into a size_t. */
const char *parse_bytes(const char *text, void *field);

/* The result points into the settings. */
restride_options library_options(const struct compile_settings *settings);

void compile_settings_free(struct compile_settings *settings);

#endif
