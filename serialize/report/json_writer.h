/* Writes JSON as a stream of values, with the commas between them. A `key` is NULL outside an object. */
#ifndef SERIALIZE_REPORT_JSON_WRITER_H
#define SERIALIZE_REPORT_JSON_WRITER_H

#include "base/text.h"

/* Start with the text and zeros. */
struct json_writer {
    struct text *text;
    int depth;
    bool follows_value, starts_line;
};

void json_open_object(struct json_writer *json, const char *key);
void json_close_object(struct json_writer *json);
void json_open_array(struct json_writer *json, const char *key);
void json_close_array(struct json_writer *json);

/* NULL, and a number that is not finite, are null. */
void json_put_string(struct json_writer *json, const char *key, const char *string);
void json_put_number(struct json_writer *json, const char *key, double number);
void json_put_decimals(struct json_writer *json, const char *key, double number, int decimals);
void json_put_size(struct json_writer *json, const char *key, size_t size);
void json_put_boolean(struct json_writer *json, const char *key, bool truth);
void json_put_integers(struct json_writer *json, const char *key, const int64_t *integers, int count);

/* The next value starts a line. */
void json_break_line(struct json_writer *json);

#endif
