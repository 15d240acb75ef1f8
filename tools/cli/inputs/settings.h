/* The options that say how files become inputs. Their values are written as benchmark_app's are: "a[VALUE],b[VALUE]"
 * for inputs by name, and "[VALUE]" or just "VALUE" for all that it suits. */
#ifndef TOOLS_CLI_INPUTS_SETTINGS_H
#define TOOLS_CLI_INPUTS_SETTINGS_H

#include "../options.h"

struct input_settings {
    const char *mean, *scale, *layout; /* as they were typed; or NULL */
    bool is_bgr;
    /* Images are BGR and resized as OpenCV does, and `bench` applies the mean and the scale itself. An input may have
     * any number of files, or none. */
    bool follows_benchmark_app;
    restride_type file_type; /* of tensor files, if it is not the input's own */
};

extern const struct option image_options[];

option_parser parse_means, parse_scales, parse_axis_letters; /* const char * */

/* That the names are those of inputs, and that the layouts suit them. It complains if not. */
bool check_input_settings(const struct input_settings *settings, const restride_model *model);

/* Each is -1 if the input has no such axis. */
struct input_axes {
    int rank, batch, channels, height, width;
    bool is_given; /* by a layout, and not guessed from the shape */
};

/* An input of unknown rank counts as NCHW. */
struct input_axes find_axes(const struct input_settings *settings, const restride_value_info *input);
bool has_image_axes(struct input_axes axes);

/* One number for all channels, or one for each. */
struct channel_values {
    float *items; /* for free() */
    size_t count; /* 0 if the option has none for the input */
};

/* `text` is a mean or a scale. Values without a name are for images. */
struct channel_values find_channel_values(const char *text, const restride_value_info *input, bool is_image);

#endif
