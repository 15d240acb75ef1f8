/* Reads JSON of bounded depth and size. Strings are decoded in place, so the text must outlive the values. */
#ifndef TOOLS_CLI_JSON_READER_H
#define TOOLS_CLI_JSON_READER_H

#include "support.h"

enum json_kind { JSON_NULL, JSON_FALSE, JSON_TRUE, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT };

/* Values lie in one array, each followed by those inside it. */
struct json {
    enum json_kind kind;
    uint32_t span;   /* itself and all inside it */
    const char *key; /* in an object */
    union {
        double number;
        const char *string;
    };
};

/* UTF-8's, with which some editors start a file. */
char *skip_byte_order_mark(char *text);

/* Returns the root, which free() frees with all inside it; or NULL after a complaint that names `path`. */
struct json *json_parse(const char *path, char *text);

/* For a text that is one long array: hands over each item in turn and forgets it. It stops when `take` fails. */
bool json_parse_items(const char *path, char *text, bool (*take)(const struct json *item, void *context),
                      void *context);

/* These take NULL, and a value of another kind, as one that is empty. */
const struct json *json_first(const struct json *container);
const struct json *json_next(const struct json *container, const struct json *item);
const struct json *json_member(const struct json *object, const char *key); /* or NULL */
const char *json_string(const struct json *object, const char *key);        /* or "" */
double json_number(const struct json *object, const char *key);             /* or NAN */
bool json_is(const struct json *value, enum json_kind kind);

#define JSON_EACH(item, container)                                                                                     \
    for (const struct json *item = json_first(container); item; item = json_next(container, item))

#endif
