#include "image_input.h"

#include "../tensor_chain.h"
#include "image_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { RGB = 3, RGBA = 4 };

/* What becomes of each image of a batch. */
struct recipe {
    struct input_axes axes;
    int channels;
    int64_t height, width;
    bool is_bgr;
    double mean[RGBA], scale[RGBA];
};

size_t images_in_batch(const struct input_settings *settings, const restride_value_info *input,
                       const restride_shape *shape)
{
    const int axis = find_axes(settings, input).batch;
    return axis >= 0 && axis < shape->rank && shape->dims[axis] > 0 ? (size_t)shape->dims[axis] : 1;
}

/* Gives every axis but the sides a size. */
static bool settle_shape(const struct image_job *job, const char *path, struct recipe *recipe, restride_tensor *tensor)
{
    const struct input_axes axes = recipe->axes;
    restride_shape *shape = &tensor->shape;
    const struct shape_string declared = shape_string(shape);
    if (shape->rank < 0)
        for (shape->rank = 0; shape->rank < axes.rank;)
            shape->dims[shape->rank++] = -1;
    bool suits = has_image_axes(axes) && shape->rank == axes.rank && restride_type_bits(tensor->type) >= 8 &&
                 tensor->type != RESTRIDE_STRING && tensor->type != RESTRIDE_BOOL;
    for (int axis = 0; suits && axis < shape->rank; axis++) {
        int64_t *dim = &shape->dims[axis];
        const bool is_side = axis == axes.height || axis == axes.width;
        if (*dim < 0 && !is_side)
            *dim = axis == axes.channels ? RGB : 1;
        suits = *dim != 0 && (is_side || axis == axes.batch || *dim == 1 ||
                              (axis == axes.channels && (*dim == RGB || *dim == RGBA)));
    }
    recipe->channels = suits && axes.channels >= 0 ? (int)shape->dims[axes.channels] : 1;
    return suits ||
           complain("%s is an image, but input \"%s\" is %s%s. An image needs numbers with a height, a width "
                    "and 1, 3 or 4 channels; %s %s",
                    path, job->input->name, restride_type_name(tensor->type), declared.chars,
                    job->settings->follows_benchmark_app ? "-layout" : "--input-layout",
                    axes.is_given ? "must name the axes in the order that the model has them" : "names the axes");
}

static bool spread_over_channels(const char *option, struct channel_values values, int channels, double usual,
                                 double *numbers)
{
    const bool ok = values.count <= 1 || values.count == (size_t)channels ||
                    complain("%s has %zu numbers, but the input has %d channel%s", option, values.count, channels,
                             channels > 1 ? "s" : "");
    for (int channel = 0; ok && channel < channels; channel++)
        numbers[channel] = values.count ? values.items[(size_t)channel % values.count] : usual;
    free(values.items);
    return ok;
}

/* Unless the user says otherwise, floats go from 0 to 1, and integers keep the pixels' values as far as they can. */
static bool choose_normalisation(const struct image_job *job, const struct image *image, struct recipe *recipe)
{
    const struct input_settings *settings = job->settings;
    const bool is_ours = !settings->follows_benchmark_app;
    const struct channel_values mean = find_channel_values(is_ours ? settings->mean : NULL, job->input, true);
    const struct channel_values scale = find_channel_values(is_ours ? settings->scale : NULL, job->input, true);
    const restride_type type = is_ours && !mean.count && !scale.count ? job->input->type : RESTRIDE_UINT8;
    const double usual_scale = is_float_type(type)                             ? 255
                               : type == RESTRIDE_UINT16 && image->has_16_bits ? 1.0 / 257
                                                                               : 1;
    const bool ok =
        spread_over_channels("--mean", mean, recipe->channels, type == RESTRIDE_INT8 ? 128 : 0, recipe->mean);
    return spread_over_channels("--scale", scale, recipe->channels, usual_scale, recipe->scale) && ok;
}

static bool finish_recipe(const struct image_job *job, const struct image *first, struct recipe *recipe,
                          restride_tensor *tensor)
{
    int64_t *height = &tensor->shape.dims[recipe->axes.height], *width = &tensor->shape.dims[recipe->axes.width];
    const int64_t own_height = first->pixels.shape.dims[2], own_width = first->pixels.shape.dims[3];
    /* A model that fixes one side, as one that reads a line of text does, wants the proportions kept. */
    if (*height < 0)
        *height =
            guess_image_side(job->guess, *width < 0 ? own_height : (own_height * *width + own_width / 2) / own_width);
    else if (*width < 0)
        *width = guess_image_side(job->guess, (own_width * *height + own_height / 2) / own_height);
    if (*width < 0)
        *width = guess_image_side(job->guess, own_width);
    recipe->height = *height;
    recipe->width = *width;
    return choose_normalisation(job, first, recipe) &&
           (restride_tensor_allocate(tensor) == RESTRIDE_OK ||
            complain("input \"%s\" of shape %s: %s", job->input->name, shape_string(&tensor->shape).chars,
                     restride_last_error()));
}

static size_t stride_of(const restride_shape *shape, int axis)
{
    size_t stride = axis >= 0;
    for (int inner = axis + 1; inner < shape->rank; inner++)
        stride *= (size_t)shape->dims[inner];
    return stride;
}

static void store(const struct recipe *recipe, const float *pixels, size_t item, restride_tensor *tensor)
{
    const restride_shape *shape = &tensor->shape;
    const size_t down = stride_of(shape, recipe->axes.height), across = stride_of(shape, recipe->axes.width);
    const struct number_range range = range_of_type(tensor->type);
    for (int channel = 0; channel < recipe->channels; channel++) {
        const int place = recipe->is_bgr && recipe->channels >= RGB && channel < RGB ? RGB - 1 - channel : channel;
        const size_t start =
            item * stride_of(shape, recipe->axes.batch) + (size_t)place * stride_of(shape, recipe->axes.channels);
        for (size_t y = 0; y < (size_t)recipe->height; y++)
            for (size_t x = 0; x < (size_t)recipe->width; x++)
                restride_tensor_set(tensor, start + y * down + x * across,
                                    nearest_in_range(range, (*pixels++ - recipe->mean[place]) / recipe->scale[place]));
    }
}

/* Bilinear. With antialiasing that is what Pillow and torchvision do, and without it OpenCV. */
static bool resize_and_store(const struct image_job *job, const struct recipe *recipe, const struct image *image,
                             size_t item, restride_tensor *tensor)
{
    if (image->pixels.shape.dims[2] == recipe->height && image->pixels.shape.dims[3] == recipe->width) {
        store(recipe, image->pixels.data, item, tensor);
        return true;
    }
    const bool antialiases = !job->settings->follows_benchmark_app;
    const restride_attr attrs[] = {{"mode", RESTRIDE_ATTR_TEXT, .text = "linear"},
                                   {"antialias", RESTRIDE_ATTR_INT, antialiases},
                                   {"exclude_outside", RESTRIDE_ATTR_INT, antialiases}};
    int64_t dims[] = {1, recipe->channels, recipe->height, recipe->width};
    const restride_tensor sizes = {RESTRIDE_INT64, {1, {COUNT_OF(dims)}}, dims};
    const struct chain_link link = {"Resize", {attrs, COUNT_OF(attrs)}, &sizes, 3};
    struct tensor_chain chain;
    restride_tensor resized;
    const bool ok =
        chain_open(&chain, &image->pixels, &link, 1) && succeeded(chain_apply(&chain, &image->pixels, &resized));
    if (ok)
        store(recipe, resized.data, item, tensor);
    chain_close(&chain);
    return ok;
}

static char *describe(const struct image_job *job, const char *path, const struct image *image,
                      const struct recipe *recipe, const restride_tensor *tensor)
{
    struct memory_file file;
    FILE *note = memory_file_open(&file);
    fprintf(note, "input \"%s\" is %s%s from %s: ", job->input->name, restride_type_name(tensor->type),
            shape_string(&tensor->shape).chars, path);
    const int64_t *dims = image->pixels.shape.dims;
    fputs(image->was_turned ? "turned upright, " : "", note);
    if (dims[2] != recipe->height || dims[3] != recipe->width)
        fprintf(note, "resized from %" PRId64 "x%" PRId64 " to %" PRId64 "x%" PRId64 ", ", dims[3], dims[2],
                recipe->width, recipe->height);
    fprintf(note, "%s%s%s, ",
            recipe->channels == 1 ? "grey"
            : recipe->is_bgr      ? "BGR"
                                  : "RGB",
            recipe->channels == RGBA ? "A" : "", image->has_lost_alpha ? " without its alpha" : "");
    const struct number_range range = range_of_type(tensor->type);
    double low = INFINITY, high = -INFINITY;
    for (int i = 0; i < 2 * recipe->channels; i++) {
        const double value = nearest_in_range(range, (i % 2 * 255 - recipe->mean[i / 2]) / recipe->scale[i / 2]);
        low = fmin(low, value);
        high = fmax(high, value);
    }
    fprintf(note, "values from %.*g to %.*g", range.is_whole ? 9 : 3, low, range.is_whole ? 9 : 3, high);
    const size_t batch = images_in_batch(job->settings, job->input, &tensor->shape);
    if (batch > job->files->count - job->first)
        fputs("; images are repeated to fill the batch", note);
    else if (batch > 1)
        fputs("; the next images fill the batch", note);
    if (!job->settings->follows_benchmark_app && !job->settings->mean && !job->settings->scale)
        fputs(" (--mean, --scale and --bgr change that)", note);
    return memory_file_close(&file);
}

bool load_images(const struct image_job *job, restride_tensor *tensor, struct string_list *notes)
{
    struct recipe recipe = {find_axes(job->settings, job->input),
                            .is_bgr = job->settings->is_bgr || job->settings->follows_benchmark_app};
    bool ok = settle_shape(job, job->files->items[job->first].path, &recipe, tensor);
    const size_t batch = images_in_batch(job->settings, job->input, &tensor->shape);
    for (size_t item = 0; ok && item < batch; item++) {
        const struct source *source = &job->files->items[(job->first + item) % job->files->count];
        struct image image;
        ok = read_image(source, recipe.channels, &image) && (item || finish_recipe(job, &image, &recipe, tensor)) &&
             resize_and_store(job, &recipe, &image, item, tensor);
        if (ok && !item)
            string_list_add(notes, describe(job, source->path, &image, &recipe, tensor));
        restride_tensor_free(&image.pixels);
    }
    return ok;
}
