#include "frontend/openvino/literals.h"

#include "ir/graph.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char *after_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static bool skip(const char **cursor, const char *token)
{
    const bool is_there = strncmp(*cursor, token, strlen(token)) == 0;
    if (is_there)
        *cursor = after_blanks(*cursor + strlen(token));
    return is_there;
}

static bool scan_int(const char **cursor, int64_t *integer)
{
    char *end;
    errno = 0;
    const int64_t scanned = strtoll(*cursor, &end, 10);
    if (end == *cursor || errno)
        return false;
    *integer = scanned;
    *cursor = after_blanks(end);
    return true;
}

static bool scan_dim(const char **cursor, int64_t *dim)
{
    int64_t low = 0;
    int64_t high = -1;
    *dim = DIM_UNKNOWN;
    if (skip(cursor, "?"))
        return true;
    const bool has_low = scan_int(cursor, &low);
    const bool is_range = skip(cursor, "..");
    if (is_range)
        scan_int(cursor, &high);
    if (low >= 0 && (!is_range || low == high))
        *dim = low;
    return (has_low || is_range) && low >= -1 && (high == -1 || high >= low);
}

static bool scan_list(const char *cursor, bool (*scan_item)(const char **, int64_t *), struct short_list *list)
{
    cursor = after_blanks(cursor);
    list->count = 0;
    if (!*cursor)
        return true;
    do {
        if (list->count == COUNT_OF(list->items) || !scan_item(&cursor, &list->items[list->count++]))
            return false;
    } while (skip(&cursor, ","));
    return !*cursor;
}

static restride_status require_form(bool is_valid, const char *name, const char *text, const char *form)
{
    return is_valid ? RESTRIDE_OK : INVALID_MODEL("the attribute %s is \"%.80s\", but must be %s", name, text, form);
}

restride_status read_text_attribute(const struct xml_element *element, const char *name, const char **text)
{
    *text = xml_attribute(element, name);
    return *text ? RESTRIDE_OK : INVALID_MODEL("the attribute %s is missing", name);
}

restride_status read_int_attribute(const struct xml_element *element, const char *name, int64_t *integer)
{
    const char *text;
    TRY(read_text_attribute(element, name, &text));
    const char *cursor = text;
    return require_form(scan_int(&cursor, integer) && !*cursor, name, text, "an integer");
}

restride_status read_real_attribute(const struct xml_element *element, const char *name, double *real)
{
    const char *text;
    TRY(read_text_attribute(element, name, &text));
    char *end;
    *real = text_to_double(text, &end);
    return require_form(end != text && !*after_blanks(end), name, text, "a number, with a point before its decimals");
}

restride_status read_list_attribute(const struct xml_element *element, const char *name, struct short_list *list)
{
    const char *text;
    TRY(read_text_attribute(element, name, &text));
    return require_form(scan_list(text, scan_int, list), name, text, "a short list of integers");
}

restride_status read_shape_attribute(const struct xml_element *element, restride_shape *shape)
{
    return read_named_shape_attribute(element, "shape", shape);
}

restride_status read_named_shape_attribute(const struct xml_element *element, const char *name, restride_shape *shape)
{
    const char *text;
    TRY(read_text_attribute(element, name, &text));
    const char *cursor = after_blanks(text);
    *shape = (restride_shape){.rank = -1};
    if (skip(&cursor, "...") && !*cursor)
        return RESTRIDE_OK;
    struct short_list dims;
    TRY(require_form(scan_list(text, scan_dim, &dims), "shape", text, "a short list of sizes, ranges and \"?\""));
    if (dims.count > RESTRIDE_MAX_RANK)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "rank %zu is past the limit of %d", dims.count, RESTRIDE_MAX_RANK);
    shape->rank = (int32_t)dims.count;
    memcpy(shape->dims, dims.items, dims.count * sizeof *dims.items);
    return RESTRIDE_OK;
}

void read_shape_ranges(const struct xml_element *element, int64_t *least, int64_t *most)
{
    const char *cursor = after_blanks(xml_attribute(element, "shape"));
    for (int axis = 0; axis < RESTRIDE_MAX_RANK && (!axis || skip(&cursor, ",")); axis++) {
        int64_t low = 0, high = 0;
        if (!skip(&cursor, "?"))
            scan_int(&cursor, &low);
        const bool is_range = skip(&cursor, "..");
        if (is_range)
            scan_int(&cursor, &high);
        least[axis] = is_range ? low : 0;
        most[axis] = high;
    }
}

restride_status read_untyped_attribute(const struct xml_attribute *attribute, struct arena *arena, restride_attr *attr)
{
    const char *cursor = attribute->value;
    *attr = (restride_attr)TEXT_ATTR(attribute->name, cursor);
    int64_t *ints;
    float *floats;
    const size_t most_items = strlen(cursor) / 2 + 1;
    TRY_NEW(ints, arena, most_items);
    TRY_NEW(floats, arena, most_items);
    size_t count = 0;
    bool are_whole = true;
    do {
        char *end;
        const double real = text_to_double(cursor, &end);
        if (end == cursor)
            return RESTRIDE_OK;
        are_whole &= scan_int(&cursor, &ints[count]) && cursor == after_blanks(end);
        floats[count++] = (float)real;
        cursor = after_blanks(end);
    } while (skip(&cursor, ","));
    if (*cursor)
        return RESTRIDE_OK;
    if (count == 1)
        *attr =
            are_whole ? (restride_attr)INT_ATTR(attr->name, ints[0]) : (restride_attr)FLOAT_ATTR(attr->name, floats[0]);
    else if (are_whole)
        *attr = (restride_attr)INTS_ATTR(attr->name, ints, count);
    else
        *attr = (restride_attr){.name = attr->name, .kind = RESTRIDE_ATTR_FLOATS, .floats = floats, .count = count};
    return RESTRIDE_OK;
}
