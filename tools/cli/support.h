/* What every command needs: messages, memory, strings, shapes and the clock. */
#ifndef TOOLS_CLI_SUPPORT_H
#define TOOLS_CLI_SUPPORT_H

#include "base/platform/paths.h"
#include "base/platform/process.h"
#include "base/platform/program.h"
#include "restride/restride.h"

#include <stdio.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(PRINTF_DIALECT, format_index, (format_index) + 1)))

enum exit_status { EXIT_OK = 0, EXIT_FINDING = 1, EXIT_BAD_INPUT = 2 };

/* Prints the cause on standard error, and returns false. */
bool complain(const char *format, ...) PRINTF_LIKE(1);

/* Whether a call of the library succeeded. If not, it complains with the library's message. */
bool succeeded(restride_status status);

/* These end the program when memory runs out. free() frees the results. */
void *allocate(size_t count, size_t size);
void *resize(void *items, size_t count, size_t size);
char *format_string(const char *format, ...) PRINTF_LIKE(1);

/* Makes room for one more item after `count`, in an array that only this function has ever sized. */
void *make_room(void *items, size_t count, size_t size);

struct string_list {
    const char **items;
    size_t count;
};

void string_list_add(struct string_list *list, const char *string);

/* For a list that owns its strings. Of any other, free() frees the items. */
void string_list_free_all(const struct string_list *list);

/* The first dozen in quotes and with commas, or "none"; for free(). */
char *quoted_list(const struct string_list *list);

/* A note with a capital and a full stop; for free(). */
char *as_sentence(const char *note);

/* In any letter case. */
bool ends_with(const char *string, const char *suffix);

/* As memory_stream_open and memory_stream_close, but they do not fail. */
FILE *memory_file_open(struct memory_file *file);
char *memory_file_close(struct memory_file *file);

/* The bytes of the string's first character, or 0 if they are not UTF-8. */
size_t character_length(const char *string);

/* Control characters and stray bytes become \xNN, so that a name from a model cannot steer the terminal. */
void print_visible(FILE *stream, const char *string);
char *visible_string(const char *string); /* for free() */

/* On a terminal only. The line lasts until the next one, which may be empty. */
void show_progress(const char *format, ...) PRINTF_LIKE(1);

/* "[1,3,224,224]", with "?" for an open dim */
struct shape_string {
    char chars[RESTRIDE_MAX_RANK * 21 + 3];
};

struct shape_string shape_string(const restride_shape *shape);
size_t element_count(const restride_shape *shape);
size_t tensor_bytes(const restride_tensor *tensor);                            /* if it is dense */
bool have_same_form(const restride_tensor *one, const restride_tensor *other); /* type and shape */
bool is_called(const restride_value_info *input, const char *name);            /* by any of its names */
bool has_open_dims(const restride_shape *shape);
bool is_float_type(restride_type type);

/* The numbers that an element type holds. */
struct number_range {
    double least, most;
    bool is_whole;
};

struct number_range range_of_type(restride_type type);
double nearest_in_range(struct number_range range, double value);

void sort_numbers(double *numbers, size_t count);

/* Sorts the numbers, of which there is at least one. */
double median_of(double *numbers, size_t count);

#endif
