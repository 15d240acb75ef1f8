#include "json_writer.h"

#include <math.h>
#include <stdlib.h>

json_t *new_json_document(const char *format)
{
    return json_pack("{s:s, s:i, s:s}", "format", format, "format_version", 1, "version", restride_version());
}

void print_json_document(FILE *stream, json_t *document)
{
    json_dumpf(document, stream, JSON_INDENT(1) | JSON_REAL_PRECISION(9));
    fputc('\n', stream);
    json_decref(document);
}

json_t *new_string(const char *string)
{
    if (!string)
        return json_null();
    struct memory_file file;
    FILE *stream = memory_file_open(&file);
    for (const char *at = string; *at;) {
        const size_t length = character_length(at);
        if (length)
            fwrite(at, 1, length, stream);
        else
            fprintf(stream, "\\x%02x", (unsigned char)*at);
        at += length ? length : 1;
    }
    char *valid = memory_file_close(&file);
    json_t *value = json_string(valid);
    free(valid);
    return value;
}

json_t *new_known_string(const char *string)
{
    return new_string(string && *string ? string : NULL);
}

json_t *new_strings(const char *const *strings, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, new_string(strings[i]));
    return array;
}

json_t *new_number(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *new_known_count(int64_t count)
{
    return count ? json_integer(count) : json_null();
}
