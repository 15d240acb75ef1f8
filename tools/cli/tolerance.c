#include "tolerance.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Two steps of bfloat16, which is what ONNX allows that type. */
#define BFLOAT16_TOLERANCE 0x1p-6

static double json_number(const char *json, const char *quoted_key, double otherwise)
{
    const char *at = strstr(json, quoted_key);
    if (!at)
        return otherwise;
    at += strlen(quoted_key);
    at += strspn(at, ": \t\r\n");
    char *end;
    const double number = strtod(at, &end);
    return end == at ? otherwise : number;
}

struct tolerance read_tolerance(const char *folder)
{
    struct tolerance tolerance = {.relative = 1e-3, .absolute = 1e-7};
    char *path = format_string("%s/data.json", folder);
    FILE *file = fopen(path, "r");
    free(path);
    if (!file)
        return tolerance;
    char *json = NULL;
    size_t capacity = 0;
    if (getdelim(&json, &capacity, '\0', file) > 0) {
        tolerance.relative = json_number(json, "\"rtol\"", tolerance.relative);
        tolerance.absolute = json_number(json, "\"atol\"", tolerance.absolute);
    }
    free(json);
    fclose(file);
    return tolerance;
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
    /* A double cannot tell large 64-bit integers apart. */
    if (actual->type == RESTRIDE_INT64 || actual->type == RESTRIDE_UINT64)
        return memcmp(element_at(actual, position), element_at(expected, position), sizeof(int64_t)) == 0;
    const double value = restride_tensor_get(actual, position), right = restride_tensor_get(expected, position);
    if (value == right || (isnan(value) && isnan(right)))
        return true;
    return is_float_type(actual->type) && isfinite(right) &&
           fabs(value - right) <= tolerance.absolute + tolerance.relative * fabs(right);
}

static char *format_element(const restride_tensor *tensor, size_t position)
{
    if (tensor->type == RESTRIDE_INT64)
        return format_string("%" PRId64, *(const int64_t *)element_at(tensor, position));
    if (tensor->type == RESTRIDE_UINT64)
        return format_string("%" PRIu64, *(const uint64_t *)element_at(tensor, position));
    return format_string("%.10g", restride_tensor_get(tensor, position));
}

char *describe_difference(const restride_tensor *actual, const restride_tensor *expected, struct tolerance tolerance)
{
    const struct shape_string shape = shape_string(&actual->shape), right_shape = shape_string(&expected->shape);
    if (actual->type != expected->type || strcmp(shape.chars, right_shape.chars) != 0)
        return format_string("it is %s%s, but %s%s is expected", restride_type_name(actual->type), shape.chars,
                             restride_type_name(expected->type), right_shape.chars);
    if (actual->type == RESTRIDE_BFLOAT16)
        tolerance.relative = fmax(tolerance.relative, BFLOAT16_TOLERANCE);
    const size_t count = element_count(&actual->shape);
    size_t wrong = 0, first = 0;
    for (size_t i = 0; i < count; i++)
        if (!element_matches(actual, expected, i, tolerance) && wrong++ == 0)
            first = i;
    if (!wrong)
        return NULL;
    char *value = format_element(actual, first), *right = format_element(expected, first);
    char *difference = format_string("%zu of %zu values differ; value %zu is %s, but %s is expected", wrong, count,
                                     first, value, right);
    free(value);
    free(right);
    return difference;
}
