#include "json_reader.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 64, MAX_VALUES = 1 << 24 };

struct parser {
    const char *path;
    char *at;
    size_t line;
    struct json *values;
    size_t count;
};

static bool fail(const struct parser *parser, const char *expected)
{
    /* Text that ends inside a word, a number or an escape was cut too. */
    if (!parser->at[strspn(parser->at, "\\+-.0123456789ABCDEFabcdeflnrstu")])
        return complain("%s is cut short: the JSON ends in line %zu, before %s", parser->path, parser->line, expected);
    return complain("%s: line %zu is not valid JSON: expected %s", parser->path, parser->line, expected);
}

static char peek(struct parser *parser)
{
    for (; isspace((unsigned char)*parser->at); parser->at++)
        parser->line += *parser->at == '\n';
    return *parser->at;
}

static bool take_word(struct parser *parser, const char *word)
{
    if (peek(parser) != *word || strncmp(parser->at, word, strlen(word)) != 0)
        return false;
    parser->at += strlen(word);
    return true;
}

/* The code of a "\uXXXX", or -1. */
static long escaped_code(const char *at)
{
    char digits[5] = "";
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    for (int i = 0; i < 4; i++)
        if (!isxdigit((unsigned char)(digits[i] = at[2 + i])))
            return -1;
    return strtol(digits, NULL, 16);
}

static char *put_utf8(char *out, long code)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[more] | code >> (6 * more));
    for (int i = more - 1; i >= 0; i--)
        *out++ = (char)(0x80 | (code >> (6 * i) & 0x3f));
    return out;
}

/* ONNX Runtime escapes nothing in names, so a backslash that starts no escape stands for itself. */
static char *decode_escape(struct parser *parser, char *out)
{
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    long code = escaped_code(parser->at);
    if (code < 0) {
        const char *escape = parser->at[1] ? strchr(escapes, parser->at[1]) : NULL;
        parser->at += escape ? 2 : 1;
        return put_utf8(out, escape ? meanings[escape - escapes] : '\\');
    }
    parser->at += 6;
    const long low = escaped_code(parser->at);
    if (code >> 10 == 0x36 && low >= 0 && low >> 10 == 0x37) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        parser->at += 6;
    }
    return put_utf8(out, code == 0 || code >> 11 == 0x1b ? 0xfffd : code);
}

static bool parse_string_in_place(struct parser *parser, const char **string)
{
    if (!take_word(parser, "\""))
        return fail(parser, "a string");
    char *out = parser->at;
    *string = out;
    while (*parser->at != '"') {
        if (!*parser->at)
            return fail(parser, "the end of a string");
        if (*parser->at == '\\')
            out = decode_escape(parser, out);
        else
            *out++ = *parser->at++;
    }
    parser->at++;
    *out = '\0';
    return true;
}

static bool parse_scalar(struct parser *parser, struct json *value)
{
    static const char *const words[] = {[JSON_NULL] = "null", [JSON_FALSE] = "false", [JSON_TRUE] = "true"};
    for (value->kind = JSON_NULL; value->kind <= JSON_TRUE; value->kind++)
        if (take_word(parser, words[value->kind]))
            return true;
    if (peek(parser) == '"') {
        value->kind = JSON_STRING;
        return parse_string_in_place(parser, &value->string);
    }
    if (!isdigit((unsigned char)parser->at[*parser->at == '-']))
        return fail(parser, "a value");
    value->kind = JSON_NUMBER;
    value->number = strtod(parser->at, &parser->at);
    return true;
}

static bool parse_value(struct parser *parser, const char *key, int depth);

static bool parse_contents(struct parser *parser, bool is_object, int depth)
{
    const char *end = is_object ? "}" : "]";
    if (take_word(parser, end))
        return true;
    do {
        const char *key = NULL;
        if (is_object && !(parse_string_in_place(parser, &key) && (take_word(parser, ":") || fail(parser, "a colon"))))
            return false;
        if (!parse_value(parser, key, depth + 1))
            return false;
    } while (take_word(parser, ","));
    return take_word(parser, end) || fail(parser, "a comma or a closing bracket");
}

static bool parse_value(struct parser *parser, const char *key, int depth)
{
    if (depth > MAX_DEPTH)
        return complain("%s: line %zu is nested more than %d deep", parser->path, parser->line, MAX_DEPTH);
    if (parser->count == MAX_VALUES)
        return complain("%s has more than %d values, which is too many", parser->path, MAX_VALUES);
    parser->values = make_room(parser->values, parser->count, sizeof *parser->values);
    const size_t index = parser->count++;
    struct json value = {.key = key};
    value.kind = take_word(parser, "{") ? JSON_OBJECT : take_word(parser, "[") ? JSON_ARRAY : JSON_NULL;
    const bool ok = value.kind == JSON_NULL ? parse_scalar(parser, &value)
                                            : parse_contents(parser, value.kind == JSON_OBJECT, depth);
    value.span = (uint32_t)(parser->count - index);
    parser->values[index] = value;
    return ok;
}

static bool expect_end(struct parser *parser)
{
    return !peek(parser) || complain("%s: more text follows the JSON, in line %zu", parser->path, parser->line);
}

char *skip_byte_order_mark(char *text)
{
    return text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
}

struct json *json_parse(const char *path, char *text)
{
    struct parser parser = {path, text, 1};
    if (parse_value(&parser, NULL, 0) && expect_end(&parser))
        return parser.values;
    free(parser.values);
    return NULL;
}

bool json_parse_items(const char *path, char *text, bool (*take)(const struct json *item, void *context), void *context)
{
    struct parser parser = {path, text, 1};
    bool ok = take_word(&parser, "[") || fail(&parser, "an array");
    for (bool more = peek(&parser) != ']'; ok && more; more = take_word(&parser, ",")) {
        parser.count = 0;
        ok = parse_value(&parser, NULL, 1) && take(parser.values, context);
    }
    free(parser.values);
    return ok && (take_word(&parser, "]") || fail(&parser, "a comma or a closing bracket")) && expect_end(&parser);
}

bool json_is(const struct json *value, enum json_kind kind)
{
    return value && value->kind == kind;
}

const struct json *json_first(const struct json *container)
{
    return container && container->span > 1 ? container + 1 : NULL;
}

const struct json *json_next(const struct json *container, const struct json *item)
{
    return item + item->span < container + container->span ? item + item->span : NULL;
}

const struct json *json_member(const struct json *object, const char *key)
{
    JSON_EACH (member, object)
        if (member->key && strcmp(member->key, key) == 0)
            return member;
    return NULL;
}

const char *json_string(const struct json *object, const char *key)
{
    const struct json *member = json_member(object, key);
    return json_is(member, JSON_STRING) ? member->string : "";
}

double json_number(const struct json *object, const char *key)
{
    const struct json *member = json_member(object, key);
    return json_is(member, JSON_NUMBER) ? member->number : NAN;
}
