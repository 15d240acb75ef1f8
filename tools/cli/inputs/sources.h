/* Which files the -i arguments give to which input. */
#ifndef TOOLS_CLI_INPUTS_SOURCES_H
#define TOOLS_CLI_INPUTS_SOURCES_H

#include "file_kind.h"
#include "settings.h"

struct source {
    char *path;
    char *key; /* of an array in a .npz; else NULL */
    enum file_kind kind;
};

/* The items of a sequence, and otherwise samples that are taken in turn. */
struct source_list {
    struct source *items;
    size_t count;
};

struct input_sources {
    struct source_list *lists; /* for each input, and then for each overridable initializer */
    size_t list_count;
};

/* An argument is "[NAME=]PATHS", or benchmark_app's "NAME:PATHS,NAME:PATHS", where PATHS are files and folders with
 * commas between them. `notes` gets what was passed over. It complains if it fails; free the sources also then. */
bool find_input_sources(const restride_model *model, const struct string_list *arguments,
                        const struct input_settings *settings, struct input_sources *sources,
                        struct string_list *notes);
void input_sources_free(struct input_sources *sources);

/* What can be told without the model: each argument must name something that exists. It complains otherwise. */
bool check_paths_exist(const struct string_list *arguments);

/* By the index of its list. */
const restride_value_info *input_or_overridable(const restride_model *model, size_t index);

#endif
