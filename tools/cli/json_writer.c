#include "json_writer.h"

#include <math.h>

void open_json_document(FILE *stream, const char *format)
{
    fprintf(stream, "{\"format\": \"%s\", \"format_version\": 1", format);
    print_string_member(stream, "version", restride_version());
}

void print_json_string(FILE *stream, const char *string)
{
    if (!string) {
        fputs("null", stream);
        return;
    }
    fputc('"', stream);
    for (const char *at = string; *at;) {
        const size_t length = character_length(at);
        const unsigned char first = (unsigned char)*at;
        if (!length)
            fprintf(stream, "\\\\x%02x", first);
        else if (first < ' ' || first == '"' || first == '\\')
            fprintf(stream, "\\u%04x", first);
        else
            fwrite(at, 1, length, stream);
        at += length ? length : 1;
    }
    fputc('"', stream);
}

void print_json_number(FILE *stream, double number)
{
    fprintf(stream, isfinite(number) ? "%.9g" : "null", number);
}

static void print_key(FILE *stream, const char *key)
{
    fprintf(stream, ", \"%s\": ", key);
}

void print_string_member(FILE *stream, const char *key, const char *string)
{
    print_key(stream, key);
    print_json_string(stream, string);
}

void print_known_member(FILE *stream, const char *key, const char *string)
{
    print_string_member(stream, key, string && *string ? string : NULL);
}

void print_strings_member(FILE *stream, const char *key, const char *const *strings, size_t count)
{
    print_key(stream, key);
    fputc('[', stream);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ", " : "", stream);
        print_json_string(stream, strings[i]);
    }
    fputc(']', stream);
}

void print_number_member(FILE *stream, const char *key, double number)
{
    print_key(stream, key);
    print_json_number(stream, number);
}

void print_boolean_member(FILE *stream, const char *key, bool truth)
{
    print_key(stream, key);
    fputs(truth ? "true" : "false", stream);
}
