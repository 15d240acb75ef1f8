#include "json_reader.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A value takes up to a hundred times the bytes of its text. */
enum { MAX_VALUES = 1 << 24, MAX_ITEM_BYTES = 1 << 24 };

/* The code of a "\uXXXX", or 0. */
static long escaped_code(const char *at)
{
    char digits[5] = "";
    if (at[0] != '\\' || at[1] != 'u')
        return 0;
    for (int i = 0; i < 4; i++)
        if (!isxdigit((unsigned char)(digits[i] = at[2 + i])))
            return 0;
    return strtol(digits, NULL, 16);
}

/* The bytes of the character or escape at `at`, or 0 if a JSON string cannot hold it. */
static size_t valid_length(const char *at)
{
    if (*at != '\\')
        return (unsigned char)*at < ' ' ? 0 : character_length(at);
    if (at[1] && strchr("\"\\/bfnrt", at[1]))
        return 2;
    const long code = escaped_code(at);
    if (code >= 0xd800 && code <= 0xdfff)
        return code < 0xdc00 && escaped_code(at + 6) >> 10 == 0xdc00 >> 10 ? 12 : 0;
    return code ? 6 : 0;
}

/* ONNX Runtime escapes nothing in names, and Jansson is strict. Stray bytes become \xNN, as in our own documents. */
static char *with_valid_strings(const char *text)
{
    struct memory_file file;
    FILE *stream = memory_file_open(&file);
    const char *copied = text;
    bool is_in_string = false;
    for (const char *at = text; *at;) {
        is_in_string ^= *at == '"';
        const size_t length = is_in_string ? valid_length(at) : 1;
        if (!length) {
            const unsigned char byte = (unsigned char)*at;
            fwrite(copied, 1, (size_t)(at - copied), stream);
            fprintf(stream, byte < 0x80 ? "\\u%04x" : "\\\\x%02x", byte);
            copied = at + 1;
        }
        at += length ? length : 1;
    }
    fputs(copied, stream);
    return memory_file_close(&file);
}

static size_t count_of(const char *characters, const char *text, const char *end)
{
    size_t count = 0;
    for (const char *at = strpbrk(text, characters); at && at < end; at = strpbrk(at + 1, characters))
        count++;
    return count;
}

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

static bool complain_of_syntax(const char *path, const char *text, const char *at, const char *cause)
{
    const size_t line = 1 + count_of("\n", text, at);
    if (!*skip_space(at))
        return complain("%s is cut short: the JSON ends in line %zu", path, line);
    char *visible = visible_string(cause);
    complain("%s: line %zu is not valid JSON: %s", path, line, visible);
    free(visible);
    return false;
}

/* `start` is where Jansson began. It stops after the token that it could not take. */
static bool complain_of_error(const char *path, const char *text, const char *start, const json_error_t *error)
{
    const char *at = start + error->position;
    if (json_error_code(error) == json_error_stack_overflow)
        return complain("%s: line %zu is nested too deeply", path, 1 + count_of("\n", text, at));
    const bool may_be_cut =
        at == start || json_error_code(error) == json_error_premature_end_of_input || !strchr("]}", at[-1]);
    return complain_of_syntax(path, text, may_be_cut ? at : at - 1, error->text);
}

char *skip_byte_order_mark(char *text)
{
    return text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
}

json_t *parse_json(const char *path, const char *text)
{
    if (count_of(",[", text, text + strlen(text)) >= MAX_VALUES) {
        complain("%s has more than %d values, which is too many", path, MAX_VALUES);
        return NULL;
    }
    char *valid = with_valid_strings(text);
    json_error_t error;
    json_t *root = json_loads(valid, JSON_DECODE_ANY, &error);
    if (!root)
        complain_of_error(path, valid, valid, &error);
    free(valid);
    return root;
}

static bool take_items(const char *path, const char *text, bool (*take)(const json_t *, void *), void *context)
{
    const char *at = skip_space(text), *end = at + strlen(at);
    if (*at != '[')
        return complain_of_syntax(path, text, at, "an array expected");
    at = skip_space(at + 1);
    for (bool more = *at != ']'; more; at += more) {
        json_error_t error;
        const size_t bytes = end - at < MAX_ITEM_BYTES ? (size_t)(end - at) : MAX_ITEM_BYTES;
        json_t *item = json_loadb(at, bytes, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);
        if (!item && error.position >= MAX_ITEM_BYTES)
            return complain("%s: the item in line %zu is too long", path, 1 + count_of("\n", text, at));
        if (!item)
            return complain_of_error(path, text, at, &error);
        const bool is_taken = take(item, context);
        json_decref(item);
        if (!is_taken)
            return false;
        at = skip_space(at + error.position);
        more = *at == ',';
    }
    if (*at != ']')
        return complain_of_syntax(path, text, at, "',' or ']' expected");
    at = skip_space(at + 1);
    return !*at || complain_of_syntax(path, text, at, "end of file expected");
}

bool parse_json_items(const char *path, const char *text, bool (*take)(const json_t *item, void *context),
                      void *context)
{
    char *valid = with_valid_strings(text);
    const bool ok = take_items(path, valid, take, context);
    free(valid);
    return ok;
}

json_t *request_plan_as_json(restride_request *request)
{
    char *text = NULL;
    if (!succeeded(restride_request_report(request, RESTRIDE_REPORT_JSON, &text)))
        return NULL;
    json_t *plan = parse_json("the profile", text);
    restride_text_free(text);
    return plan;
}

const char *string_member(const json_t *object, const char *key)
{
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "";
}

double number_member(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    return json_is_number(member) ? json_number_value(member) : NAN;
}
