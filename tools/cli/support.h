/* What every command needs: messages, memory, files and the clock. */
#ifndef TOOLS_CLI_SUPPORT_H
#define TOOLS_CLI_SUPPORT_H

#include "restride/restride.h"

#include <stdio.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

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

/* The list does not own its strings. */
struct string_list {
    const char **items;
    size_t count;
};

void string_list_add(struct string_list *list, const char *string);

bool ends_with(const char *string, const char *suffix);

bool is_same_file(const char *path, const char *other_path);

/* Complains if the file that an option names, which may be NULL, is the model. */
bool spares_model(const char *option, const char *path, const char *model);

/* Creates the folder and its parents. */
bool make_folder(const char *path);

/* Writes the whole file, or leaves what was there. */
bool write_file(const char *path, const char *contents);

/* A stream that gathers a text. Closing it returns the text, for free(); saving closes it and does as write_file. */
struct memory_file {
    FILE *stream;
    char *text;
    size_t length;
};

FILE *memory_file_open(struct memory_file *file);
char *memory_file_close(struct memory_file *file);
bool memory_file_save(struct memory_file *file, const char *path);

/* Control characters become escapes, so that a name from a model cannot steer the terminal. */
void print_visible(FILE *stream, const char *string);
void print_json_string(FILE *stream, const char *string);

/* A comma and then a member of a JSON object. A number that is not finite is null. */
void print_string_member(FILE *stream, const char *key, const char *string);
void print_number_member(FILE *stream, const char *key, double number);

/* "[1,3,224,224]" */
struct shape_string {
    char chars[RESTRIDE_MAX_RANK * 21 + 3];
};

struct shape_string shape_string(const restride_shape *shape);
size_t element_count(const restride_shape *shape);
bool has_open_dims(const restride_shape *shape);
bool is_float_type(restride_type type);

/* Sorts the numbers, of which there is at least one. */
double median_of(double *numbers, size_t count);

double seconds_now(void);

#endif
