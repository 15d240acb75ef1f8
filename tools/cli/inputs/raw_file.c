#include "raw_file.h"

#include "../files.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

static int count_open_dims(const restride_shape *shape, int first_axis)
{
    int count = 0;
    for (int axis = first_axis; axis < shape->rank; axis++)
        count += shape->dims[axis] < 0;
    return count;
}

/* With the open dims as 1. A model may declare more than an integer holds. */
static double least_bytes(const restride_tensor *tensor)
{
    double bytes = (double)restride_type_bits(tensor->type) / 8;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        bytes *= tensor->shape.dims[axis] < 0 ? 1 : (double)tensor->shape.dims[axis];
    return bytes;
}

static bool size_decides_shape(const restride_shape *shape)
{
    return shape->rank >= 0 && count_open_dims(shape, 1) <= 1;
}

bool fits_raw_file(const char *path, restride_tensor *tensor)
{
    const double size = (double)regular_file_size(path), least = least_bytes(tensor);
    if (tensor->type == RESTRIDE_STRING || !size_decides_shape(&tensor->shape))
        return false;
    if (!has_open_dims(&tensor->shape))
        return size == ceil(least);
    if (size <= 0 || least == 0 || fmod(size, least) != 0)
        return false;
    int64_t length = (int64_t)(size / least);
    for (int axis = tensor->shape.rank; axis-- > 0;) {
        if (tensor->shape.dims[axis] < 0) {
            tensor->shape.dims[axis] = length;
            length = 1;
        }
    }
    return true;
}

bool read_raw_file(const char *path, restride_tensor *tensor)
{
    if (restride_tensor_allocate(tensor) != RESTRIDE_OK)
        return complain("%s: %s", path, restride_last_error());
    FILE *file = fopen(path, "rb");
    if (!file)
        return complain("%s: cannot open: %s", path, strerror(errno));
    const size_t bytes = tensor_bytes(tensor);
    const bool ok = fread(tensor->data, 1, bytes, file) == bytes || complain("%s: cannot read all of it", path);
    fclose(file);
    for (uint8_t *flag = tensor->data; tensor->type == RESTRIDE_BOOL && flag < (uint8_t *)tensor->data + bytes; flag++)
        *flag = *flag != 0;
    return ok;
}

bool complain_of_raw_file(const char *path, const char *input, const restride_tensor *tensor)
{
    if (tensor->type == RESTRIDE_STRING)
        return complain("%s: raw data cannot hold the strings of input \"%s\"; give a .npy file", path, input);
    if (!size_decides_shape(&tensor->shape))
        return complain("%s: raw data has no shape, and input \"%s\" leaves more of it open than the file's size "
                        "decides; give --shape",
                        path, input);
    return complain("%s has %" PRId64 " bytes, but as raw data for input \"%s\", which is %s%s, it must have %s%.0f",
                    path, regular_file_size(path), input, restride_type_name(tensor->type),
                    shape_string(&tensor->shape).chars, has_open_dims(&tensor->shape) ? "a multiple of " : "",
                    ceil(least_bytes(tensor)));
}
