/* A growing string. A zeroed one is empty. Running out of memory is remembered and reported by text_finish. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/status.h"

struct text {
    char *chars;
    size_t length, capacity;
    bool failed;
};

void text_append_bytes(struct text *text, const char *bytes, size_t count);
void text_append(struct text *text, const char *string);

/* Numbers have a decimal point in every locale. */
void text_format(struct text *text, const char *format, ...) PRINTF_LIKE(2);

/* Hands over the string, which memory_free frees, and leaves the text empty. */
restride_status text_finish(struct text *text, char **string);

void text_free(struct text *text);

/* strtod, with a decimal point in every locale. */
double text_to_double(const char *string, char **end);

#endif
