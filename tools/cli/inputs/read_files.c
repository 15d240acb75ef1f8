#include "read_files.h"

#include "../items.h"
#include "npz.h"
#include "raw_file.h"

#include <string.h>

/* Images fill a batch, while any other file has the whole of it. */
static size_t files_in_sample(const struct file_input *input)
{
    if (input->info->container & RESTRIDE_SEQUENCE)
        return input->files->count;
    for (size_t i = 0; i < input->files->count; i++)
        if (!is_image_kind(input->files->items[i].kind))
            return 1;
    return images_in_batch(input->settings, input->info, &input->shape);
}

size_t count_samples(const struct file_input *input)
{
    const size_t each = files_in_sample(input);
    return (input->files->count + each - 1) / each;
}

const struct source *source_of_sample(const struct file_input *input, size_t sample)
{
    return &input->files->items[sample % count_samples(input) * files_in_sample(input)];
}

/* benchmark_app takes bytes for an image, unless -ip says otherwise. */
static restride_type type_of_files(const struct file_input *input)
{
    if (input->info->container != RESTRIDE_TENSOR || input->info->type == RESTRIDE_STRING)
        return input->info->type;
    if (input->settings->file_type)
        return input->settings->file_type;
    const bool is_image = has_image_axes(find_axes(input->settings, input->info));
    return input->settings->follows_benchmark_app && is_image ? RESTRIDE_UINT8 : input->info->type;
}

/* Raw data may start with anything, so a size that is just right counts for more than the first bytes. */
static bool is_raw(const struct file_input *input, const struct source *source, restride_tensor *tensor)
{
    if (source->key || !ends_with(source->path, ".bin") || (source->kind != FILE_OTHER && has_open_dims(&input->shape)))
        return false;
    *tensor = (restride_tensor){input->settings->file_type ? type_of_files(input) : input->info->type, input->shape};
    if (fits_raw_file(source->path, tensor))
        return true;
    tensor->type = type_of_files(input);
    return fits_raw_file(source->path, tensor);
}

static bool read_tensor_file(const struct file_input *input, const struct source *source, restride_items *items)
{
    if (source->key)
        return npz_read_array(source->path, source->key, append_item(items));
    const restride_status status = append_file_items(items, source->path, input->info->container);
    if (status == RESTRIDE_OK || source->kind != FILE_OTHER || regular_file_size(source->path) <= 0 ||
        ends_with(source->path, ".pb") || strstr(restride_last_error(), "Git LFS"))
        return succeeded(status);
    if (!ends_with(source->path, ".bin"))
        return complain("%s. -i reads .npy, .npz and .pb files, PNG, JPEG and BMP images, and raw data in a file that "
                        "ends in .bin",
                        restride_last_error());
    return complain_of_raw_file(source->path, input->info->name,
                                &(restride_tensor){type_of_files(input), input->shape});
}

/* The request checks the tensor against the input. This is for what -data_shape and -ip ask beyond that. */
static bool adapt(const struct file_input *input, const struct source *source, restride_tensor *tensor)
{
    for (int axis = 0; tensor->shape.rank == input->shape.rank && axis < input->shape.rank; axis++) {
        const bool is_open_in_model = axis >= input->info->shape.rank || input->info->shape.dims[axis] < 0;
        if (is_open_in_model && input->shape.dims[axis] >= 0 && input->shape.dims[axis] != tensor->shape.dims[axis])
            return complain("%s has the shape %s, but input \"%s\" is to be %s", source->path,
                            shape_string(&tensor->shape).chars, input->info->name, shape_string(&input->shape).chars);
    }
    const restride_type type = type_of_files(input);
    if (input->settings->file_type == type && tensor->type != type)
        return complain("%s holds %s, but -ip asks for %s", source->path, restride_type_name(tensor->type),
                        restride_type_name(type));
    return tensor->type != type || change_type(tensor, input->info->type);
}

static bool read_source(const struct file_input *input, const struct source *source, const struct size_guess *guess,
                        restride_items *items, struct string_list *notes)
{
    restride_tensor tensor;
    if (is_raw(input, source, &tensor)) {
        restride_tensor *item = append_item(items);
        *item = tensor;
        return read_raw_file(source->path, item) && adapt(input, source, item);
    }
    if (!is_image_kind(source->kind))
        return read_tensor_file(input, source, items) &&
               (input->info->container != RESTRIDE_TENSOR || adapt(input, source, items->tensors));
    struct image_job job = {input->info, input->settings, guess, input->files, (size_t)(source - input->files->items)};
    const struct source_list alone = {&input->files->items[job.first], 1};
    if (input->info->container & RESTRIDE_SEQUENCE || files_in_sample(input) == 1) {
        job.files = &alone;
        job.first = 0;
    }
    restride_tensor *item = append_item(items);
    *item = (restride_tensor){input->info->type, input->shape};
    return load_images(&job, item, notes);
}

bool read_sample(const struct file_input *input, size_t sample, const struct size_guess *guess, restride_items *items,
                 struct string_list *notes)
{
    const struct source *first = source_of_sample(input, sample);
    const size_t count = input->info->container & RESTRIDE_SEQUENCE ? input->files->count : 1;
    for (size_t i = 0; i < count; i++)
        if (!read_source(input, first + i, guess, items, notes))
            return false;
    return true;
}
