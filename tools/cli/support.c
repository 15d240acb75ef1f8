#include "support.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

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

static void print_without_controls(FILE *stream, const char *string, bool keep_newlines)
{
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        if ((*at < ' ' || *at == 0x7f) && !(keep_newlines && *at == '\n'))
            fprintf(stream, "\\x%02x", *at);
        else
            fputc(*at, stream);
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
    return or_exit(reallocarray(items, count ? count : 1, size));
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

bool ends_with(const char *string, const char *suffix)
{
    const size_t length = strlen(string), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(string + length - suffix_length, suffix) == 0;
}

bool is_same_file(const char *path, const char *other_path)
{
    struct stat file, other;
    return stat(path, &file) == 0 && stat(other_path, &other) == 0 && file.st_dev == other.st_dev &&
           file.st_ino == other.st_ino;
}

bool spares_model(const char *option, const char *path, const char *model)
{
    return !path || !is_same_file(path, model) || complain("%s %s would overwrite the model", option, path);
}

bool make_folder(const char *path)
{
    char *partial = format_string("%s/", path);
    int error = 0;
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, 0777) != 0 && errno != EEXIST && !error)
            error = errno;
        *slash = '/';
    }
    free(partial);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return true;
    return complain("cannot create the folder \"%s\": %s", path, strerror(error ? error : ENOTDIR));
}

static bool write_and_close(FILE *file, const char *contents)
{
    if (!file)
        return false;
    const bool written = fputs(contents, file) >= 0;
    return fclose(file) == 0 && written;
}

static bool replace_file(const char *path, const char *contents, const struct stat *previous)
{
    char *temporary = format_string("%s.%ld.part", path, (long)getpid());
    FILE *file = fopen(temporary, "wx");
    const bool created = file != NULL;
    if (created && previous)
        (void)fchmod(fileno(file), previous->st_mode & 0777);
    const bool replaced = write_and_close(file, contents) && rename(temporary, path) == 0;
    const int error = errno;
    if (created && !replaced)
        unlink(temporary);
    free(temporary);
    errno = error;
    return replaced;
}

bool write_file(const char *path, const char *contents)
{
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    char *target = realpath(path, NULL);
    /* A pipe or a device must not be replaced by a file. */
    const bool written = exists && !S_ISREG(status.st_mode)
                             ? write_and_close(fopen(path, "w"), contents)
                             : replace_file(target ? target : path, contents, exists ? &status : NULL);
    const int error = errno;
    free(target);
    return written || complain("cannot write %s: %s", path, strerror(error));
}

FILE *memory_file_open(struct memory_file *file)
{
    return file->stream = or_exit(open_memstream(&file->text, &file->length));
}

char *memory_file_close(struct memory_file *file)
{
    const bool failed = ferror(file->stream);
    return or_exit(fclose(file->stream) != 0 || failed ? NULL : file->text);
}

bool memory_file_save(struct memory_file *file, const char *path)
{
    char *text = memory_file_close(file);
    const bool ok = write_file(path, text);
    free(text);
    return ok;
}

void print_visible(FILE *stream, const char *string)
{
    print_without_controls(stream, string, false);
}

/* The length of the UTF-8 sequence of several bytes that starts here, or 0. */
static size_t multibyte_length(const unsigned char *bytes)
{
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;
    const size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    const unsigned lowest = bytes[0] == 0xe0 ? 0xa0 : bytes[0] == 0xf0 ? 0x90 : 0x80;
    const unsigned highest = bytes[0] == 0xed ? 0x9f : bytes[0] == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return bytes[1] >= lowest && bytes[1] <= highest ? length : 0;
}

void print_json_string(FILE *stream, const char *string)
{
    fputc('"', stream);
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        const size_t length = multibyte_length(at);
        if (length)
            fwrite(at, 1, length, stream);
        else if (*at < ' ' || *at == '"' || *at == '\\' || *at >= 0x80)
            fprintf(stream, "\\u%04x", *at < 0x80 ? *at : 0xfffd);
        else
            fputc(*at, stream);
        at += length ? length : 1;
    }
    fputc('"', stream);
}

void print_string_member(FILE *stream, const char *key, const char *string)
{
    fprintf(stream, ", \"%s\": ", key);
    print_json_string(stream, string);
}

void print_number_member(FILE *stream, const char *key, double number)
{
    fprintf(stream, isfinite(number) ? ", \"%s\": %.9g" : ", \"%s\": null", key, number);
}

struct shape_string shape_string(const restride_shape *shape)
{
    struct shape_string string = {"["};
    size_t length = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        length += (size_t)snprintf(string.chars + length, sizeof string.chars - length, "%s%" PRId64, axis ? "," : "",
                                   shape->dims[axis]);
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

static int compare_doubles(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

double median_of(double *numbers, size_t count)
{
    qsort(numbers, count, sizeof *numbers, compare_doubles);
    return (numbers[(count - 1) / 2] + numbers[count / 2]) / 2;
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
