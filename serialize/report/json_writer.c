#include "serialize/report/json_writer.h"

#include "serialize/report/escape.h"

#include <inttypes.h>
#include <math.h>

static struct text *start_value(struct json_writer *json, const char *key)
{
    if (json->follows_value)
        text_append(json->text, json->starts_line ? "," : ", ");
    if (json->starts_line)
        text_format(json->text, "\n%*s", json->depth, "");
    if (key) {
        append_quoted(json->text, key, ESCAPE_JSON);
        text_append(json->text, ": ");
    }
    json->follows_value = true;
    json->starts_line = false;
    return json->text;
}

static void open_container(struct json_writer *json, const char *key, const char *bracket)
{
    text_append(start_value(json, key), bracket);
    json->follows_value = false;
    json->depth++;
}

static void close_container(struct json_writer *json, const char *bracket)
{
    text_append(json->text, bracket);
    json->follows_value = true;
    if (--json->depth == 0)
        text_append(json->text, "\n");
}

void json_open_object(struct json_writer *json, const char *key)
{
    open_container(json, key, "{");
}

void json_close_object(struct json_writer *json)
{
    close_container(json, "}");
}

void json_open_array(struct json_writer *json, const char *key)
{
    open_container(json, key, "[");
}

void json_close_array(struct json_writer *json)
{
    close_container(json, "]");
}

void json_put_string(struct json_writer *json, const char *key, const char *string)
{
    if (string)
        append_quoted(start_value(json, key), string, ESCAPE_JSON);
    else
        text_append(start_value(json, key), "null");
}

void json_put_number(struct json_writer *json, const char *key, double number)
{
    text_format(start_value(json, key), isfinite(number) ? "%.7g" : "null", number);
}

void json_put_decimals(struct json_writer *json, const char *key, double number, int decimals)
{
    text_format(start_value(json, key), isfinite(number) ? "%.*f" : "null", decimals, number);
}

void json_put_size(struct json_writer *json, const char *key, size_t size)
{
    text_format(start_value(json, key), "%zu", size);
}

void json_put_boolean(struct json_writer *json, const char *key, bool truth)
{
    text_append(start_value(json, key), truth ? "true" : "false");
}

void json_put_integers(struct json_writer *json, const char *key, const int64_t *integers, int count)
{
    json_open_array(json, key);
    for (int i = 0; i < count; i++)
        text_format(start_value(json, NULL), "%" PRId64, integers[i]);
    json_close_array(json);
}

void json_break_line(struct json_writer *json)
{
    json->starts_line = true;
}
