/* Reads what one input's files hold for one run. */
#ifndef TOOLS_CLI_INPUTS_READ_FILES_H
#define TOOLS_CLI_INPUTS_READ_FILES_H

#include "image_input.h"

struct file_input {
    const restride_value_info *info;
    const struct input_settings *settings;
    const struct source_list *files; /* at least one */
    restride_shape shape;            /* the input's, or a less open one */
};

/* How many runs it takes to use all the files. */
size_t count_samples(const struct file_input *input);

/* The first file of a sample. Past the last sample, they start again. */
const struct source *source_of_sample(const struct file_input *input, size_t sample);

/* Adds to the items, and complains if it fails. `notes` gets what was done to images. */
bool read_sample(const struct file_input *input, size_t sample, const struct size_guess *guess, restride_items *items,
                 struct string_list *notes);

#endif
