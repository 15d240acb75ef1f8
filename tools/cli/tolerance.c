#include "tolerance.h"

#include "files.h"
#include "json_reader.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Two steps of bfloat16, which is what ONNX allows that type. */
#define BFLOAT16_TOLERANCE 0x1p-6

static bool read_bound(const char *path, const json_t *root, const char *key, double *bound)
{
    if (json_object_get(root, key))
        *bound = number_member(root, key);
    return *bound >= 0 || complain("%s: \"%s\" must be a number from 0 up", path, key);
}

bool read_tolerance(const char *folder, struct tolerance *tolerance)
{
    *tolerance = (struct tolerance){.relative = 1e-3, .absolute = 1e-7};
    char *path = path_in(folder, "data.json"), *text = read_text_file(path);
    json_t *root = text ? parse_json(path, skip_byte_order_mark(text)) : NULL;
    const bool ok = !text || (root && read_bound(path, root, "rtol", &tolerance->relative) &&
                              read_bound(path, root, "atol", &tolerance->absolute));
    json_decref(root);
    free(text);
    free(path);
    return ok;
}

double largest_finite(const restride_tensor *tensor)
{
    double largest = 0;
    const size_t count = element_count(&tensor->shape);
    for (size_t i = 0; i < count; i++) {
        const double size = fabs(restride_tensor_get(tensor, i));
        largest = isfinite(size) ? fmax(largest, size) : largest;
    }
    return largest;
}

static const void *element_at(const restride_tensor *tensor, size_t position)
{
    int64_t offset = tensor->strides ? 0 : (int64_t)position;
    for (int axis = tensor->shape.rank - 1; tensor->strides && axis >= 0; axis--) {
        const size_t dim = (size_t)tensor->shape.dims[axis];
        offset += (int64_t)(position % dim) * tensor->strides[axis];
        position /= dim;
    }
    return (const char *)tensor->data + offset * (int64_t)(restride_type_bits(tensor->type) / 8);
}

static bool element_matches(const restride_tensor *actual, const restride_tensor *expected, size_t position,
                            struct tolerance tolerance)
{
    if (actual->type == RESTRIDE_STRING)
        return strcmp(restride_tensor_string(actual, position), restride_tensor_string(expected, position)) == 0;
    /* A double cannot tell large 64-bit integers apart. */
    if (actual->type == RESTRIDE_INT64 || actual->type == RESTRIDE_UINT64)
        return memcmp(element_at(actual, position), element_at(expected, position), sizeof(int64_t)) == 0;
    const double value = restride_tensor_get(actual, position), right = restride_tensor_get(expected, position);
    if (value == right || (isnan(value) && isnan(right)))
        return true;
    return is_float_type(actual->type) && isfinite(right) &&
           fabs(value - right) <= tolerance.absolute + tolerance.relative * fabs(right);
}

char *format_element(const restride_tensor *tensor, size_t position)
{
    if (tensor->type == RESTRIDE_STRING)
        return format_string("\"%s\"", restride_tensor_string(tensor, position));
    if (tensor->type == RESTRIDE_INT64)
        return format_string("%" PRId64, *(const int64_t *)element_at(tensor, position));
    if (tensor->type == RESTRIDE_UINT64)
        return format_string("%" PRIu64, *(const uint64_t *)element_at(tensor, position));
    return format_string("%.10g", restride_tensor_get(tensor, position));
}

char *describe_difference(const restride_tensor *actual, const restride_tensor *expected, struct tolerance tolerance)
{
    if (!have_same_form(actual, expected))
        return format_string("it is %s%s, but %s%s is expected", restride_type_name(actual->type),
                             shape_string(&actual->shape).chars, restride_type_name(expected->type),
                             shape_string(&expected->shape).chars);
    if (actual->type == RESTRIDE_BFLOAT16)
        tolerance.relative = fmax(tolerance.relative, BFLOAT16_TOLERANCE);
    const size_t count = element_count(&actual->shape);
    size_t wrong = 0, worst = 0;
    double largest = -1;
    for (size_t i = 0; i < count; i++) {
        if (element_matches(actual, expected, i, tolerance))
            continue;
        wrong++;
        const double error = actual->type == RESTRIDE_STRING
                                 ? 0
                                 : fabs(restride_tensor_get(actual, i) - restride_tensor_get(expected, i));
        if (!isnan(largest) && !(error <= largest)) {
            largest = error;
            worst = i;
        }
    }
    if (!wrong)
        return NULL;
    char *value = format_element(actual, worst), *right = format_element(expected, worst);
    char *difference = format_string("%zu of %zu values differ; at worst, value %zu is %s, but %s is expected", wrong,
                                     count, worst, value, right);
    free(value);
    free(right);
    return difference;
}
