#include "base/text.h"

#include "base/memory.h"
#include "base/platform/process.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(struct text *text, size_t more)
{
    if (text->failed)
        return false;
    if (text->capacity - text->length > more)
        return true;
    const size_t capacity = 2 * (text->length + more) + 64;
    char *chars = memory_resize(text->chars, capacity, 1);
    if (!chars) {
        text->failed = true;
        return false;
    }
    text->chars = chars;
    text->capacity = capacity;
    return true;
}

void text_append_bytes(struct text *text, const char *bytes, size_t count)
{
    if (!reserve(text, count))
        return;
    memcpy(text->chars + text->length, bytes, count);
    text->length += count;
    text->chars[text->length] = '\0';
}

void text_append(struct text *text, const char *string)
{
    text_append_bytes(text, string, strlen(string));
}

void text_format(struct text *text, const char *format, ...)
{
    void *previous = enter_c_locale();
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length >= 0 && reserve(text, (size_t)length)) {
        va_start(arguments, format);
        (void)vsnprintf(text->chars + text->length, (size_t)length + 1, format, arguments);
        va_end(arguments);
        text->length += (size_t)length;
    }
    leave_c_locale(previous);
}

restride_status text_finish(struct text *text, char **string)
{
    text_append(text, "");
    if (text->failed) {
        text_free(text);
        return OUT_OF_MEMORY();
    }
    *string = text->chars;
    *text = (struct text){0};
    return RESTRIDE_OK;
}

void text_free(struct text *text)
{
    memory_free(text->chars);
    *text = (struct text){0};
}

double text_to_double(const char *string, char **end)
{
    void *previous = enter_c_locale();
    const double value = strtod(string, end);
    leave_c_locale(previous);
    return value;
}
