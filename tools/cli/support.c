#include "support.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { PROGRESS_BYTES = 200, MOST_QUOTED = 12 };

static void *or_exit(void *memory)
{
    if (memory)
        return memory;
    fputs("restride: out of memory\n", stderr);
    exit(EXIT_BAD_INPUT);
}

static char *format_list(const char *format, va_list arguments)
{
    char *string = NULL;
    return or_exit(vasprintf(&string, format, arguments) < 0 ? NULL : string);
}

size_t character_length(const char *string)
{
    const unsigned char *bytes = (const unsigned char *)string;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return bytes[0] < 0x80;
    const size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    const unsigned lowest = bytes[0] == 0xe0 ? 0xa0 : bytes[0] == 0xf0 ? 0x90 : 0x80;
    const unsigned highest = bytes[0] == 0xed ? 0x9f : bytes[0] == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return bytes[1] >= lowest && bytes[1] <= highest ? length : 0;
}

static bool is_control(const unsigned char *at)
{
    return at[0] < ' ' || at[0] == 0x7f || (at[0] == 0xc2 && at[1] < 0xa0);
}

static void print_without_controls(FILE *stream, const char *string, bool keep_newlines)
{
    for (const char *at = string; *at;) {
        const size_t length = character_length(at);
        if (length && (!is_control((const unsigned char *)at) || (keep_newlines && *at == '\n'))) {
            fwrite(at, 1, length, stream);
            at += length;
        } else {
            fprintf(stream, "\\x%02x", (unsigned char)*at++);
        }
    }
}

bool complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = format_list(format, arguments);
    va_end(arguments);
    fflush(stdout);
    fputs("restride: ", stderr);
    print_without_controls(stderr, message, true);
    fputc('\n', stderr);
    free(message);
    return false;
}

bool succeeded(restride_status status)
{
    return status == RESTRIDE_OK || complain("%s", restride_last_error());
}

void *allocate(size_t count, size_t size)
{
    return or_exit(calloc(count ? count : 1, size ? size : 1));
}

void *resize(void *items, size_t count, size_t size)
{
    size_t bytes;
    return or_exit(__builtin_mul_overflow(count ? count : 1, size, &bytes) ? NULL : realloc(items, bytes));
}

/* The capacity is the next power of two, so it need not be stored. */
void *make_room(void *items, size_t count, size_t size)
{
    return count & (count - 1) ? items : resize(items, 2 * count, size);
}

char *format_string(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *string = format_list(format, arguments);
    va_end(arguments);
    return string;
}

void string_list_add(struct string_list *list, const char *string)
{
    list->items = make_room(list->items, list->count, sizeof *list->items);
    list->items[list->count++] = string;
}

void string_list_free_all(const struct string_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free((char *)list->items[i]);
    free(list->items);
}

char *quoted_list(const struct string_list *list)
{
    struct memory_file file;
    FILE *stream = memory_file_open(&file);
    for (size_t i = 0; i < list->count && i < MOST_QUOTED; i++)
        fprintf(stream, "%s\"%s\"", i ? ", " : "", list->items[i]);
    if (list->count > MOST_QUOTED)
        fprintf(stream, " and %zu more", list->count - MOST_QUOTED);
    fputs(list->count ? "" : "none", stream);
    return memory_file_close(&file);
}

char *as_sentence(const char *note)
{
    char *sentence = format_string("%s.", note);
    sentence[0] = (char)toupper((unsigned char)sentence[0]);
    return sentence;
}

bool ends_with(const char *string, const char *suffix)
{
    const size_t length = strlen(string), suffix_length = strlen(suffix);
    return length >= suffix_length && strcasecmp(string + length - suffix_length, suffix) == 0;
}

FILE *memory_file_open(struct memory_file *file)
{
    return or_exit(memory_stream_open(file));
}

char *memory_file_close(struct memory_file *file)
{
    return or_exit(memory_stream_close(file));
}

void print_visible(FILE *stream, const char *string)
{
    print_without_controls(stream, string, false);
}

char *visible_string(const char *string)
{
    struct memory_file file;
    print_visible(memory_file_open(&file), string);
    return memory_file_close(&file);
}

void show_progress(const char *format, ...)
{
    /* A line that wraps could not be erased. */
    const size_t columns = (size_t)terminal_columns();
    if (!columns)
        return;
    char line[PROGRESS_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, columns < sizeof line ? columns : sizeof line, format, arguments);
    va_end(arguments);
    fputs("\r\033[K", stderr);
    print_visible(stderr, line);
}

struct shape_string shape_string(const restride_shape *shape)
{
    struct shape_string string = {"["};
    size_t length = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        length += (size_t)snprintf(string.chars + length, sizeof string.chars - length,
                                   shape->dims[axis] < 0 ? "%s?" : "%s%" PRId64, axis ? "," : "", shape->dims[axis]);
    string.chars[length] = ']';
    return string;
}

size_t element_count(const restride_shape *shape)
{
    size_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= (size_t)shape->dims[axis];
    return count;
}

size_t tensor_bytes(const restride_tensor *tensor)
{
    return (element_count(&tensor->shape) * restride_type_bits(tensor->type) + 7) / 8;
}

bool have_same_form(const restride_tensor *one, const restride_tensor *other)
{
    return one->type == other->type && one->shape.rank == other->shape.rank &&
           memcmp(one->shape.dims, other->shape.dims, (size_t)one->shape.rank * sizeof *one->shape.dims) == 0;
}

bool is_called(const restride_value_info *input, const char *name)
{
    for (const char *const *other = input->other_names; other && *other; other++)
        if (strcmp(*other, name) == 0)
            return true;
    return strcmp(input->name, name) == 0;
}

bool has_open_dims(const restride_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < 0)
            return true;
    return false;
}

bool is_float_type(restride_type type)
{
    return strstr(restride_type_name(type), "float") != NULL;
}

struct number_range range_of_type(restride_type type)
{
    if (is_float_type(type))
        return (struct number_range){-INFINITY, INFINITY};
    const double count = type == RESTRIDE_BOOL ? 2 : ldexp(1, (int)restride_type_bits(type));
    const double least = restride_type_name(type)[0] == 'i' ? -count / 2 : 0;
    return (struct number_range){least, least + count - 1, true};
}

double nearest_in_range(struct number_range range, double value)
{
    return range.is_whole ? fmin(fmax(round(value), range.least), range.most) + 0.0 : value;
}

static int compare_doubles(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

void sort_numbers(double *numbers, size_t count)
{
    qsort(numbers, count, sizeof *numbers, compare_doubles);
}

double median_of(double *numbers, size_t count)
{
    sort_numbers(numbers, count);
    return (numbers[(count - 1) / 2] + numbers[count / 2]) / 2;
}
