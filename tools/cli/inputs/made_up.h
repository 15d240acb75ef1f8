/* The one rule for the shapes and the data of inputs that no file gives. docs/cli.md states it. */
#ifndef TOOLS_CLI_INPUTS_MADE_UP_H
#define TOOLS_CLI_INPUTS_MADE_UP_H

#include "settings.h"

/* Sizes for open dims. A model may be sound and still refuse them, so there are several to try. */
struct size_guess {
    int64_t length;           /* of a sentence, a sound and the like */
    int64_t side;             /* of a made-up image */
    int64_t head_size;        /* of past keys and values */
    int64_t side_step;        /* an image file's sides are rounded to a multiple of this; with 0 they are made up */
    bool has_only_one_length; /* an input's last axis has it, and the others are 1 */
};

/* The most typical first, and NULL past the last. */
const struct size_guess *size_guess_at(size_t attempt);

/* For a side of an image file, where the model leaves it open. */
int64_t guess_image_side(const struct size_guess *guess, int64_t own_size);

struct shape_question {
    const restride_model *model;
    const struct input_settings *settings;
    const restride_convert_input *bounds; /* optional: of the open dims of the first inputs */
    size_t bound_count;
    const restride_model *original; /* optional: what the model was converted from, which may know more sizes */
};

/* Whether it is a decoder that does not say how large the heads of its past keys and values are. */
bool lacks_head_size(const restride_model *model);

/* Fills the open dims among the shapes, of which each input has one, so that they go with the known ones. */
void make_up_shapes(const struct shape_question *question, const struct size_guess *guess, restride_shape *shapes);

/* Says what was assumed for the inputs that are marked, and which option sets it. */
void note_made_up_shapes(const restride_model *model, const restride_shape *shapes, const bool *is_made_up,
                         const char *option, struct string_list *notes);

/* Fills an allocated tensor with seeded random data, or with the plain values of an input that steers a transformer. */
void make_up_data(const restride_value_info *input, uint64_t seed, restride_tensor *tensor);

#endif
