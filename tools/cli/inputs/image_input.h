/* Makes an input's tensor of images: resized, normalised, and in the input's layout and type. */
#ifndef TOOLS_CLI_INPUTS_IMAGE_INPUT_H
#define TOOLS_CLI_INPUTS_IMAGE_INPUT_H

#include "made_up.h"
#include "sources.h"

struct image_job {
    const restride_value_info *input;
    const struct input_settings *settings;
    const struct size_guess *guess; /* for the sides that the shape leaves open */
    const struct source_list *files;
    size_t first; /* a batch takes the files from this one on, and then those from the start */
};

/* How many images fill an input of that shape. */
size_t images_in_batch(const struct input_settings *settings, const restride_value_info *input,
                       const restride_shape *shape);

/* The tensor comes with a shape that may be open, and is for restride_tensor_free also after a failure, of which this
 * complains. `notes` gets what was done. */
bool load_images(const struct image_job *job, restride_tensor *tensor, struct string_list *notes);

#endif
